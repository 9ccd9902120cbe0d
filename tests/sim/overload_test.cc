#include "tests/sim/fleet_run.h"

namespace grpc_retry::sim {
namespace {

// Takes 100 attempts a second, and at once rejects the rest.
Backend Shedding(grpc::StatusCode code) {
  return [code, free_at = absl::Duration()](absl::Duration time) mutable {
    if (free_at > time + Milliseconds(50)) return Fails(code);
    free_at = std::max(free_at, time) + Milliseconds(10);
    return Answers(free_at - time);
  };
}

Options Throttled() {
  return RecommendedOptions().SetIdempotent().SetAdaptiveThrottling(
      AdaptiveThrottling());
}

TEST(Throttling, AnOverloadedServerGetsTwiceWhatItCanDo) {
  for (const grpc::StatusCode code :
       {grpc::UNAVAILABLE, grpc::RESOURCE_EXHAUSTED}) {
    SCOPED_TRACE(code);
    FleetRun run(Throttled(), {Shedding(code)});
    run.client.CallAtRate({}, Seconds(20), 1000, {});
    run.client.CallAtRate(Seconds(20), Seconds(45), 50, {});
    run.Finish();
    const FleetRun::Figures overload = run.Measure({}, Seconds(20));
    EXPECT_LE(overload.attempts_per_call * 10, 2.2);
    EXPECT_GE(overload.success_rate * 10, 0.9);
    EXPECT_GT(run.diary->reasons[StopReason::kThrottled], 15'000);
    // It has forgotten the overload after two windows, whatever its luck.
    EXPECT_EQ(run.Measure(Seconds(40)).success_rate, 1);
    for (const Client::Result& call : run.client.results()) {
      if (call.status.ok()) continue;
      ASSERT_EQ(call.status.error_code(),
                call.sent > 0 ? code : grpc::UNAVAILABLE);
    }
  }
}

TEST(Throttling, ABurstInFlightAndAFewFailuresAreNoOverload) {
  FleetRun run(Throttled(), {Between({}, Milliseconds(5), Fails())});
  run.client.CallAtRate({}, Milliseconds(5), 1000, {});
  run.client.CallAtRate(Milliseconds(7), Milliseconds(8), 500'000, {});
  run.Finish();
  EXPECT_EQ(run.Measure().success_rate, 1);
}

struct SpikeRun : FleetRun {
  explicit SpikeRun(const Options& options)
      : FleetRun(options, {Queueing(Milliseconds(2))}) {
    const Client::CallSpec spec{"/s/m", Seconds(10)};
    client.CallAtRate({}, Seconds(3), 350, spec);
    client.CallAtRate(Seconds(3), Seconds(5), 1000, spec);
    client.CallAtRate(Seconds(5), Seconds(15), 350, spec);
    Finish();
  }
};

TEST(Spike, UnderAHoldingBreakerEndsAsSoonAsTheLoadFalls) {
  const SpikeRun run(WithHoldingBreaker());
  EXPECT_GE(run.Measure().success_rate, 0.93);
  EXPECT_GE(run.Measure(Seconds(5.5)).success_rate, 0.999);
  EXPECT_LT(run.Measure(Seconds(6)).slowest, Milliseconds(200));
}

TEST(Spike, UnderThePresetEndsWhenItDoesForABareChannel) {
  const SpikeRun bare((Options()));
  const SpikeRun run(RecommendedOptions().SetIdempotent());
  EXPECT_GE(run.Measure().success_rate, 0.78);
  EXPECT_EQ(bare.Measure(Seconds(6.5)).success_rate, 1);
  EXPECT_EQ(run.Measure(Seconds(6.5)).success_rate, 1);
}

TEST(Spike, GetsNoMoreLoadFromUndeclaredCallsThanFromABareChannel) {
  EXPECT_EQ(SpikeRun(RecommendedOptions()).Measure().attempts_per_call, 1);
}

}  // namespace
}  // namespace grpc_retry::sim
