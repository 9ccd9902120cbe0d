#include "tests/support/storm.h"

#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

using Storm = testing::TestWithParam<Route>;
INSTANTIATE_TEST_SUITE_P(, Storm,
                         testing::Values(Route::kTcp, Route::kInProcess,
                                         Route::kBehindLockingInterceptor,
                                         Route::kBeforeLockingInterceptor,
                                         Route::kBeforeDeferringInterceptor),
                         testing::PrintToStringParamName());

// Run it with --gtest_shuffle --gtest_repeat=N for further seeds. It returns
// the counts of the unary calls.
MethodCounts RunStorm(Route route, Options options,
                      const StormHazards& hazards) {
  constexpr int kThreads = 8;
  constexpr int kCallsEach = 400;
  const int seed = testing::GTEST_FLAG(shuffle)
                       ? testing::UnitTest::GetInstance()->random_seed()
                       : 0;
  Server server({StormHandler()});
  server.KeepNoVisits();
  const auto watcher = std::make_shared<Watcher>();
  const auto counters = std::make_shared<Counters>();
  options.SetChannelRule(MaxTries(Constant(Milliseconds(1)), 4))
      .SetReplayLimits(12'000, 40'000)
      .AddObserver(counters)
      .AddObserver(watcher);
  const auto connect = [&] { return server.ConnectOver(route, options); };
  const ChannelPtr shared = connect();

  std::vector<std::future<void>> threads(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads[thread] = InBackground([&, thread] {
      testkit::SeededRandom random(seed * kThreads + thread);
      for (int i = 0; i < kCallsEach; ++i) {
        EXPECT_EQ(
            MakeStormCall(i % 8 == 0 ? connect() : shared, random, hazards)
                .fault,
            "")
            << "seed " << seed << ", thread " << thread << ", call " << i;
      }
    });
  }
  threads.clear();
  Await([&] { return watcher->calls >= kThreads * kCallsEach; }, "the calls");
  server.AwaitIdle();
  EXPECT_EQ(watcher->calls, kThreads * kCallsEach);

  return counters->Snapshot()["/echo.Echo/Unary"];
}

TEST_P(Storm, EveryCallEndsOnceWithTheRightMessagesAndStatus) {
  MethodCounts unary = RunStorm(GetParam(), {}, {});
  // The storm reached what it is meant to reach.
  EXPECT_GT(unary.retries, 0);
  EXPECT_GT(unary.hedges, 0);
  for (const StopReason reason :
       {StopReason::kSucceeded, StopReason::kCancelled,
        StopReason::kDeadline}) {
    EXPECT_GT(unary.stop_reasons[reason], 0) << reason;
  }
}

TEST_P(Storm, AndSoUnderProtectionsThatTripAllTheTime) {
  StormHazards hazards;
  hazards.calls_are_refused = true;
  MethodCounts unary = RunStorm(
      GetParam(),
      Options()
          .SetSteering(true)
          .SetCircuitBreaker(CircuitBreaker{
              0.3, 2, Seconds(10), Milliseconds(3), Milliseconds(6), 2})
          .SetAdaptiveThrottling(AdaptiveThrottling{1.1, Seconds(10)}),
      hazards);
  for (const StopReason reason :
       {StopReason::kSucceeded, StopReason::kCircuitOpen,
        StopReason::kThrottled}) {
    EXPECT_GT(unary.stop_reasons[reason], 0) << reason;
  }
}

}  // namespace
}  // namespace grpc_retry::test
