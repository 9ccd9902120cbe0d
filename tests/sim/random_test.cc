#include <cstdint>

#include "gtest/gtest.h"
#include "interceptor/src/call/call.h"
#include "tests/sim/scenario.h"

namespace grpc_retry::sim {
namespace {

TEST(RandomCalls, KeepEveryPromiseInEveryStateAndForEveryReason) {
  constexpr uint64_t kSeeds = 1000;
  Tally tally;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    const ScenarioResult result = RunScenario(seed, World::History::kOff);
    ASSERT_EQ(result.broken_promise, nullptr) << DescribeFailure(seed);
    tally.Add(result.tally);
  }

  for (int state = 0; state <= static_cast<int>(internal::Call::State::kDone);
       ++state) {
    EXPECT_TRUE(tally.states[state]) << "No call was in state " << state;
  }
  using Wait = internal::PendingAttempt::Wait;
  for (int wait = 0; wait <= static_cast<int>(Wait::kHook); ++wait) {
    // RandomFleets has the breaker.
    if (wait == static_cast<int>(Wait::kGate)) continue;
    EXPECT_TRUE(tally.waits[wait]) << "No attempt was in wait " << wait;
  }
  for (int number = 0; number <= static_cast<int>(StopReason::kNoThread);
       ++number) {
    EXPECT_TRUE(tally.stop_reasons[number])
        << "No call stopped as " << static_cast<StopReason>(number);
  }
  EXPECT_GT(tally.adaptive_hedges, 0);
  EXPECT_GT(tally.resumes, 0);
}

// In this scenario a hedge's hook lets it go, a server's delay then postpones
// it, and the connection drops meanwhile.
TEST(RandomCalls, APostponedAttemptWaitsForALostConnection) {
  constexpr uint64_t kSeed = 140528;
  EXPECT_EQ(RunScenario(kSeed, World::History::kOff).broken_promise, nullptr)
      << DescribeFailure(kSeed);
}

TEST(RandomCalls, OneSeedGivesOneHistory) {
  const auto history_of = [](uint64_t seed) {
    return RunScenario(seed, World::History::kOn).history;
  };
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    // Not EXPECT_EQ, which would print thousands of lines.
    EXPECT_TRUE(history_of(seed) == history_of(seed)) << seed;
    EXPECT_TRUE(history_of(seed) != history_of(seed + 1)) << seed;
  }
}

}  // namespace
}  // namespace grpc_retry::sim
