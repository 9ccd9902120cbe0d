// What the preset does about a channel that is not connected.
#include "tests/sim/fleet_run.h"

namespace grpc_retry::sim {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Its channel serves one call, and loses its connection after a second.
struct LostRun : FleetRun {
  explicit LostRun(absl::Duration until,
                   const Options& options = RecommendedOptions())
      : FleetRun(options, {Healthy()}) {
    client.CallAt({}, {});
    client.Disconnect(Seconds(1), until);
  }
};

TEST(NeverConnected, FailsAfterTwoSecondsWithTheRealError) {
  FleetRun run(RecommendedOptions(), {Healthy()});
  run.client.Disconnect({}, kForever);
  const Client::Result& first = run.client.CallAt({}, {});
  const Client::Result& later = run.client.CallAt(Seconds(3), {});
  run.Finish();
  EXPECT_EQ(first.latency(), Seconds(2));
  EXPECT_EQ(later.latency(), absl::ZeroDuration());
  for (const Client::Result& call : run.client.results()) {
    EXPECT_EQ(call.status.error_message(), "failed to connect");
    EXPECT_FALSE(call.may_have_run);
  }
}

TEST(NeverConnected, WaitsForAsLongAsAnAmendmentSays) {
  FleetRun run(
      RecommendedOptions().Amend(
          "", "", [](Rule& rule) { rule.wait_for_connection = Seconds(30); }),
      {Healthy()});
  run.client.Disconnect({}, Seconds(25));
  const Client::Result& call = run.client.CallAt({}, {});
  run.Finish();
  EXPECT_TRUE(call.status.ok());
  EXPECT_EQ(call.attempts.size(), 1);
}

TEST(SlowConnection, IsNoOutageAndSpendsNoTimeoutOrHedge) {
  Rule rule = Hedged({3, Milliseconds(100), {}});
  rule.attempt_timeout = Milliseconds(200);
  FleetRun run(RecommendedOptions().SetChannelRule(rule), {Healthy()});
  run.client.ConnectSlowly({}, Seconds(3), Seconds(4));
  run.client.CallAtRate({}, Seconds(2), 100, {});
  run.Finish();
  for (const Client::Result& call : run.client.results()) {
    ASSERT_TRUE(call.status.ok());
    ASSERT_EQ(call.end, Seconds(3) + Answers().latency);
    ASSERT_EQ(call.attempts.size(), 1);
  }
  EXPECT_THAT(run.diary->channel, IsEmpty());
}

TEST(SlowConnection, PacesNoCallThatWaitsForIt) {
  Rule patient(DefaultPolicy());
  patient.wait_for_connection = Seconds(30);
  for (const Options& options :
       {Options(patient), RecommendedOptions().SetChannelRule(patient)}) {
    FleetRun run(options,
                 {[](absl::Duration) { return Answers(Seconds(2.5)); }});
    run.client.ConnectSlowly({}, Seconds(1.2), Seconds(3));
    run.client.CallAtRate({}, Seconds(1), 200,
                          {"/s/m", Seconds(5), kForever, true});
    run.Finish();
    EXPECT_EQ(run.AttemptsBetween(Seconds(1.2), Seconds(1.201)), 200);
  }
}

TEST(SlowConnection, ToADeadHostIsPassedAfterASecond) {
  FleetRun run(RecommendedOptions(), {Healthy(), Healthy()});
  run.client.ConnectSlowly({}, Seconds(20), Seconds(1.1));
  run.client.CallAtRate({}, Seconds(25), 10, {});
  run.Finish();
  EXPECT_EQ(run.Measure().success_rate, 1);
  EXPECT_EQ(run.Measure().attempts_per_call, 1);
  EXPECT_LT(run.Measure().slowest, Seconds(1.2));
  EXPECT_EQ(run.Measure(Seconds(1.2)).slowest, Answers().latency);
  EXPECT_EQ(run.client.results().back().route, internal::RouteId::kOwn);
}

TEST(LostConnection, HoldsNoCallASecondTimeAfterAPause) {
  LostRun run(kForever);
  const Client::Result& first = run.client.CallAt(Seconds(2), {});
  const Client::Result& second = run.client.CallAt(Seconds(23), {});
  run.Finish();
  EXPECT_EQ(first.latency(), Seconds(10));
  EXPECT_EQ(second.latency(), absl::ZeroDuration());
}

TEST(LostConnection, LetsAFewCallsGoAllAtOnce) {
  LostRun run(Seconds(5));
  run.client.CallAtRate(Seconds(2), Seconds(3), 50, {});
  run.Finish();
  EXPECT_EQ(run.Measure().success_rate, 1);
  EXPECT_EQ(run.AttemptsBetween(Seconds(5), Seconds(5.001)), 50);
}

TEST(LostConnection, HoldsOnlySoManyBytesButAlwaysOneCall) {
  for (const auto& [bytes, fit] : {std::pair(300, 3), {2000, 1}}) {
    LostRun run(Seconds(5), *ParseConfig(R"({"preset": "recommended",
        "circuitBreaker": {"maxHeldBytes": 1000}})"));
    Client::CallSpec spec;
    spec.bytes = bytes;
    run.client.CallAtRate(Seconds(2), Seconds(3), 10, spec);
    run.Finish();
    EXPECT_EQ(run.diary->reasons[StopReason::kSucceeded], 1 + fit);
    EXPECT_EQ(run.diary->reasons[StopReason::kTooManyHeld], 10 - fit);
  }
}

TEST(LostConnection, ShowsInTheHealthEvenIfEveryCallFailsFast) {
  LostRun run(kForever);
  Client::CallSpec spec;
  spec.wait_for_ready = false;
  run.client.CallAtRate(Seconds(2), Seconds(15), 1, spec);
  run.Finish();
  EXPECT_THAT(run.diary->channel,
              ElementsAre(Health::kHolding, Health::kFailing));
}

TEST(Troubles, AgeOutOfASnapshotOnceCallsStop) {
  FleetRun run(RecommendedOptions().SetIdempotent(),
               {Between({}, kForever, BadGateway())});
  run.client.CallAtRate({}, Seconds(15), 10, {});
  run.client.Disconnect(Seconds(14), kForever);
  std::vector<size_t> troubles;
  for (const int second : {16, 100}) {
    run.world.Schedule(Instant(Seconds(second)), [&] {
      troubles.push_back(run.client.Troubles().size());
    });
  }
  run.Finish();
  EXPECT_THAT(troubles, ElementsAre(2, 0));
}

}  // namespace
}  // namespace grpc_retry::sim
