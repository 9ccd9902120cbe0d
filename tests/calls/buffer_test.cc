// What streams hold in memory: the replay buffer, and the windows.
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STREAM(ReplayLimits, Cases::kRetried, Kind::kUpload, Kind::kChat);
FOR_EACH_STREAM(TcpReplay, Cases::kTcp, Kind::kUpload, Kind::kChat);
FOR_EACH_STREAM(ReadAhead, Cases::kTakenOver, Kind::kDownload);
FOR_EACH_STREAM(IdleWriter, Cases::kTakenOver, Kind::kUpload, Kind::kChat);

std::string Kilobytes(size_t count) { return std::string(count << 10, 'x'); }

// Lets a test see that a loop has gone as far as it can.
void AwaitStandstill(const std::atomic<int>& count) {
  for (int last = -1; std::exchange(last, count) != count;) {
    absl::SleepFor(Milliseconds(100));
  }
}

Handler CountMessages() {
  return [](Exchange& exchange) {
    exchange.Write(std::to_string(exchange.ReadAll().size()));
    return grpc::Status::OK;
  };
}

TEST_P(ReplayLimits, HoldsMegabytesByDefault) {
  Server server({Fail(), CountMessages()});
  EXPECT_THAT(
      Call(Connect(server, MaxTries(2)), Texts(60, Kilobytes(64))).replies,
      ElementsAre("60"));
}

TEST_P(ReplayLimits, PastTheCallsLimitItCarriesOnWholeButIsNotRetried) {
  const CallScope scope(context_);
  Server server({Fail()});
  const Texts sent(70, Kilobytes(64));
  const Transcript seen = Call(Connect(server, MaxTries(9)), sent);
  EXPECT_THAT(seen.write_oks, Each(true));
  EXPECT_EQ(seen.status.error_message(), "failure 1");
  EXPECT_TRUE(server.visits().at(0).messages == sent);
  EXPECT_EQ(ReasonIn(scope), StopReason::kBufferFull);
}

TEST_P(IdleWriter, OverflowDuringADelayCommitsToTheNextAttemptWhole) {
  Server server(
      {[](Exchange&) { return grpc::Status(grpc::UNAVAILABLE, ""); }, Fail()});
  std::promise<std::unique_ptr<NextAttempt>> held;
  Rule rule(MaxTries(9));
  rule.before_retry = [&](auto next) { held.set_value(std::move(next)); };
  const auto stream =
      Start(Connect(server, Options(rule).SetReplayLimits(1000, 1000)));
  std::unique_ptr<NextAttempt> next = held.get_future().get();
  const Texts sent = {"a", Kilobytes(2), "c"};
  for (const std::string& text : sent)
    EXPECT_TRUE(stream->Write(MakeNote(text)));
  stream->Close();
  next.reset();
  EXPECT_EQ(stream->Finish().status.error_message(), "failure 2");
  EXPECT_EQ(server.visits().at(1).messages, sent);
}

TEST_P(ReplayLimits, ChannelsLimitIsSharedAndCommittingFreesIt) {
  std::promise<void> commit;
  const Handler holder = [&](Exchange& exchange) {
    exchange.Read();
    commit.get_future().wait();
    exchange.SendHeaders();
    return exchange.AwaitCancel();
  };
  Server server({holder, Fail()});
  const ChannelPtr channel =
      Connect(server, Options(MaxTries(2)).SetReplayLimits(9000, 9000));
  const auto reason_of_another = [&] {
    grpc::ClientContext context;
    const CallScope scope(context);
    RunStream(kind(), api(), channel, context, {Kilobytes(5)});
    return ReasonIn(scope);
  };
  const auto stream = Start(channel);
  stream->Write(MakeNote(Kilobytes(5)));
  server.AwaitAttempts(1);
  EXPECT_EQ(reason_of_another(), StopReason::kBufferFull);
  commit.set_value();
  stream->AwaitHeaders();
  EXPECT_EQ(reason_of_another(), StopReason::kOutOfTries);
  context_.TryCancel();
  stream->Finish();
}

TEST_P(IdleWriter, IsHeldBackDuringADelay) {
  Server server(
      {[](Exchange&) { return grpc::Status(grpc::UNAVAILABLE, ""); }});
  const auto stream = Start(Connect(server, Watched(LongDelay())));
  watcher_->AwaitAttempts(1);
  std::atomic<int> written{0};
  auto writer = InBackground([&] {
    while (stream->Write(MakeNote("a"))) ++written;
  });
  Await([&] { return written >= 64; }, "the window to fill");
  AwaitStandstill(written);
  context_.TryCancel();
  writer.get();
  EXPECT_EQ(written, 64);
  EXPECT_EQ(stream->Finish().code(), grpc::CANCELLED);
}

// HTTP/2 and the sockets hold some too, but no more once probing is off.
grpc::ChannelArguments SmallWindows() {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  return arguments;
}

TEST_P(TcpReplay, SlowServerHoldsTheWriterBack) {
  Server server({[](Exchange& exchange) { return exchange.AwaitCancel(); }});
  const auto stream = Start(Connect(server, MaxTries(2), SmallWindows()));
  std::atomic<int> written{0};
  auto writer = InBackground([&] {
    while (written < 2000 && stream->Write(MakeNote(Kilobytes(64)))) ++written;
  });
  AwaitStandstill(written);
  context_.TryCancel();
  writer.get();
  EXPECT_LT(written, 1000);
  stream->Finish();
}

TEST_P(ReadAhead, StopsAtSixtyFourMessagesOrOneMegabyte) {
  for (const auto& [size, limit] : {std::pair{1, 64}, {300, 4}, {2000, 1}}) {
    const std::string text = Kilobytes(size);
    std::atomic<int> sent{0};
    Server server({[&](Exchange& exchange) {
      while (sent < 100'000 && exchange.Write(text)) ++sent;
      return grpc::Status::OK;
    }});
    std::atomic<int> received{0};
    Rule rule(Never());
    rule.resume =
        Resume<echo::Note, echo::Note>([&](const echo::Note&, echo::Note&) {
          ++received;
          return Verdict::kDeliver;
        });
    const ChannelPtr channel = Connect(server, rule, SmallWindows());
    grpc::ClientContext context;
    const auto stream = Open(kind(), api(), channel, context);
    const int expected = limit;
    Await([&] { return received >= expected; }, "the window to fill");
    AwaitStandstill(sent);
    EXPECT_EQ(received, expected);
    EXPECT_LT(sent, 100'000);
    echo::Note note;
    for (int i = 0; i < expected + 3; ++i) ASSERT_TRUE(stream->Read(note));
    context.TryCancel();
    EXPECT_EQ(stream->Finish().code(), grpc::CANCELLED);
  }
}

TEST_P(ReadAhead, CancelWithUnreadMessagesIsNotASuccess) {
  Server server({Answer()});
  const auto stream = Start(Connect(server, Watched(MaxTries(2))));
  watcher_->AwaitAttempts(1);
  context_.TryCancel();
  EXPECT_THAT(stream->ReadAll(), IsEmpty());
  EXPECT_EQ(stream->Finish().code(), grpc::CANCELLED);
}

TEST(Leaks, FinishedCancelledAndAbandonedCallsHoldNothing) {
  Server server({Fail()});
  server.Stop();
  auto watcher = std::make_shared<Watcher>();
  const std::weak_ptr<Watcher> held_by_calls = watcher;
  ChannelPtr channel = server.Connect(
      Options(LongDelay()).SetReplayLimits(9000, 9000).AddObserver(watcher));
  for (int i = 0; i < 10'000; ++i) {
    grpc::ClientContext context;
    const CallScope scope(context, i % 3 == 0 ? MaxTries(2) : LongDelay());
    const auto stream = Open(Kind::kChat, Api::kBlocking, channel, context);
    stream->Write(MakeNote("a"));
    if (i % 3 == 1) context.TryCancel();
    if (i % 3 != 2) stream->Finish();
  }
  Await([&] { return watcher->calls == 10'000; }, "every call to end");

  // The channel's whole replay buffer is free again.
  server.Start();
  Rule rule(MaxTries(2));
  rule.wait_for_connection = Minutes(1);
  {
    grpc::ClientContext context;
    const CallScope scope(context, rule);
    RunStream(Kind::kUpload, Api::kBlocking, channel, context,
              {std::string(8990, 'x')});
    EXPECT_EQ(ReasonIn(scope), StopReason::kOutOfTries);
  }
  watcher.reset();
  channel.reset();
  Await([&] { return held_by_calls.expired(); }, "every call to be freed");
}

}  // namespace
}  // namespace grpc_retry::test
