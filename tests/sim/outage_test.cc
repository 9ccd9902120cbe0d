// How the preset rides out a restart, and what it costs in a long outage.
#include <tuple>

#include "tests/sim/outage_run.h"

namespace grpc_retry::sim {
namespace {

using testing::ElementsAre;

Options Declared() { return RecommendedOptions().SetIdempotent(); }

using PresetRestart = testing::TestWithParam<std::tuple<Outage, int>>;
INSTANTIATE_TEST_SUITE_P(
    , PresetRestart,
    testing::Combine(testing::Values(Outage::kNoConnection,
                                     Outage::kProxyAnswers),
                     testing::Values(2, 50, 1000)));

TEST_P(PresetRestart, LosesNoRepeatableCall) {
  const auto [outage, rate] = GetParam();
  for (uint64_t seed = 1; seed <= (rate == 1000 ? 1U : 10U); ++seed) {
    OutageRun run(outage, Seconds(2), Seconds(6), Declared(), seed);
    run.client.CallAtRate({}, Seconds(8), rate, {});
    run.Finish();
    EXPECT_EQ(run.Measure().success_rate, 1) << seed;
    EXPECT_LT(run.FirstSuccessAfter(Seconds(6)), Seconds(1)) << seed;
    EXPECT_THAT(run.changes, ElementsAre(Health::kHolding, Health::kRecovering,
                                         Health::kHealthy));
  }
}

TEST(PresetOutage, OfAServerThatAnswersIsRiddenOutWithinTheBudget) {
  OutageRun run(Outage::kServerAnswers, Seconds(2), Seconds(6), Declared());
  run.client.CallAtRate({}, Seconds(15), 50, {});
  run.Finish();
  EXPECT_GE(run.Measure().success_rate, 0.99);
}

TEST(PresetOutage, ThatIsLongAddsLittleLoadAndFailsCallsAtOnce) {
  for (const Outage outage :
       {Outage::kNoConnection, Outage::kProxyAnswers, Outage::kServerAnswers}) {
    OutageRun run(outage, Seconds(1), Seconds(61), Declared());
    run.client.CallAtRate({}, Seconds(66), 250, {});
    run.Finish();
    EXPECT_LE(run.Measure(Seconds(1), Seconds(61)).attempts_per_call, 1.05);
    // The hold, and the backoff before it.
    EXPECT_LE(run.Measure(Seconds(1), Seconds(61)).slowest, Seconds(10.5));
    EXPECT_LE(run.Measure(Seconds(11.2), Seconds(61)).slowest, Milliseconds(5));
    EXPECT_EQ(run.Measure(Seconds(61.01)).success_rate, 1);
    EXPECT_THAT(run.changes, ElementsAre(Health::kHolding, Health::kFailing,
                                         Health::kHealthy));
  }
}

TEST(PresetOutage, BehindAProxyIsRiddenOutByALoneCall) {
  OutageRun run(Outage::kProxyAnswers, {}, Seconds(8), Declared());
  const Client::Result& call = run.client.CallAt({}, {});
  run.Finish();
  EXPECT_TRUE(call.status.ok());
  EXPECT_LE(call.attempts.size(), 5);
  EXPECT_LT(call.end, Seconds(10.3));
}

TEST(PresetOutage, IsNotWhatOneCallThatAlwaysFailsShows) {
  OutageRun run(Outage::kServerAnswers, {}, kForever, Declared());
  const Client::Result& call = run.client.CallAt({}, {});
  run.Finish();
  EXPECT_EQ(call.stop_reason, StopReason::kOutOfTries);
  EXPECT_LT(call.end, Seconds(3));
  EXPECT_THAT(run.changes, testing::IsEmpty());
}

TEST(PresetOutage, DoesNotOverruleTheDelayOfAServerThatPushesBack) {
  Script busy = Fails();
  busy.pushback_ms = 300;
  FleetRun run(RecommendedOptions(), {Between({}, Milliseconds(200), busy)});
  run.client.CallAtRate({}, Milliseconds(200), 100, {});
  run.Finish();
  EXPECT_EQ(run.Measure().success_rate, 1);
  EXPECT_LT(run.Measure().slowest, Milliseconds(310));
}

}  // namespace
}  // namespace grpc_retry::sim
