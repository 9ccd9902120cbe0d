// Whatever a bare channel serves, the preset serves too, as soon, and on a
// backend that the bare channel could have chosen.
#include "absl/algorithm/container.h"
#include "tests/sim/fleet_run.h"

namespace grpc_retry::sim {
namespace {

using internal::RouteId;

// What a call asks for.
enum Key {
  kPlain,
  kSlow,       // Its handler takes 2.5 s.
  kSession,    // It needs state that belongs to the channel's own connection.
  kIdlePoll,   // A long poll that is meant to meet its deadline.
  kDeadShard,  // Every backend answers UNAVAILABLE.
  kDeadRoute,  // A proxy answers 502.
  kBadToken,   // Its credentials fail in the client.
  kRejected,   // The handler answers with an error of its own.
};

Script Serve(const Arrival& attempt) {
  Script script = Fails();
  switch (static_cast<Key>(attempt.key)) {
    case kPlain:
      return Answers();
    case kSlow:
      return Answers(Seconds(2.5));
    case kSession:
      return attempt.route == RouteId::kOwn ? Answers()
                                            : Fails(grpc::NOT_FOUND);
    case kIdlePoll:
      return Stalls();
    case kDeadShard:
      break;
    case kDeadRoute:
      return BadGateway();
    case kBadToken:
      script.error_message = "Getting metadata from plugin failed";
      script.unsent = true;
      break;
    case kRejected:
      return Fails(grpc::PERMISSION_DENIED);
  }
  return script;
}

// One seed's troubles and calls, which are the same under any options.
class Day {
 public:
  Day(uint64_t seed, const Options& options)
      : random_(seed),
        balancer_(random_.Pick({Balancer::kPickFirst, Balancer::kRoundRobin})),
        busy_from_(Milliseconds(random_.Below(20'000))),
        busy_for_(Milliseconds(random_.Pick({0, 300, 300, 3000}))),
        run_(options, {Primary(), Other(), Other()}, balancer_, seed) {
    // The spare never connects first here. SlowConnection.* has that exception.
    // No call starts at the very instant of a change.
    const absl::Duration off = absl::Microseconds(1);
    const absl::Duration connect =
        Milliseconds(random_.Pick({0, 15, 1200, 4000}));
    run_.client.ConnectSlowly({}, connect + off, connect + Seconds(1));
    if (random_.OneIn(3)) {
      run_.client.Disconnect(Seconds(6) + off,
                             Seconds(random_.Pick({7, 10, 18})) + off);
    }
    const Key trouble =
        random_.Pick({kIdlePoll, kDeadShard, kDeadRoute, kBadToken, kRejected});
    const int percent = random_.Pick({5, 60, 90});
    for (int calls = random_.Pick({50, 500, 2000}); calls > 0; --calls) {
      AddCall(random_.Below(100) < percent ? trouble : HealthyKey());
    }
    run_.Finish();
  }

  const std::deque<Client::Result>& calls() const {
    return run_.client.results();
  }
  bool has_standbys() const { return balancer_ == Balancer::kPickFirst; }
  bool PrimaryAnsweredInSecondBefore(absl::Duration time) const {
    return absl::c_any_of(answers_, [&](absl::Duration answer) {
      return answer > time - Seconds(1) && answer < time;
    });
  }

 private:
  Key HealthyKey() {
    return random_.Pick(
        {kPlain, kPlain, kSlow, has_standbys() ? kSession : kPlain});
  }

  void AddCall(Key key) {
    Client::CallSpec spec;
    spec.method = random_.Pick({"/s/Read", "/s/Read", "/s/Write"});
    spec.timeout = Milliseconds(random_.Pick({3, 200, 1100, 5000, 30'000}));
    spec.key = key;
    if (random_.OneIn(10)) spec.wait_for_ready = false;
    run_.client.CallAt(
        Milliseconds(random_.Below(25'000)) + absl::Microseconds(500), spec);
  }

  bool IsBusy(absl::Duration time) const {
    return time >= busy_from_ && time < busy_from_ + busy_for_;
  }
  Backend Primary() {
    return [this](const Arrival& attempt) {
      const Script script = IsBusy(attempt.time) ? Fails() : Serve(attempt);
      const bool answers =
          script.code != grpc::UNAVAILABLE && script.latency < Seconds(1);
      if (answers && attempt.route == RouteId::kOwn) {
        answers_.push_back(attempt.time + script.latency);
      }
      return script;
    };
  }
  // Under round_robin, which backend a call meets is a matter of luck. So there
  // they are all busy at once.
  Backend Other() {
    return [this](const Arrival& attempt) {
      return !has_standbys() && IsBusy(attempt.time) ? Fails() : Serve(attempt);
    };
  }

  Random random_;
  const Balancer balancer_;
  const absl::Duration busy_from_;
  const absl::Duration busy_for_;
  std::vector<absl::Duration> answers_;
  FleetRun run_;
};

TEST(Preset, ServesEveryCallThatABareChannelServesAndNoLater) {
  int served = 0;
  int steered = 0;
  int saved = 0;
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    const Day bare(seed, Options());
    const Day ours(seed, RecommendedOptions().SetIdempotent("s", "Read"));
    for (size_t i = 0; i < bare.calls().size(); ++i) {
      const Client::Result& expected = bare.calls()[i];
      const Client::Result& call = ours.calls()[i];
      if (!expected.status.ok()) {
        saved += call.status.ok() ? 1 : 0;
        continue;
      }
      ++served;
      // An exception: a backend that has failed everything for a second is
      // left until it answers again, and it may have healed meanwhile.
      if (ours.has_standbys() && call.route != RouteId::kOwn) {
        ASSERT_FALSE(ours.PrimaryAnsweredInSecondBefore(call.start))
            << "seed " << seed << ", call at " << call.start;
        ++steered;
        continue;
      }
      ASSERT_TRUE(call.status.ok() && call.end <= expected.end)
          << "seed " << seed << ", call at " << call.start << ": "
          << call.stop_reason << " after " << call.latency();
    }
  }
  EXPECT_GT(served, 10'000);
  EXPECT_GT(saved, 200);
  EXPECT_LT(steered, served / 200);
  RecordProperty("served", served);
  RecordProperty("steered", steered);
}

TEST(Preset, ReturnsToAHealedBackendWithinASecond) {
  FleetRun run(RecommendedOptions().SetIdempotent(),
               {Between({}, Seconds(20), Fails()), Healthy(), Healthy()});
  run.client.CallAtRate({}, Seconds(25), 100, {});
  run.Finish();
  for (const Client::Result& call : run.client.results()) {
    if (call.start < Seconds(21.1)) continue;
    ASSERT_EQ(call.route, RouteId::kOwn) << call.start;
  }
}

TEST(Preset, SendsNoWriteToAStandbyBecauseReadsWentThere) {
  FleetRun run(RecommendedOptions().SetIdempotent("s", "Read"),
               {Between({}, kForever, Fails()), Healthy()});
  run.client.CallAtRate({}, Seconds(10), 100, {"/s/Read"});
  const Client::Result& write = run.client.CallAt(Seconds(8), {"/s/Write"});
  run.Finish();
  EXPECT_GT(run.Measure(Seconds(3)).success_rate, 0.99);
  EXPECT_EQ(write.route, RouteId::kOwn);
  EXPECT_EQ(write.stop_reason, StopReason::kNotIdempotent);
}

TEST(Preset, SendsNoWriteToAStandbyBecauseThePrimaryPushedBack) {
  Script busy = Fails();
  busy.pushback_ms = 2000;
  FleetRun run(RecommendedOptions(),
               {Between({}, Seconds(1), busy), Healthy()});
  const Client::Result& write = run.client.CallAt({}, {});
  run.Finish();
  EXPECT_TRUE(write.status.ok());
  EXPECT_EQ(write.route, RouteId::kOwn);
}

TEST(Preset, DivertsNoCallForASicknessOfLongAgo) {
  FleetRun run(RecommendedOptions().SetIdempotent(),
               {[](absl::Duration time) {
                  return time < Seconds(20) ? Fails() : Answers(Seconds(2));
                },
                Healthy(), Healthy()});
  run.client.CallAtRate({}, Seconds(10), 100, {});
  run.client.CallAtRate(Seconds(100), Seconds(101), 100, {});
  run.Finish();
  for (const Client::Result& call : run.client.results()) {
    if (call.start < Seconds(100)) continue;
    ASSERT_EQ(call.route, RouteId::kOwn) << call.start;
  }
}

TEST(Preset, TakesNoNoticeOfAStatusThatTheRuleCallsPermanent) {
  Options options = RecommendedOptions().SetIdempotent().Amend(
      "", "", [](Rule& rule) { rule.codes = {grpc::ABORTED}; });
  FleetRun run(options, {Between({}, kForever, Fails()), Healthy()});
  run.client.CallAtRate({}, Seconds(15), 100, {});
  run.Finish();
  EXPECT_EQ(run.diary->reasons[StopReason::kPermanent], 1500);
  EXPECT_TRUE(run.diary->methods.empty() && run.diary->channel.empty());
}

TEST(Preset, SteersNothingBecauseHedgesFallDue) {
  int attempts = 0;
  FleetRun run(
      RecommendedOptions().SetChannelRule(Hedged({2, Milliseconds(20), {}})),
      {[&](absl::Duration) {
        return Answers(Milliseconds(++attempts % 5 == 0 ? 50 : 5));
      }},
      Balancer::kRoundRobin);
  run.client.CallAtRate({}, Seconds(60), 100, {});
  run.Finish();
  EXPECT_EQ(run.fleet.spares_made(), 0);
}

}  // namespace
}  // namespace grpc_retry::sim
