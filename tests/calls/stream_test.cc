// Every kind of stream and style of stub, against every point of failure.
#include "absl/strings/str_join.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STREAM(AnyStream, Cases::kAll, Kind::kDownload, Kind::kUpload,
                Kind::kChat);
FOR_EACH_STREAM(RetriedStream, Cases::kRetried, Kind::kDownload, Kind::kUpload,
                Kind::kChat);
FOR_EACH_STREAM(TcpStream, Cases::kTcp, Kind::kDownload, Kind::kUpload,
                Kind::kChat);
FOR_EACH_STREAM(Writing, Cases::kRetried, Kind::kUpload, Kind::kChat);
FOR_EACH_STREAM(WritingLate, Cases::kTakenOver, Kind::kUpload, Kind::kChat);
FOR_EACH_STREAM(Reading, Cases::kRetried, Kind::kDownload, Kind::kChat);

Texts Abc() { return {"a", "b", "c"}; }
Texts SentBy(Kind kind) { return kind == Kind::kDownload ? Texts{"a"} : Abc(); }

Handler FailAfterReading(int count) {
  return [count](Exchange& exchange) {
    for (int i = 0; i < count; ++i) exchange.Read();
    return grpc::Status(grpc::UNAVAILABLE, "early");
  };
}

// In process, a download's caller waits until its request has been read.
Handler SendHeadersAndWait(Kind kind) {
  return [kind](Exchange& exchange) {
    if (kind == Kind::kDownload) exchange.Read();
    exchange.SendHeaders();
    return exchange.AwaitCancel();
  };
}

Handler SendThen(int count, const grpc::Status& status) {
  return [=](Exchange& exchange) {
    exchange.ReadAll();
    for (int i = 0; i < count; ++i) exchange.Write(std::to_string(i));
    return status;
  };
}

TEST_P(AnyStream, WithNoRetryEqualsABareChannel) {
  for (const Handler& handler :
       {Answer(), Fail(grpc::NOT_FOUND), FailAfterHeaders(),
        SendThen(0, grpc::Status::OK),
        SendThen(kind() == Kind::kUpload ? 1 : 200, grpc::Status::OK)}) {
    Server server({handler});
    Server twin({handler});
    grpc::ClientContext bare_context;
    grpc::ClientContext context;
    const Transcript bare =
        RunStream(kind(), api(), ConnectBare(twin), bare_context, Abc());
    const Transcript ours =
        RunStream(kind(), api(), Connect(server, Never()), context, Abc());
    EXPECT_EQ(ours.write_oks, bare.write_oks);
    EXPECT_EQ(ours.replies, bare.replies);
    EXPECT_EQ(ours.status.error_code(), bare.status.error_code());
    EXPECT_EQ(ours.status.error_details(), bare.status.error_details());
    EXPECT_EQ(context.GetServerInitialMetadata(),
              bare_context.GetServerInitialMetadata());
    EXPECT_EQ(context.GetServerTrailingMetadata(),
              bare_context.GetServerTrailingMetadata());
    EXPECT_EQ(server.visits().at(0).messages, twin.visits().at(0).messages);
  }
}

TEST_P(RetriedStream, HeadersOkEqualsABareChannels) {
  const Handler headers = [](Exchange& exchange) {
    exchange.SendHeaders();
    return grpc::Status(grpc::NOT_FOUND, "");
  };
  for (const Handler& handler : {headers, FailAfterReading(0), Handler()}) {
    Server server({handler});
    if (!handler && route() == Route::kInProcess) continue;
    if (!handler) server.Stop();
    std::vector<bool> oks;
    for (const ChannelPtr& channel :
         {ConnectBare(server), Connect(server, MaxTries(2))}) {
      grpc::ClientContext context;
      const auto stream = Open(kind(), api(), channel, context);
      oks.push_back(stream->AwaitHeaders());
      EXPECT_FALSE(stream->Finish().status.ok());
    }
    EXPECT_EQ(oks[1], oks[0]) << (handler ? "" : "with no server");
  }
}

TEST_P(RetriedStream, FailureAtEachWriteReplaysAllInOrder) {
  const Texts sent = SentBy(kind());
  std::vector<Handler> script;
  for (size_t read = 0; read <= sent.size(); ++read) {
    script.push_back(FailAfterReading(static_cast<int>(read)));
  }
  script.insert(script.end(), {Fail(), Answer()});
  Server server(script);
  const Transcript seen = Call(Connect(server, MaxTries(9)), sent);
  EXPECT_THAT(seen.write_oks, Each(true));
  EXPECT_EQ(seen.status.error_code(), grpc::OK);
  EXPECT_THAT(seen.replies, ElementsAre(absl::StrJoin(sent, ",")));
  const std::vector<Visit> visits = server.visits();
  ASSERT_EQ(visits.size(), script.size());
  for (size_t i = 0; i < visits.size(); ++i) {
    Texts expected = sent;
    expected.resize(std::min(i, sent.size()));
    EXPECT_EQ(visits[i].messages, expected);
  }
  EXPECT_THAT(ValuesOf(context_.GetServerInitialMetadata(), "from"),
              ElementsAre(std::to_string(script.size())));
  if (route() != Route::kInProcess) {
    EXPECT_EQ(context_.peer(), "ipv4:" + server.address());
  }
}

TEST_P(AnyStream, TrailersCommitOnlyWhereABareChannelTakesThemForHeaders) {
  Server server({Fail(), Answer()});
  const grpc::Status status = Call(Connect(server, MaxTries(2)), Abc()).status;
  EXPECT_EQ(server.attempts(), status.ok() ? 2 : 1);
  if (status.ok()) return;
  EXPECT_EQ(status.error_message(), "failure 1");
  EXPECT_TRUE(AsksForHeaders(api()));
  EXPECT_TRUE(TrailersCanPassForHeaders(route()));
}

TEST_P(RetriedStream, HeadersCommitOnlyACallbackStream) {
  Server server({FailAfterHeaders(), Answer()});
  const Transcript seen = Call(Connect(server, MaxTries(3)), Abc());
  const bool asked = AsksForHeaders(api());
  EXPECT_EQ(seen.status.error_code(), asked ? grpc::UNAVAILABLE : grpc::OK);
  EXPECT_EQ(server.attempts(), asked ? 1 : 2);
}

TEST_P(TcpStream, AskingForHeadersGetsThemAtOnceAndCommits) {
  const CallScope scope(context_);
  std::promise<void> handed;
  Server server({FailAfterReading(0), [&](Exchange& exchange) {
                   exchange.SendHeaders();
                   handed.get_future().wait();
                   return grpc::Status(grpc::UNAVAILABLE, "");
                 }});
  const auto stream = Start(Connect(server, MaxTries(9)));
  EXPECT_TRUE(stream->AwaitHeaders());
  EXPECT_EQ(context_.peer(), "ipv4:" + server.address());
  handed.set_value();
  EXPECT_EQ(stream->Finish().code(), grpc::UNAVAILABLE);
  EXPECT_THAT(ValuesOf(context_.GetServerInitialMetadata(), "from"),
              ElementsAre("2"));
  EXPECT_EQ(ReasonIn(scope), StopReason::kCommitted);
}

TEST_P(Reading, FailureAfterMessagesDeliversThemAllOnceAndIsNotRetried) {
  for (const int count : {1, 2, 64, 65, 300}) {
    Server server({Fail(), SendThen(count, {grpc::UNAVAILABLE, "late"})});
    grpc::ClientContext context;
    const Transcript seen =
        RunStream(kind(), api(), Connect(server, MaxTries(9)), context, Abc());
    Texts expected(count);
    for (int i = 0; i < count; ++i) expected[i] = std::to_string(i);
    EXPECT_EQ(seen.replies, expected);
    EXPECT_EQ(seen.status.error_message(), "late");
    EXPECT_EQ(server.attempts(), 2);
  }
}

TEST_P(RetriedStream, ExhaustionGivesTheLastStatus) {
  Server server({Fail()});
  EXPECT_EQ(Call(Connect(server, MaxTries(4)), Abc()).status.error_message(),
            "failure 4");
  EXPECT_THAT(ValuesOf(context_.GetServerTrailingMetadata(), "from"),
              ElementsAre("4"));
}

TEST_P(RetriedStream, CancelEndsAnAttempt) {
  Server server({Fail(), Stall()});
  auto call =
      InBackground([&] { return Call(Connect(server, MaxTries(9)), Abc()); });
  server.AwaitAttempts(2);
  context_.TryCancel();
  EXPECT_EQ(call.get().status.error_code(), grpc::CANCELLED);
  server.AwaitIdle();
}

TEST_P(RetriedStream, CancelEndsADelay) {
  Server server({Fail()});
  const NotedDelay delay;
  auto call = InBackground(
      [&] { return Call(Connect(server, delay.policy()), Abc()); });
  delay.AwaitStart();
  context_.TryCancel();
  EXPECT_EQ(call.get().status.error_code(), grpc::CANCELLED);
}

TEST_P(AnyStream, CancelAfterHeadersStillReachesTheServer) {
  Server server({SendHeadersAndWait(kind())});
  const auto stream = Start(Connect(server, MaxTries(9)));
  stream->AwaitHeaders();
  context_.TryCancel();
  EXPECT_EQ(stream->Finish().code(), grpc::CANCELLED);
  server.AwaitIdle();
}

TEST_P(AnyStream, DeadlineEndsIt) {
  Server server({Stall()});
  SetTimeout(context_, Milliseconds(50));
  EXPECT_EQ(Call(Connect(server, MaxTries(9)), Abc()).status.error_code(),
            grpc::DEADLINE_EXCEEDED);
}

TEST_P(AnyStream, DroppedWithoutFinishItEndsOnTheServer) {
  if (api() == Api::kCallback) return SUCCEED() << "A reactor must finish.";
  for (const bool headers : {false, true}) {
    Server server({SendHeadersAndWait(kind())});
    const ChannelPtr channel = Connect(server, Watched(MaxTries(9)));
    {
      grpc::ClientContext context;
      const auto stream = Open(kind(), api(), channel, context);
      server.AwaitAttempts(1);
      if (headers) stream->AwaitHeaders();
    }
    server.AwaitIdle();
    Await([&] { return watcher_->calls == 1 + headers; }, "the call to end");
    EXPECT_EQ(server.attempts(), 1);
  }
}

TEST_P(WritingLate, WriteDuringADelaySucceedsAndIsSentOnce) {
  Server server({FailAfterReading(1), Answer()});
  std::promise<std::unique_ptr<NextAttempt>> held;
  Rule rule(MaxTries(2));
  rule.before_retry = [&](auto next) { held.set_value(std::move(next)); };
  const auto stream = Start(Connect(server, rule));
  EXPECT_TRUE(stream->Write(MakeNote("a")));
  std::unique_ptr<NextAttempt> next = held.get_future().get();
  EXPECT_TRUE(stream->Write(MakeNote("b")));
  next.reset();
  EXPECT_TRUE(stream->Write(MakeNote("c")));
  EXPECT_TRUE(stream->Close());
  stream->ReadAll();
  EXPECT_EQ(stream->Finish().code(), grpc::OK);
  EXPECT_EQ(server.visits().at(1).messages, Abc());
}

TEST_P(WritingLate, WriteFailsOnceTheCallHasEnded) {
  Server server({FailAfterReading(0)});
  const auto stream = Start(Connect(server, Watched(MaxTries(2))));
  Await([&] { return watcher_->calls == 1; }, "the call to end");
  EXPECT_FALSE(stream->Write(MakeNote("a")));
  EXPECT_EQ(stream->Finish().status.error_message(), "early");
}

TEST_P(Writing, ServerThatFailsBeforeALargeUploadIsClassifiedByItsStatus) {
  const Handler refuse = [](Exchange&) {
    return grpc::Status(grpc::PERMISSION_DENIED, "");
  };
  Server server({FailAfterReading(0), refuse});
  EXPECT_EQ(
      Call(Connect(server, MaxTries(9)), Texts(3, std::string(1 << 20, 'x')))
          .status.error_code(),
      grpc::PERMISSION_DENIED);
  EXPECT_EQ(server.attempts(), 2);
}

TEST_P(Writing, CorkedMetadataIsSentOnceWithEveryAttempt) {
  if (api() == Api::kQueue || api() == Api::kGeneric) {
    return SUCCEED() << "A corked start has no tag for the test to wait for.";
  }
  Server server({Fail(), Answer()});
  context_.set_initial_metadata_corked(true);
  context_.AddMetadata("user", "a");
  EXPECT_THAT(Call(Connect(server, MaxTries(2)), Abc()).replies,
              ElementsAre("a,b,c"));
  ASSERT_EQ(server.attempts(), 2);
  EXPECT_THAT(server.visits()[1].Header("user"), ElementsAre("a"));
}

TEST(CorkedStream, QueueStubMayReadBeforeItsFirstWrite) {
  Server server({Fail(), Answer()});
  Queue queue;
  grpc::ClientContext context;
  context.set_initial_metadata_corked(true);
  const auto stream = echo::Echo::Stub(server.Connect(MaxTries(2)))
                          .AsyncChat(&context, queue.get(), nullptr);
  echo::Note reply;
  stream->Read(&reply, &queue);
  stream->WriteLast(MakeNote("a"), {}, &queue);
  EXPECT_TRUE(queue.Next());
  EXPECT_TRUE(queue.Next());
  EXPECT_EQ(reply.text(), "a");
  grpc::Status status;
  stream->Finish(&status, &queue);
  queue.Next();
  EXPECT_TRUE(status.ok());
}

TEST(Chat, ReplyArrivesAfterAnEarlyFinishAndAFailedWrite) {
  Server server({[](Exchange& exchange) {
    exchange.Write("early");
    return grpc::Status::OK;
  }});
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  const auto stream = echo::Echo::Stub(server.Connect(MaxTries(2)))
                          .AsyncChat(&context, &queue, &queue);
  grpc::Status status(grpc::UNKNOWN, "");
  bool finished = false;
  const auto next = [&] {
    void* tag = nullptr;
    bool ok = false;
    while (queue.Next(&tag, &ok) && tag == &status) finished = true;
    return ok;
  };
  next();
  stream->Finish(&status, &status);
  do {
    stream->Write(MakeNote("a"), &queue);
  } while (next());
  echo::Note reply;
  stream->Read(&reply, &queue);
  EXPECT_TRUE(next());
  queue.Shutdown();
  next();
  EXPECT_EQ(reply.text(), "early");
  EXPECT_TRUE(finished);
  EXPECT_EQ(status.error_code(), grpc::OK);
}

// On a bare channel this read never completes.
TEST(Chat, CancelEndsAFirstReadThatHasOnlyHeadersAfterLargeWrites) {
  constexpr int kWrites = 4;
  std::promise<void> sent_headers;
  Server server({[&](Exchange& exchange) {
                   for (int i = 0; i < kWrites; ++i) exchange.Read();
                   exchange.SendHeaders();
                   sent_headers.set_value();
                   return exchange.AwaitCancel();
                 },
                 Answer()});
  const ChannelPtr channel = server.Connect(MaxTries(2));
  Queue queue;
  grpc::ClientContext context;
  const auto stream =
      echo::Echo::Stub(channel).AsyncChat(&context, queue.get(), &queue);
  queue.Next();
  echo::Note reply;
  stream->Read(&reply, &queue);
  for (int i = 0; i < kWrites; ++i) {
    stream->Write(MakeNote(std::string(100'000, 'x')), &queue);
    ASSERT_TRUE(queue.Next());
  }
  sent_headers.get_future().wait();
  // The headers are ahead of this call's reply, on the same connection.
  ASSERT_EQ(CallUnary(channel).reply, "hi");
  context.TryCancel();
  EXPECT_FALSE(queue.Next());
  grpc::Status status;
  stream->Finish(&status, &queue);
  queue.Next();
  EXPECT_EQ(status.error_code(), grpc::CANCELLED);
}

TEST(CorkedStream, AbandonedBeforeItsMetadataHoldsNothing) {
  Server server({Answer()});
  auto watcher = std::make_shared<Watcher>();
  const std::weak_ptr<Watcher> held = watcher;
  {
    grpc::ClientContext context;
    context.set_initial_metadata_corked(true);
    echo::Echo::Stub(server.ConnectOver(
                         Route::kBehindLockingInterceptor,
                         Options(MaxTries(2)).AddObserver(std::move(watcher))))
        .Chat(&context)
        ->WritesDone();
  }
  EXPECT_TRUE(held.expired());
}

TEST(Chat, EveryRoundTripCompletesAfterARetry) {
  const Handler echoes = [](Exchange& exchange) {
    while (const auto note = exchange.Read()) exchange.Write(note->text());
    return grpc::Status::OK;
  };
  for (const Api api : kApis) {
    Server server({FailAfterReading(1), echoes});
    const ChannelPtr channel = server.Connect(MaxTries(2));
    grpc::ClientContext context;
    const auto stream = Open(Kind::kChat, api, channel, context);
    for (int i = 0; i < 200; ++i) {
      echo::Note reply;
      ASSERT_TRUE(stream->Write(MakeNote(std::to_string(i))));
      ASSERT_TRUE(stream->Read(reply));
      ASSERT_EQ(reply.text(), std::to_string(i));
    }
    stream->Close();
    EXPECT_THAT(stream->ReadAll(), IsEmpty());
    EXPECT_EQ(stream->Finish().code(), grpc::OK);
  }
}

TEST(Chat, PlainWriteIsFlushedThoughABufferedOneFollows) {
  std::atomic<bool> written{false};
  Server server({[&](Exchange&) {
                   Await([&] { return written.load(); }, "both writes");
                   return grpc::Status(grpc::UNAVAILABLE, "");
                 },
                 [](Exchange& exchange) {
                   exchange.Write(exchange.Read().value().text());
                   return grpc::Status::OK;
                 }});
  grpc::ClientContext context;
  const auto stream =
      echo::Echo::Stub(server.Connect(MaxTries(2))).Chat(&context);
  stream->Write(MakeNote("a"));
  stream->Write(MakeNote("b"), grpc::WriteOptions().set_buffer_hint());
  written = true;
  echo::Note reply;
  ASSERT_TRUE(stream->Read(&reply));
  EXPECT_EQ(reply.text(), "a");
}

TEST(Chat, FinishDoesNotOvertakeAReadThatHasEnded) {
  Server server({Stall()});
  const auto watcher = std::make_shared<Watcher>();
  const ChannelPtr channel =
      server.ConnectOver(Route::kBehindLockingInterceptor,
                         Options(MaxTries(2)).AddObserver(watcher));
  for (int round = 1; round <= 20; ++round) {
    Queue queue;
    grpc::ClientContext context;
    const auto stream =
        echo::Echo::Stub(channel).AsyncChat(&context, queue.get(), &queue);
    queue.Next();
    echo::Note reply;
    stream->Read(&reply, &queue);
    context.TryCancel();
    Await([&] { return watcher->calls == round; }, "the call to end");
    grpc::Status status;
    stream->Finish(&status, &queue);
    EXPECT_FALSE(queue.Next());  // The read.
    EXPECT_TRUE(queue.Next());
  }
}

TEST_P(Writing, WriteAfterACancelFails) {
  Server server({Stall()});
  const auto stream = Start(Connect(server, MaxTries(2)));
  context_.TryCancel();
  EXPECT_FALSE(stream->Write(MakeNote("a")));
  EXPECT_EQ(stream->Finish().code(), grpc::CANCELLED);
}

}  // namespace
}  // namespace grpc_retry::test
