// Laws that need no model of the machine: how often a handler runs, in a world
// where every kind of failure can carry any text.
#include "tests/sim/fleet_run.h"
#include "tests/sim/random_server.h"

namespace grpc_retry::sim {
namespace {

Script DrawScript(Random& random) {
  if (random.OneIn(4)) return Answers();
  if (random.OneIn(20)) return Stalls();
  Script script = Fails(
      random.Pick({grpc::UNAVAILABLE, grpc::UNAVAILABLE, grpc::CANCELLED,
                   grpc::INTERNAL, grpc::UNKNOWN, grpc::RESOURCE_EXHAUSTED}));
  script.error_message = random.Pick(
      {"Socket closed", "Received RST_STREAM with error code 7",
       "Stream removed", "Received http2 header with status: 502",
       "Received http2 header with status: 503", "no healthy upstream",
       "upstream connect error: connection failure",
       "failed to connect to all addresses"});
  script.latency = PickMs(random, {0, 1, 300});
  script.sends_headers = random.OneIn(4);
  if (random.OneIn(6)) script.pushback_ms = random.Pick({-1, 0, 50});
  return script;
}

// For two seconds it is a proxy whose server is down.
Backend DrawRiskyBackend(Random& random) {
  return [&random,
          outage = PickMs(random, {0, 1000, 9000})](absl::Duration time) {
    return time >= outage && time < outage + Seconds(2) ? BadGateway()
                                                        : DrawScript(random);
  };
}

TEST(RunningTwice, OnlyADeclaredMethodDoesAndItsPolicyBoundsThat) {
  constexpr int kTries = 3;
  int repeated = 0;
  int undeclared_but_resent = 0;
  for (uint64_t seed = 1; seed <= 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const absl::Duration timeout = random.Pick({Milliseconds(200), kForever});
    FleetRun run(RecommendedOptions()
                     .SetIdempotent("s", "Read")
                     .Amend("", "",
                            [=](Rule& rule) {
                              rule.policy = MaxTries(rule.policy, kTries);
                              rule.attempt_timeout = timeout;
                              if (seed % 3 == 0) rule.hedging = Hedging();
                            }),
                 {DrawRiskyBackend(random), DrawRiskyBackend(random)},
                 random.Pick({Balancer::kPickFirst, Balancer::kRoundRobin}),
                 seed);
    const absl::Duration cut = PickMs(random, {0, 500, 2500});
    run.client.Disconnect(cut, cut + PickMs(random, {1, 700, 4000}));
    const int calls = random.Pick({2, 100});
    for (int i = 0; i < calls; ++i) {
      run.client.CallAt(Milliseconds(random.Below(5000)),
                        {i % 2 == 0 ? "/s/Read" : "/s/Charge", Seconds(20)});
    }
    run.Finish();
    for (int i = 0; i < calls; ++i) {
      const Client::Result& call = run.client.results()[i];
      ASSERT_LE(call.runs, i % 2 == 0 ? kTries : 1);
      ASSERT_LE(call.sent, kTries);
      ASSERT_TRUE(call.may_have_run || call.runs == 0);
      repeated += call.runs > 1 ? 1 : 0;
      undeclared_but_resent += i % 2 == 1 && call.sent > 1 ? 1 : 0;
    }
  }
  EXPECT_GT(repeated, 1000);
  EXPECT_GT(undeclared_but_resent, 100);
}

}  // namespace
}  // namespace grpc_retry::sim
