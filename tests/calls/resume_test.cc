#include <thread>

#include "google/protobuf/empty.pb.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

using echo::Note;

FOR_EACH_STREAM(Resuming, Cases::kAll, Kind::kDownload, Kind::kChat);
FOR_EACH_STREAM(TcpResuming, Cases::kTcp, Kind::kDownload, Kind::kChat);

// Sends `count` numbers from the request's own, and fails unless it reaches
// `end`.
Handler CountTo(int end, int count) {
  return [=](Exchange& exchange) {
    const int64_t first = exchange.Read().value().number();
    exchange.Write("ack");
    for (int64_t n = first; n < first + count; ++n) {
      if (n == end) return grpc::Status::OK;
      exchange.Write(std::to_string(n), n);
    }
    return grpc::Status(grpc::UNAVAILABLE, "broke");
  };
}

Rule Resumed(const Policy& policy) {
  Rule rule(policy);
  rule.resume = Resume<Note, Note>([](const Note& message, Note& next) {
    if (message.text() == "ack") return Verdict::kDrop;
    next.set_number(message.number() + 1);
    return Verdict::kDeliver;
  });
  return rule;
}

Texts Numbers(int count) {
  Texts texts(count);
  for (int i = 0; i < count; ++i) texts[i] = std::to_string(i);
  return texts;
}

TEST_P(Resuming, CallerSeesOneUnbrokenStream) {
  for (const int count : {1, 7, 100}) {
    Server server({CountTo(250, count)});
    grpc::ClientContext context;
    const Transcript seen = RunStream(
        kind(), api(), Connect(server, Resumed(MaxTries(2))), context, {"go"});
    EXPECT_EQ(seen.replies, Numbers(250));
    EXPECT_EQ(seen.status.error_code(), grpc::OK);
    EXPECT_EQ(server.attempts(), 250 / count + 1);
    EXPECT_THAT(server.visits().back().messages, ElementsAre("go"));
    EXPECT_THAT(ValuesOf(context.GetServerInitialMetadata(), "from"),
                ElementsAre("1"));
    EXPECT_THAT(ValuesOf(context.GetServerTrailingMetadata(), "from"),
                ElementsAre(std::to_string(server.attempts())));
  }
}

TEST_P(TcpResuming, TypedCallerGetsTheVeryMessageThatTheHookParsed) {
  const std::string text(100, 'x');
  Server server({[&](Exchange& exchange) {
    exchange.Read();
    exchange.Write(text, 1);
    exchange.Write("", 2);
    return grpc::Status::OK;
  }});
  std::atomic<const char*> hooks_text{nullptr};
  Rule rule(MaxTries(2));
  rule.resume = Resume<Note, Note>([&](const Note& message, Note&) {
    if (message.number() == 1) hooks_text = message.text().data();
    return Verdict::kDeliver;
  });
  const auto stream = Start(Connect(server, rule));
  if (kind() == Kind::kChat) stream->Write(MakeNote("go"));
  Note note;
  ASSERT_TRUE(stream->Read(note));
  EXPECT_EQ(note.text(), text);
  if (api() != Api::kGeneric) {
    EXPECT_EQ(note.text().data(), hooks_text);
  }
  ASSERT_TRUE(stream->Read(note));
  EXPECT_EQ(note.SerializeAsString(), MakeNote("", 2).SerializeAsString());
  EXPECT_FALSE(stream->Read(note));
  EXPECT_TRUE(stream->Finish().status.ok());
}

TEST_P(TcpResuming, HookOfAnotherTypeLeavesTheCallersMessagesWhole) {
  using google::protobuf::Empty;
  Server server({CountTo(3, 9)});
  Rule rule(MaxTries(2));
  rule.resume = Resume<Empty, Empty>(
      [](const Empty&, Empty&) { return Verdict::kDeliver; });
  EXPECT_THAT(Call(Connect(server, rule), {"go"}).replies,
              ElementsAre("ack", "0", "1", "2"));
}

TEST_P(Resuming, DroppedMessagesAreNotProgress) {
  const CallScope scope(context_);
  Server server({CountTo(9, 2), CountTo(9, 0)});
  const Transcript seen = Call(Connect(server, Resumed(MaxTries(3))), {"go"});
  EXPECT_EQ(seen.replies, Numbers(2));
  EXPECT_EQ(server.attempts(), 3);
  EXPECT_EQ(ReasonIn(scope), StopReason::kOutOfTries);
}

TEST_P(TcpResuming, ProgressRestartsTheTimeLimitAndTheBackoff) {
  struct Recorder final : Policy::Interface {
    Decision Decide(const Failure& failure) const override {
      seen.emplace_back(failure.step, failure.elapsed < Milliseconds(300));
      return Decision::RetryAfter(absl::ZeroDuration());
    }
    mutable std::vector<std::pair<int, bool>> seen;
  };
  const Handler slow = [](Exchange& exchange) {
    absl::SleepFor(Milliseconds(300));
    return CountTo(9, 1)(exchange);
  };
  Server server({Fail(), slow, CountTo(3, 9)});
  const auto recorder = std::make_shared<Recorder>();
  EXPECT_EQ(Call(Connect(server, Resumed(Policy(recorder))), {"go"}).replies,
            Numbers(3));
  EXPECT_EQ(recorder->seen.at(1), std::pair(0, true));
}

TEST_P(Resuming, PermanentFailureEndsTheStream) {
  Server server({CountTo(9, 2), Fail(grpc::OUT_OF_RANGE)});
  const Transcript seen = Call(Connect(server, Resumed(MaxTries(9))), {"go"});
  EXPECT_EQ(seen.replies, Numbers(2));
  EXPECT_EQ(seen.status.error_code(), grpc::OUT_OF_RANGE);
}

TEST_P(Resuming, HandedHeadersAloneDoNotPreventIt) {
  Server server({FailAfterHeaders(), CountTo(2, 9)});
  EXPECT_EQ(Call(Connect(server, Resumed(MaxTries(2))), {"go"}).replies,
            Numbers(2));
}

TEST_P(Resuming, CancelReachesTheResumedAttempt) {
  Server server({CountTo(9, 1), [](Exchange& exchange) {
                   exchange.Write("1", 1);
                   return exchange.AwaitCancel();
                 }});
  const auto stream = Start(Connect(server, Resumed(MaxTries(2))));
  if (kind() == Kind::kChat) stream->Write(MakeNote("go"));
  Note note;
  ASSERT_TRUE(stream->Read(note) && stream->Read(note));
  context_.TryCancel();
  EXPECT_EQ(stream->Finish().code(), grpc::CANCELLED);
  server.AwaitIdle();
}

// The hook knows that message `last` is the last.
Rule ResumedUpTo(int last) {
  Rule rule(MaxTries(3));
  rule.resume = Resume<Note, Note>([last](const Note& message, Note& next) {
    if (message.text() == "ack") return Verdict::kDrop;
    next.set_number(message.number() + 1);
    return message.number() == last ? Verdict::kDeliverLast : Verdict::kDeliver;
  });
  return rule;
}

Handler ThenStall(const Handler& handler) {
  return [=](Exchange& exchange) {
    handler(exchange);
    return exchange.AwaitCancel();
  };
}

Handler ThenEndWell(const Handler& handler) {
  return [=](Exchange& exchange) {
    handler(exchange);
    return grpc::Status::OK;
  };
}

TEST_P(Resuming, FailureAfterTheLastMessageIsSuccess) {
  for (const int attempts : {1, 2}) {
    Server server({CountTo(99, 4 / attempts)});
    grpc::ClientContext context;
    const Transcript seen = RunStream(
        kind(), api(), Connect(server, ResumedUpTo(3)), context, {"go"});
    EXPECT_EQ(seen.replies, Numbers(4));
    EXPECT_EQ(seen.status.error_code(), grpc::OK);
    EXPECT_EQ(server.attempts(), attempts);
  }
}

TEST_P(Resuming, CancelAfterTheLastMessageIsStillACancel) {
  Server server({ThenStall(CountTo(9, 1))});
  const auto stream = Start(Connect(server, ResumedUpTo(0)));
  if (kind() == Kind::kChat) stream->Write(MakeNote("go"));
  Note note;
  ASSERT_TRUE(stream->Read(note));
  context_.TryCancel();
  EXPECT_EQ(stream->Finish().code(), grpc::CANCELLED);
}

TEST_P(Resuming, StreamThatGoesSilentIsResumed) {
  Server server({ThenStall(CountTo(9, 3))});
  Rule rule = ResumedUpTo(5);
  rule.policy = Constant(absl::ZeroDuration());
  rule.idle_timeout = Milliseconds(50);
  const Transcript seen = Call(Connect(server, rule), {"go"});
  EXPECT_EQ(seen.replies, Numbers(6));
  EXPECT_EQ(seen.status.error_code(), grpc::OK);
}

TEST_P(Resuming, StreamThatGoesSilentWithNoHookEnds) {
  Server server({ThenStall(CountTo(9, 0))});
  Rule rule(Constant(absl::ZeroDuration()));
  rule.attempt_timeout = Hours(1);
  rule.idle_timeout = Milliseconds(20);
  const Transcript seen = Call(Connect(server, rule), {"go"});
  EXPECT_THAT(seen.replies, ElementsAre("ack"));
  EXPECT_EQ(seen.status.error_code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(seen.status.error_message(), "the stream went silent");
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(Resuming, SubscriptionThatEndsWithOkIsOpenedAgain) {
  Server server({ThenEndWell(CountTo(99, 2))});
  Rule rule = ResumedUpTo(5);
  rule.resume_after_ok = true;
  const Transcript seen = Call(Connect(server, rule), {"go"});
  EXPECT_EQ(seen.replies, Numbers(6));
  EXPECT_EQ(seen.status.error_code(), grpc::OK);
  EXPECT_EQ(server.attempts(), 3);
}

TEST_P(Resuming, OkEndsAStreamThatHasNoHook) {
  Server server({ThenEndWell(CountTo(99, 1))});
  Rule rule(MaxTries(3));
  rule.resume_after_ok = true;
  EXPECT_THAT(Call(Connect(server, rule), {"go"}).replies,
              ElementsAre("ack", "0"));
}

TEST(ResumingADownload, CallersOwnQuietAttemptIsProgress) {
  const Handler quiet = [](Exchange& exchange) {
    exchange.SendHeaders();
    absl::SleepFor(Seconds(1));
    return Fail()(exchange);
  };
  Server server({quiet, CountTo(2, 9)});
  // Only a stream that has made progress can wait for this budget.
  const Options options =
      Options(Resumed(MaxTries(2))).SetBudget(Budget::Ratio(0, 0));
  grpc::ClientContext context;
  EXPECT_EQ(RunStream(Kind::kDownload, Api::kBlocking, server.Connect(options),
                      context, {"go"})
                .replies,
            Numbers(2));
}

TEST(ResumingADownload, WatchesThatLoseTheirConnectionAllResume) {
  constexpr int kWatches = 200;
  Server server({ThenStall(CountTo(9, 1))});
  const ChannelPtr channel = server.Connect(
      RecommendedOptions().SetChannelRule(Resumed(DefaultPolicy())));
  std::vector<grpc::ClientContext> contexts(kWatches);
  std::vector<std::unique_ptr<Stream>> watches;
  Note note;
  for (grpc::ClientContext& context : contexts) {
    watches.push_back(Open(Kind::kDownload, Api::kCallback, channel, context));
    ASSERT_TRUE(watches.back()->Read(note));
  }
  server.Stop();
  server.Start();
  for (const auto& watch : watches) {
    EXPECT_TRUE(watch->Read(note));
    EXPECT_EQ(note.text(), "1");
  }
  for (int i = 0; i < kWatches; ++i) {
    contexts[i].TryCancel();
    EXPECT_EQ(watches[i]->Finish().code(), grpc::CANCELLED);
  }
}

TEST_P(Resuming, EmptyFunctionIsNoHook) {
  Server server({CountTo(9, 1)});
  Rule rule(MaxTries(9));
  rule.resume = ResumeHook();
  const Transcript seen = Call(Connect(server, rule), {"go"});
  EXPECT_THAT(seen.replies, ElementsAre("ack", "0"));
  EXPECT_EQ(seen.status.error_message(), "broke");
  EXPECT_EQ(server.attempts(), 1);
}

TEST(ResumingAChat, HookNeverRunsInsideAWriteOnTheWritersThread) {
  Server server({[](Exchange& exchange) {
    exchange.Read();
    auto reader = InBackground([&] { return exchange.ReadAll(); });
    for (int i = 0; i < 3000; ++i) exchange.Write("more");
    return grpc::Status::OK;
  }});
  const std::thread::id writer = std::this_thread::get_id();
  std::atomic<int> on_writer{0};
  Rule rule(MaxTries(2));
  rule.resume = Resume<Note, Note>([&](const Note&, Note&) {
    on_writer += std::this_thread::get_id() == writer;
    return Verdict::kDeliver;
  });
  grpc::ClientContext context;
  const auto stream =
      Open(Kind::kChat, Api::kBlocking, server.Connect(rule), context);
  stream->Write(MakeNote("go"));
  Note note;
  ASSERT_TRUE(InBackground([&] { return stream->Read(note); }).get());
  auto rest = InBackground([&] { return stream->ReadAll().size(); });
  for (int i = 0; i < 3000; ++i) stream->Write(MakeNote("a"));
  stream->Close();
  EXPECT_EQ(rest.get(), 2999u);
  EXPECT_EQ(stream->Finish().code(), grpc::OK);
  EXPECT_EQ(on_writer, 0);
}

TEST(ResumingAChat, SecondRequestTurnsItOff) {
  const Handler reads_both = [](Exchange& exchange) {
    exchange.ReadAll();
    exchange.Write("0");
    return grpc::Status(grpc::UNAVAILABLE, "");
  };
  Server server({reads_both});
  grpc::ClientContext context;
  const CallScope scope(context);
  EXPECT_EQ(RunStream(Kind::kChat, Api::kBlocking,
                      server.Connect(Resumed(MaxTries(9))), context, {"a", "b"})
                .replies,
            Numbers(1));
  EXPECT_EQ(ReasonIn(scope), StopReason::kCommitted);
}

TEST(ResumingADownload, SlowReaderDoesNotTimeTheNextAttemptOut) {
  // The first attempt fills the window. The next could answer, but is not read.
  Server server({[](Exchange& exchange) {
    const int64_t first = exchange.Read().value().number();
    exchange.Write(first == 0 ? std::string(1 << 20, 'x') : "last");
    return first == 0 ? grpc::Status(grpc::UNAVAILABLE, "")
                      : exchange.AwaitCancel();
  }});
  Rule rule = Resumed(Constant(absl::ZeroDuration()));
  rule.attempt_timeout = Milliseconds(200);
  const auto watcher = std::make_shared<Watcher>();
  const ChannelPtr channel = server.Connect(Options(rule).AddObserver(watcher));
  grpc::ClientContext context;
  const CallScope scope(context);
  const auto stream = Open(Kind::kDownload, Api::kBlocking, channel, context);
  const auto last_code = [&] {
    return scope.record().attempts.back().status.error_code();
  };
  watcher->AwaitAttempts(1);
  Await([&] { return last_code() == grpc::UNAVAILABLE; }, "the break");

  // Two timeouts of another call are this test's clock.
  Server stalled({Stall()});
  rule.policy = MaxTries(2);
  CallUnary(stalled.Connect(rule));
  EXPECT_EQ(last_code(), grpc::UNAVAILABLE);
  Note note;
  EXPECT_TRUE(stream->Read(note) && stream->Read(note));
  EXPECT_EQ(note.text(), "last");
}

}  // namespace
}  // namespace grpc_retry::test
