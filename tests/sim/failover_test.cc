// A channel with several targets.
#include <array>

#include "tests/sim/fleet_run.h"

namespace grpc_retry::sim {
namespace {

using internal::Connectivity;
using internal::RouteId;
using testing::ElementsAre;

constexpr RouteId kA = RouteId::kOwn;
constexpr auto kB = static_cast<RouteId>(2);
constexpr auto kC = static_cast<RouteId>(3);

// Reads are safe to repeat, and writes are not. FAILED_PRECONDITION redirects
// to the target in its text.
Options WithStandbys() {
  return RecommendedOptions()
      .SetIdempotent("s", "Read")
      .SetFailover({"b", "c"})
      .Amend("", "", [](Rule& rule) {
        rule.attempt_timeout = Milliseconds(250);
        rule.retry_if = [](const grpc::Status& status, const Trailers&) {
          return status.error_code() == grpc::FAILED_PRECONDITION
                     ? Advice::Redirect(status.error_message())
                     : Advice(status.error_code() == grpc::UNAVAILABLE);
        };
      });
}

Script RedirectsTo(RouteId route) {
  Script script = Fails(grpc::FAILED_PRECONDITION);
  script.error_message = route == kA ? "own" : route == kB ? "b" : "c";
  return script;
}

Backend PrimaryBetween(absl::Duration from, absl::Duration until,
                       const Script& sick) {
  return [between = Between(from, until, sick)](const Arrival& attempt) {
    return attempt.route == kA ? between(attempt) : Answers();
  };
}

void ExpectAllOn(RouteId route, const FleetRun& run, absl::Duration from) {
  for (const Client::Result& call : run.client.results()) {
    if (call.start < from) continue;
    ASSERT_TRUE(call.status.ok() && call.route == route && call.sent == 1)
        << call.start;
  }
}

enum class Death { kKilled, kFrozen, kFailing };
struct DeathRun : FleetRun {
  DeathRun(Death death, absl::Duration until)
      : FleetRun(
            WithStandbys(),
            {PrimaryBetween(Seconds(2), until,
                            death == Death::kFrozen ? Stalls() : Fails())}) {
    if (death == Death::kKilled) client.Disconnect(Seconds(2), until);
  }
};
using PrimarysDeath = testing::TestWithParam<Death>;
INSTANTIATE_TEST_SUITE_P(, PrimarysDeath,
                         testing::Values(Death::kKilled, Death::kFrozen,
                                         Death::kFailing));

TEST_P(PrimarysDeath, LosesNoReadAndCallsComeBackOnce) {
  DeathRun run(GetParam(), Seconds(20));
  run.client.CallAtRate({}, Seconds(37), 300, {"/s/Read"});
  run.Finish();
  EXPECT_EQ(run.Measure().success_rate, 1);
  EXPECT_LT(run.Measure().slowest, Seconds(1));
  EXPECT_LT(run.Measure(Seconds(4)).attempts_per_call, 1.01);
  ExpectAllOn(kA, run, Seconds(35));
  EXPECT_THAT(run.diary->channel,
              ElementsAre(Health::kSuspect, Health::kHealthy));
}

TEST_P(PrimarysDeath, RunsNoWriteTwiceAndWritesMoveToo) {
  DeathRun run(GetParam(), Seconds(20));
  run.client.CallAtRate({}, Seconds(37), 100, {"/s/Write"});
  run.Finish();
  for (const Client::Result& call : run.client.results())
    ASSERT_LE(call.runs, 1);
  EXPECT_GE(run.Measure(Seconds(3.5)).success_rate,
            GetParam() == Death::kKilled ? 1 : 0.998);
  ExpectAllOn(kA, run, Seconds(35));
}

TEST(Failover, DoesNothingOnAnOrdinaryDay) {
  FleetRun run(WithStandbys(), {Healthy()});
  run.client.CallAtRate({}, Seconds(10), 100, {"/s/Read"});
  run.Finish();
  ExpectAllOn(kA, run, {});
  EXPECT_THAT(run.diary->channel, testing::IsEmpty());
}

TEST(Failover, DoesNotFlapWithThePrimary) {
  FleetRun run(WithStandbys(), {[](const Arrival& attempt) {
                 return attempt.route == kA &&
                                attempt.time % Seconds(6) < Seconds(3)
                            ? Fails()
                            : Answers();
               }});
  run.client.CallAtRate({}, Seconds(60), 50, {"/s/Read"});
  run.Finish();
  EXPECT_EQ(run.Measure().success_rate, 1);
  EXPECT_THAT(run.diary->channel, ElementsAre(Health::kSuspect));
}

TEST(Failover, MovesAnUnsentCallAtOnceWhateverItsRule) {
  for (const std::optional<bool> wait_for_ready :
       {std::optional<bool>(), {false}, {true}}) {
    FleetRun run(Options().SetFailover({"b", "c"}), {Healthy()});
    run.client.Change(kA, Connectivity::kFailed, {}, kForever);
    run.client.Change(kB, Connectivity::kFailed, {}, kForever);
    run.client.CallAt({}, {"/s/Write", kForever, kForever, wait_for_ready});
    run.Finish();
    ExpectAllOn(kC, run, {});
    EXPECT_EQ(run.Measure().slowest, Answers().latency);
  }
}

TEST(Failover, PassesADeadHostAfterASecond) {
  FleetRun run(WithStandbys(), {Healthy()});
  run.client.Change(kA, Connectivity::kConnecting, {}, kForever);
  run.client.Change(kB, Connectivity::kFailed, {}, kForever);
  run.client.CallAtRate({}, Seconds(5), 10, {"/s/Write"});
  run.Finish();
  ExpectAllOn(kC, run, {});
  EXPECT_LT(run.Measure().slowest, Seconds(1.1));
}

TEST(Failover, PassesADeadHostThoughNoCallLastsASecond) {
  FleetRun run(WithStandbys(), {Healthy()});
  run.client.Change(kA, Connectivity::kConnecting, {}, kForever);
  run.client.CallAtRate({}, Seconds(5), 10, {"/s/Write", Milliseconds(300)});
  run.Finish();
  ExpectAllOn(kB, run, Seconds(1));
}

TEST(Failover, FindsTheOneTargetOfManyThatComesBack) {
  std::vector<std::string> names;
  for (char name = 'b'; name <= 'z'; ++name) names.emplace_back(1, name);
  FleetRun run(RecommendedOptions().SetFailover(names), {Healthy()});
  constexpr int kLast = 26;
  for (int route = 0; route <= kLast; ++route) {
    run.client.Change(static_cast<RouteId>(route), Connectivity::kFailed, {},
                      route == kLast ? Seconds(20) : kForever);
  }
  run.client.CallAtRate({}, Seconds(23), 10, {});
  run.Finish();
  ExpectAllOn(static_cast<RouteId>(kLast), run, Seconds(21));
}

TEST(Failover, HoldsCallsOnlyUntilAnyTargetConnects) {
  FleetRun run(WithStandbys(), {Healthy()});
  run.client.CallAt({}, {"/s/Write"});
  run.client.Change(kA, Connectivity::kFailed, Seconds(1), kForever);
  run.client.Change(kB, Connectivity::kFailed, {}, kForever);
  run.client.Change(kC, Connectivity::kFailed, Seconds(30), Seconds(36));
  run.client.CallAtRate(Seconds(2), Seconds(40), 10, {"/s/Write"});
  run.Finish();
  ExpectAllOn(kC, run, Seconds(2));
  EXPECT_LT(run.FirstSuccessAfter(Seconds(36)), Milliseconds(10));
}

TEST(Leader, ThatMovesEverySecondCostsEachCallAtMostOneHop) {
  FleetRun run(WithStandbys(), {[](const Arrival& attempt) {
                 const RouteId leader =
                     std::array{kA, kB, kC}[attempt.time / Seconds(1) % 3];
                 return attempt.route == leader ? Answers()
                                                : RedirectsTo(leader);
               }});
  run.client.CallAtRate({}, Seconds(30), 300, {"/s/Write"});
  run.Finish();
  EXPECT_EQ(run.Measure().success_rate, 1);
  EXPECT_LE(run.Measure().slowest, Milliseconds(6));
  EXPECT_LT(run.Measure().attempts_per_call, 1.01);
}

TEST(Leader, ThatHasDiedIsNotAskedWhileTheOthersStillNameIt) {
  FleetRun run(WithStandbys(), {[](const Arrival& attempt) {
                 const RouteId leader = attempt.time < Seconds(2.1) ? kB : kC;
                 return attempt.route == leader ? Answers()
                                                : RedirectsTo(leader);
               }});
  run.client.Change(kB, Connectivity::kFailed, Seconds(2), kForever);
  run.client.CallAtRate({}, Seconds(5), 50, {"/s/Write"});
  run.Finish();
  EXPECT_EQ(run.Measure().success_rate, 1);
  ExpectAllOn(kC, run, Seconds(3));
}

TEST(Redirects, InALoopEnd) {
  FleetRun run(WithStandbys(), {[](const Arrival& attempt) {
                 return RedirectsTo(attempt.route == kA ? kB : kA);
               }});
  const Client::Result& call = run.client.CallAt({}, {"/s/Write"});
  run.Finish();
  EXPECT_EQ(call.stop_reason, StopReason::kOutOfTries);
  EXPECT_EQ(call.sent, 6);  // The first redirect is free.
  EXPECT_FALSE(call.may_have_run);
}

TEST(PinnedCall, StaysOnItsTargetAndItsRedirectIsNotRemembered) {
  FleetRun run(WithStandbys(), {[](const Arrival& attempt) {
                 if (attempt.route != kB) return Answers();
                 return attempt.key == 1 ? Fails() : RedirectsTo(kC);
               }});
  Client::CallSpec spec{"/s/Read"};
  spec.target = "b";
  const Client::Result& redirected = run.client.CallAt({}, spec);
  spec.key = 1;
  const Client::Result& failing = run.client.CallAt(Seconds(1), spec);
  run.client.CallAt(Seconds(20), {"/s/Read"});
  run.Finish();
  EXPECT_TRUE(redirected.status.ok() && redirected.route == kC);
  EXPECT_TRUE(failing.sent == 5 && failing.route == kB);
  ExpectAllOn(kA, run, Seconds(20));
}

TEST(PinnedCall, RidesOutItsOwnTargetsRestart) {
  FleetRun run(WithStandbys(), {Healthy()});
  run.client.Change(kB, Connectivity::kFailed, Seconds(1.01), Seconds(5));
  Client::CallSpec spec{"/s/Write"};
  spec.target = "b";
  run.client.CallAtRate({}, Seconds(8), 50, spec);
  run.Finish();
  ExpectAllOn(kB, run, {});
}

TEST(RandomTargets, RunNoWriteTwiceAndEndEveryCallInTime) {
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    Random random(seed);
    std::map<int, int> runs;
    const Backend moody = [&](const Arrival& attempt) {
      Random mood(seed * 1000 + attempt.time / Seconds(2) * 10 +
                  static_cast<int>(attempt.route));
      const Script script =
          attempt.time > Seconds(20)
              ? Answers()
              : mood.Pick({Answers(), Fails(), Stalls(),
                           RedirectsTo(mood.Pick({kA, kB, kC}))});
      if (script.code != grpc::FAILED_PRECONDITION) ++runs[attempt.key];
      return script;
    };
    FleetRun run(WithStandbys(), {moody}, Balancer::kPickFirst, seed);
    for (const RouteId route : {kA, kB, kC}) {
      const absl::Duration from = Seconds(random.Below(8));
      run.client.Change(
          route,
          random.Pick({Connectivity::kFailed, Connectivity::kConnecting}), from,
          from + Seconds(random.Pick({1, 4, 12})));
    }
    std::vector<Client::CallSpec> specs(150);
    for (size_t i = 0; i < specs.size(); ++i) {
      specs[i] = {random.Pick({"/s/Read", "/s/Write"}),
                  Milliseconds(random.Pick({50, 3000, 15'000}))};
      specs[i].key = static_cast<int>(i) + 1;
      if (random.OneIn(5)) specs[i].target = random.Pick({"own", "b", "c"});
      if (random.OneIn(8)) specs[i].wait_for_ready = random.OneIn(2);
      run.client.CallAt(Milliseconds(random.Below(20'000)), specs[i]);
    }
    const Client::Result& long_after =
        run.client.CallAt(Seconds(90), {"/s/Write"});
    run.Finish();
    for (size_t i = 0; i < specs.size(); ++i) {
      ASSERT_LE(run.client.results()[i].latency(), specs[i].timeout) << seed;
      ASSERT_LE(runs[specs[i].key], specs[i].method == "/s/Write" ? 1 : 5)
          << seed;
    }
    ASSERT_TRUE(long_after.status.ok()) << seed;
  }
}

TEST(TargetList, KeepsOnlySoManyThatAreNotListed) {
  internal::TargetList list("own", {"b", "dns:///b"});
  const auto resolve = [&](const char* name, int second) {
    return list.Resolve(
        name, [](absl::string_view target) { return target != "evil"; },
        /*most=*/1, Instant(Seconds(second)));
  };
  EXPECT_THAT(list.listed(), ElementsAre(kA, kB));
  for (const char* name : {"evil", "evil.com?.good:443", "evil.com#.good:443",
                           "unix:/x.good:443", "dns:good:443"}) {
    EXPECT_FALSE(resolve(name, 0).ok()) << name;
  }
  EXPECT_EQ(resolve("x", 0).value(), kC);
  EXPECT_THAT(std::string(resolve("y", 59).status().message()),
              testing::HasSubstr("limit of 1"));
  EXPECT_NE(resolve("y", 61).value(), kC);
  EXPECT_EQ(list.NameOf(kC), "");
  EXPECT_EQ(resolve("b", 61).value(), kB);
}

}  // namespace
}  // namespace grpc_retry::sim
