#include <tuple>

#include "tests/sim/fleet_run.h"

namespace grpc_retry::sim {
namespace {

using testing::IsEmpty;

Options PresetWithAttemptTimeout() {
  Rule rule(DefaultPolicy());
  rule.attempt_timeout = Milliseconds(250);
  return RecommendedOptions().SetChannelRule(rule);
}

enum class Sickness { kFails, kStalls };
using SickBackend = testing::TestWithParam<std::tuple<Sickness, Balancer, int>>;
INSTANTIATE_TEST_SUITE_P(
    , SickBackend,
    testing::Combine(testing::Values(Sickness::kFails, Sickness::kStalls),
                     testing::Values(Balancer::kPickFirst,
                                     Balancer::kRoundRobin),
                     testing::Values(5, 30, 80, 300)));

TEST_P(SickBackend, OneOfThreeDoesNotReachTheCaller) {
  const auto [sickness, balancer, rate] = GetParam();
  const Script sick = sickness == Sickness::kFails ? Fails() : Stalls();
  for (const absl::Duration from : {Seconds(0), Seconds(2)}) {
    FleetRun run(PresetWithAttemptTimeout(),
                 {Between(from, kForever, sick), Healthy(), Healthy()},
                 balancer);
    run.client.CallAtRate({}, Seconds(rate == 5 ? 200 : 25), rate, {});
    run.Finish();
    const FleetRun::Figures figures = run.Measure(from);
    EXPECT_GE(figures.success_rate, rate == 300 ? 0.9995 : 0.995) << from;
    // Under pick_first, one call a second finds out whether it has healed.
    EXPECT_LE(figures.attempts_per_call,
              balancer == Balancer::kPickFirst ? 1.12 + 1.0 / rate : 1.1);
    EXPECT_EQ(run.fleet.spares_made(), 1);
  }
}

TEST(Steering, CallsComeBackWhenTheBackendHeals) {
  for (const Balancer balancer :
       {Balancer::kPickFirst, Balancer::kRoundRobin}) {
    FleetRun run(
        RecommendedOptions().SetIdempotent(),
        {Between(Seconds(1), Seconds(6), Fails()), Healthy(), Healthy()},
        balancer);
    run.client.CallAtRate({}, Seconds(20), 200, {});
    run.Finish();
    ASSERT_THAT(run.diary->channel, testing::Contains(Health::kSuspect));
    EXPECT_EQ(run.diary->channel.back(), Health::kHealthy);
    EXPECT_LE(run.diary->channel.size(), 4);
  }
}

TEST(Steering, CallersOwnDeadlinesSteerNothing) {
  for (const Balancer balancer :
       {Balancer::kPickFirst, Balancer::kRoundRobin}) {
    FleetRun run(RecommendedOptions().SetIdempotent(),
                 {Between({}, kForever, Stalls()), Healthy()}, balancer);
    run.client.CallAtRate({}, Seconds(30), 100, {"/s/Poll", Seconds(1)});
    run.Finish();
    EXPECT_EQ(run.fleet.spares_made(), 0);
    EXPECT_THAT(run.diary->methods, IsEmpty());
  }
}

TEST(Steering, AHedgeLeavesAConnectionWhoseAttemptsTimeOut) {
  Rule rule = Hedged({5, Milliseconds(50), {}});
  rule.attempt_timeout = Milliseconds(250);
  FleetRun run(RecommendedOptions().SetChannelRule(rule),
               {Between(Seconds(1), kForever, Stalls()), Healthy(), Healthy()});
  run.client.CallAtRate({}, Seconds(30), 100, {"/s/m", Seconds(2)});
  run.Finish();
  EXPECT_GE(run.Measure(Seconds(4)).success_rate, 0.995);
}

TEST(Steering, CallsThatAreNeverRetriedAreSteeredToo) {
  FleetRun run(RecommendedOptions().SetChannelRule(Never()),
               {Between({}, kForever, Fails()), Healthy(), Healthy()},
               Balancer::kRoundRobin);
  run.client.CallAtRate({}, Seconds(30), 200, {});
  run.Finish();
  EXPECT_GE(run.Measure(Seconds(5)).success_rate, 0.95);
}

TEST(Steering, ApplicationErrorsNeverSteer) {
  for (const grpc::StatusCode code :
       {grpc::NOT_FOUND, grpc::INTERNAL, grpc::ABORTED,
        grpc::RESOURCE_EXHAUSTED}) {
    Rule rule(DefaultPolicy());
    rule.codes.Add(grpc::ABORTED);
    FleetRun run(RecommendedOptions().SetChannelRule(rule),
                 {Between({}, kForever, Fails(code)), Healthy()});
    run.client.CallAtRate({}, Seconds(5), 100, {});
    run.Finish();
    EXPECT_EQ(run.fleet.spares_made(), 0) << code;
    EXPECT_THAT(run.diary->channel, IsEmpty());
    EXPECT_THAT(run.diary->methods, IsEmpty());
  }
}

TEST(Steering, AnOutageOpensOnlyAHandfulOfSpares) {
  FleetRun run(RecommendedOptions().SetIdempotent(),
               {Between(Seconds(1), kForever, BadGateway())});
  run.client.CallAtRate({}, Seconds(60), 100, {});
  run.Finish();
  EXPECT_THAT(run.fleet.spares_made(),
              testing::AllOf(testing::Gt(1), testing::Le(8)));
  EXPECT_THAT(run.diary->channel, IsEmpty());
}

}  // namespace
}  // namespace grpc_retry::sim
