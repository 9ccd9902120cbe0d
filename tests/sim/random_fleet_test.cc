// Any mix of protections, outages and callers.
#include "tests/sim/fleet_run.h"
#include "tests/sim/random_server.h"

namespace grpc_retry::sim {
namespace {

constexpr int kTries = 4;

Options DrawOptions(Random& random, absl::Duration hold_for) {
  Rule rule(MaxTries(Constant(PickMs(random, {0, 10, 100})), kTries));
  if (random.OneIn(3)) rule.attempt_timeout = PickMs(random, {10, 200});
  if (random.OneIn(3)) rule.hedging = {3, PickMs(random, {0, 20}), {}};
  if (random.OneIn(4)) rule.wait_for_connection = Milliseconds(100);
  if (random.OneIn(4)) rule.before_retry = [](std::unique_ptr<NextAttempt>) {};
  Rule write = rule;
  write.at_most_once = true;
  Options options(rule);
  options.SetMethodRule("s", "Write", write).SetSteering(random.OneIn(2));
  options.SetCircuitBreaker(CircuitBreaker{
      0.5, random.Pick({1, 5}), Seconds(1), PickMs(random, {1, 50, 500}),
      hold_for, random.Pick({0, 3, 1000})});
  if (random.OneIn(3)) options.SetAdaptiveThrottling(AdaptiveThrottling());
  if (random.OneIn(3)) options.SetBudget(Budget::Ratio(0.1, 1));
  return options;
}

// Each half second, it is in one of five moods.
Backend DrawBackend(Random& random) {
  return [&random, seed = random()](absl::Duration time) {
    if (time >= Seconds(4)) return Answers();
    const Script flaky = random.OneIn(2) ? Fails() : Answers();
    return Random(seed + time / Milliseconds(500))
        .Pick({Answers(), Fails(), Stalls(), flaky,
               Fails(grpc::RESOURCE_EXHAUSTED)});
  };
}

TEST(RandomFleets, EveryCallEndsInTimeAndWithinItsPolicy) {
  std::map<StopReason, int> reasons;
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    FleetRun run(DrawOptions(random, PickMs(random, {0, 300, 2000})),
                 {DrawBackend(random), DrawBackend(random)},
                 random.Pick({Balancer::kPickFirst, Balancer::kRoundRobin}),
                 seed);
    const absl::Duration cut = PickMs(random, {0, 500, 1700});
    run.client.Disconnect(cut, cut + PickMs(random, {1, 200, 2200}));
    std::vector<Client::CallSpec> specs(150);
    for (Client::CallSpec& spec : specs) {
      spec.method = random.Pick({"/s/Read", "/s/Read", "/s/Write"});
      spec.timeout = PickMs(random, {0, 30, 1000, 5000});
      if (random.OneIn(8)) spec.cancel_after = PickMs(random, {0, 10, 400});
      if (random.OneIn(8)) spec.wait_for_ready = false;
      run.client.CallAt(Milliseconds(random.Below(400) * 10), spec);
    }
    const Client::Result& long_after =
        run.client.CallAt(Seconds(60), {"/s/Read"});
    run.Finish();

    for (size_t i = 0; i < specs.size(); ++i) {
      const Client::Result& call = run.client.results()[i];
      ASSERT_LE(call.latency(),
                std::min(specs[i].timeout, specs[i].cancel_after));
      ASSERT_LE(call.attempts.size(), kTries);
      ASSERT_TRUE(specs[i].method != "/s/Write" || call.sent <= 1);
      ASSERT_FALSE(call.status.ok() && call.attempts.empty());
    }
    ASSERT_TRUE(long_after.status.ok());
    const std::vector<Health>& changes = run.diary->channel;
    ASSERT_EQ(std::adjacent_find(changes.begin(), changes.end()),
              changes.end());
    for (const auto& [reason, calls] : run.diary->reasons)
      reasons[reason] += calls;
  }
  for (const StopReason reason :
       {StopReason::kCircuitOpen, StopReason::kTooManyHeld,
        StopReason::kThrottled}) {
    EXPECT_GT(reasons[reason], 0) << reason;
  }
}

}  // namespace
}  // namespace grpc_retry::sim
