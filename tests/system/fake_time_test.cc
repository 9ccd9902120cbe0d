// None of these calls could end, in real time, before the test is killed.
#include "grpc_retry/testkit/fake_time.h"

#include "interceptor/src/transport/call_scheduler.h"
#include "tests/calls/common.h"
#include "tests/system/loops.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(FakeTime, Cases::kTcp);

TEST_P(FakeTime, SkipsBackoffButNotAnAttemptInFlight) {
  Server server({Fail(), Fail(), Answer()});
  Rule rule(LongDelay());
  rule.attempt_timeout = Minutes(1);
  const testkit::SkipWaits skip;
  const CallScope scope(context_);
  EXPECT_EQ(Call(Connect(server, rule)).reply, "hi");
  const CallSummary summary = scope.record().summary.value();
  EXPECT_EQ(summary.attempts, 3);
  EXPECT_GE(summary.time_in_backoff, Hours(2));
}

TEST_P(FakeTime, MakesAHedgeDue) {
  Server server({Stall(), Answer()});
  auto call = Start(Connect(server, Hedged({2, Hours(1), {}})));
  server.AwaitAttempts(1);
  testkit::AdvanceTime(Hours(1));
  EXPECT_EQ(call.get().reply, "hi");
}

TEST_P(FakeTime, DoesNotSkipToTheDeadlineWhileAHookWorks) {
  Server server({Fail(), Answer()});
  std::promise<std::unique_ptr<NextAttempt>> kept;
  Rule rule(LongDelay());
  rule.timeout = Hours(100);
  rule.before_retry = [&](auto next) { kept.set_value(std::move(next)); };
  const ChannelPtr channel = Connect(server, rule);
  const testkit::SkipWaits skip;
  auto call = Start(channel);
  std::unique_ptr<NextAttempt> next = kept.get_future().get();
  Await([&] { return SnapshotOf(*channel).value().calls_in_flight == 1; },
        "the call to count as in flight");
  next.reset();
  EXPECT_EQ(call.get().reply, "hi");
}

// The timeout that an attempt is sent runs from before those interceptors too.
TEST_P(FakeTime, ThatALaterInterceptorTakesIsPartOfEachAttempt) {
  Server server({Fail(), Answer()});
  const auto is_slow = [](Ops& ops) {
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_INITIAL_METADATA)) {
      testkit::AdvanceTime(Hours(1));
    }
  };
  const ChannelPtr channel = server.ConnectThrough(
      route(),
      InOrder(NewInterceptorFactory(Options(MaxTries(2)).SetIdempotent()),
              Spy(is_slow)));
  const CallScope scope(context_);
  EXPECT_EQ(Call(channel).reply, "hi");
  const auto lasted =
      testing::Field(&AttemptRecord::duration, testing::Ge(Hours(1)));
  EXPECT_THAT(scope.record().attempts, ElementsAre(lasted, lasted));
}

TEST(FakeTimeForABreaker, EndsAHoldAndLaterAllowsAProbe) {
  std::atomic<bool> down{true};
  Server server({[&](Exchange& exchange) {
    return down ? Fail()(exchange) : Answer()(exchange);
  }});
  CircuitBreaker breaker;
  breaker.open_for = Hours(1);
  breaker.hold_for = Hours(2);
  const ChannelPtr channel = server.Connect(
      Options(MaxTries(Constant(Seconds(1)), 5)).SetCircuitBreaker(breaker));
  {
    const testkit::SkipWaits skip;
    EXPECT_GE(RecordOfCall(channel).summary.value().duration, Hours(2));
  }
  down = false;
  EXPECT_EQ(RecordOfCall(channel).summary.value().stop_reason,
            StopReason::kCircuitOpen);
  testkit::AdvanceTime(Hours(1));
  EXPECT_EQ(CallUnary(channel).reply, "hi");
}

// SkipWaits goes by this count, since such a call still seems to wait.
TEST(WakeUpOfABusyCall, IsUnfinishedUntilItsTaskHasRun) {
  using internal::CallScheduler;
  struct BareCall final : CallScheduler {
    BareCall() : CallScheduler(/*channel=*/0, /*depth=*/0) {}
  };
  const auto call = std::make_shared<BareCall>();
  int runs = 0;
  const auto task = std::make_shared<internal::Task>([&] { ++runs; });
  const auto post = [&] { call->NewPoster()(*task); };
  const auto all_ended = [] {
    return CallScheduler::WakeUpsIfAllEnded().has_value();
  };
  call->Detach();  // So that its events run on this thread.
  for (const auto& wake : {call->NewTrigger(task), internal::Task(post)}) {
    Await(all_ended, "earlier wake-ups to end");
    const auto before = CallScheduler::WakeUpsIfAllEnded();
    call->Run([&] {
      wake();
      EXPECT_FALSE(all_ended());
    });
    EXPECT_GT(CallScheduler::WakeUpsIfAllEnded(), before);
  }
  post();  // The call is idle and over, so this never runs.
  EXPECT_TRUE(all_ended());
  EXPECT_EQ(runs, 2);
}

TEST(LoggingRate, IsLimitedAndEveryDroppedLineIsCounted) {
  Texts lines;
  const auto observer = NewLoggingObserver(
      [&](absl::string_view line) { lines.emplace_back(line); });
  CallSummary failed;
  failed.stop_reason = StopReason::kOutOfTries;
  constexpr int kCalls = 100'000;
  for (int i = 0; i < kCalls; ++i) observer->OnCallEnd("/a/b", failed);
  testkit::AdvanceTime(Seconds(1));
  observer->OnCallEnd("/a/b", {});

  int accounted = 0;
  for (const std::string& line : lines) {
    int dropped = 0;
    accounted +=
        std::sscanf(line.c_str(), "dropped %d", &dropped) == 1 ? dropped : 1;
  }
  EXPECT_EQ(accounted, kCalls);
  EXPECT_GE(lines.size(), 101u);
  EXPECT_LT(lines.size(), kCalls / 10u);
}

TEST(AdaptiveHedge, ThatTheAllowanceDeniesIsAskedForAgain) {
  constexpr int kWarmUp = 50;  // These earn half a hedge.
  std::vector<Handler> script(kWarmUp, Answer());
  // The delay becomes that of the slowest call. At a minute, none of the quick
  // calls below is due a hedge, so none takes the one that they earn.
  script.front() = [](Exchange& exchange) {
    testkit::AdvanceTime(Minutes(1));
    return Answer()(exchange);
  };
  script.insert(script.end(), {Stall(), Answer()});
  Server server(script);
  const ChannelPtr channel = server.Connect(Hedged({2, {}, 0.01}));
  for (int i = 0; i < kWarmUp; ++i) CallUnary(channel);
  auto stalled = InBackground([&] { return CallUnary(channel); });
  server.AwaitAttempts(kWarmUp + 1);
  testkit::AdvanceTime(Hours(1));
  AwaitLoopsAtRest();  // The hedge has been denied.
  EXPECT_EQ(server.attempts(), kWarmUp + 1);
  for (int i = 0; i < kWarmUp + 1; ++i) CallUnary(channel);
  testkit::AdvanceTime(Hours(2));
  EXPECT_EQ(stalled.get().reply, "hi");
}

TEST(Threads, MoreBlockingCallersThanLoopsToBorrowAreAllRetried) {
  constexpr int kCallers = 80;
  std::vector<Handler> script(kCallers, Fail());
  script.push_back(Answer());
  Server server(script);
  const ChannelPtr channel = server.Connect(LongDelay());
  std::vector<std::future<Result>> calls(kCallers);
  for (auto& call : calls)
    call = InBackground([&] { return CallUnary(channel); });
  Await([&] { return SnapshotOf(*channel)->calls_in_backoff == kCallers; },
        "every call to fail once");
  testkit::AdvanceTime(Hours(1));
  for (auto& call : calls) EXPECT_EQ(call.get().reply, "hi");
}

}  // namespace
}  // namespace grpc_retry::test
