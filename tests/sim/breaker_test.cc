// A circuit breaker that the user has set. The preset's is in outage_test.cc.
#include <tuple>

#include "tests/sim/outage_run.h"

namespace grpc_retry::sim {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

using Restart = testing::TestWithParam<std::tuple<Outage, int>>;
INSTANTIATE_TEST_SUITE_P(, Restart,
                         testing::Combine(kOutages,
                                          testing::Values(2, 50, 1000)));

TEST_P(Restart, IsRiddenOut) {
  const auto [outage, rate] = GetParam();
  for (uint64_t seed = 1; seed <= (rate == 1000 ? 1U : 10U); ++seed) {
    OutageRun run(outage, Seconds(2), Seconds(6), WithHoldingBreaker(), seed);
    run.client.CallAtRate({}, Seconds(8), rate, {});
    run.Finish();
    EXPECT_EQ(run.Measure().success_rate, 1) << seed;
    EXPECT_LT(run.FirstSuccessAfter(Seconds(6)), Seconds(1)) << seed;
    EXPECT_THAT(run.changes, ElementsAre(Health::kHolding, Health::kRecovering,
                                         Health::kHealthy));
  }
}

using Breaker = testing::TestWithParam<Outage>;
INSTANTIATE_TEST_SUITE_P(, Breaker, kOutages);

TEST_P(Breaker, ALongOutageFailsAtOnce) {
  OutageRun run(GetParam(), Seconds(1), Seconds(61));
  run.client.CallAtRate({}, Seconds(66), 250, {});
  run.Finish();
  EXPECT_LE(run.Measure(Seconds(1), Seconds(61)).sent_per_call, 0.05);
  EXPECT_LE(run.Measure(Seconds(1), Seconds(61)).slowest, Seconds(10.2));
  EXPECT_LT(run.Measure(Seconds(11.2), Seconds(61)).slowest, Milliseconds(10));
  EXPECT_EQ(run.Measure(Seconds(61.3)).success_rate, 1);
  EXPECT_THAT(run.changes, ElementsAre(Health::kHolding, Health::kFailing,
                                       Health::kHealthy));
  for (const Client::Result& call : run.client.results()) {
    if (call.status.ok()) continue;
    ASSERT_EQ(call.status.error_code(), grpc::UNAVAILABLE);
    // A call that was never sent must not get the text of one that was.
    if (call.sent > 0) continue;
    ASSERT_THAT(call.status.error_message(),
                testing::AnyOf("failed to connect",
                               testing::StartsWith("grpc-retry did not send")));
  }
}

TEST_P(Breaker, HeldCallsAreCapped) {
  OutageRun run(GetParam(), {}, Seconds(5),
                *ParseConfig(R"({"preset": "recommended",
      "methodConfig": [{"name": [{}], "idempotent": true}],
      "circuitBreaker": {"minimumAttempts": 10, "maxHeldCalls": 20}})"));
  run.client.CallAtRate({}, Seconds(4), 50, {});
  run.Finish();
  // A probe leaves its place for a while, and may come back to one later.
  EXPECT_NEAR(run.diary->reasons[StopReason::kSucceeded], 20, 2);
  EXPECT_NEAR(run.diary->reasons[StopReason::kTooManyHeld], 180, 2);
}

TEST_P(Breaker, AHeldCallKeepsItsDeadlineAndItsCancel) {
  OutageRun run(GetParam(), {}, kForever);
  run.client.CallAtRate({}, Seconds(5), 50, {});
  Client::CallSpec timed, cancelled;
  timed.timeout = cancelled.cancel_after = Seconds(1);
  const Client::Result& late = run.client.CallAt(Seconds(2), timed);
  const Client::Result& unwanted = run.client.CallAt(Seconds(2), cancelled);
  run.Finish();
  EXPECT_EQ(late.status.error_code(), grpc::UNAVAILABLE);
  EXPECT_THAT(late.latency(), testing::AllOf(testing::Ge(Seconds(0.9)),
                                             testing::Lt(Seconds(1))));
  EXPECT_EQ(unwanted.status.error_code(), grpc::CANCELLED);
  EXPECT_EQ(unwanted.latency(), Seconds(1));
}

TEST_P(Breaker, ACallerThatFailsFastIsNeverHeld) {
  OutageRun run(GetParam(), {}, Seconds(5),
                WithHoldingBreaker().SetChannelRule(MaxTries(5)));
  run.client.CallAtRate({}, Seconds(4), 50, {});
  Client::CallSpec spec;
  spec.wait_for_ready = false;
  const Client::Result& call = run.client.CallAt(Seconds(2), spec);
  run.Finish();
  EXPECT_EQ(call.status.error_code(), grpc::UNAVAILABLE);
  EXPECT_LE(call.latency(), Milliseconds(1));
}

TEST_P(Breaker, HeldCallsAreLetGoAtAPace) {
  OutageRun run(GetParam(), {}, Seconds(4));
  run.client.CallAtRate({}, Seconds(3), 300, {});
  run.Finish();
  EXPECT_EQ(run.Measure().success_rate, 1);
  // An answer takes 5 ms.
  const int at_once = GetParam() == Outage::kNoConnection ? 64 : 9;
  for (absl::Duration time = Seconds(4); time < Seconds(6);
       time += Milliseconds(5)) {
    ASSERT_LE(run.AttemptsBetween(time, time + Milliseconds(5)), at_once);
  }
  EXPECT_EQ(run.AttemptsBetween(Seconds(5), kForever), 0);
}

TEST_P(Breaker, AnOldOutageIsForgotten) {
  OutageRun run(GetParam(), {}, Seconds(20));
  run.client.CallAtRate({}, Seconds(15), 10, {});
  run.client.CallAtRate(Seconds(60), Seconds(60.001), 50'000, {});
  run.Finish();
  EXPECT_EQ(run.Measure(Seconds(60)).success_rate, 1);
}

TEST_P(Breaker, WithNoHoldItIsTheUsualBreaker) {
  OutageRun run(GetParam(), Seconds(0), Seconds(5.5),
                Options(Never()).SetCircuitBreaker(CircuitBreaker()));
  run.client.CallAtRate(Milliseconds(1), Seconds(8), 100, {});
  run.Finish();
  // With no connection, each attempt fails in the client with the real error.
  if (GetParam() != Outage::kNoConnection) {
    EXPECT_EQ(run.AttemptsBetween({}, Seconds(1)), 10);
    EXPECT_EQ(run.AttemptsBetween(Seconds(1), Seconds(5.5)), 5);
  }
  EXPECT_LE(run.Measure().slowest, Milliseconds(5));
  EXPECT_EQ(run.Measure(Seconds(6.2)).success_rate, 1);
  EXPECT_THAT(run.changes, ElementsAre(Health::kFailing, Health::kHealthy));
}

TEST_P(Breaker, ThePaceCostsASlowMethodNoDeadline) {
  const Script down =
      GetParam() == Outage::kProxyAnswers ? BadGateway() : Fails();
  FleetRun run(WithHoldingBreaker(), {[&](absl::Duration time) {
                 return time < Seconds(1.5) ? down : Answers(Milliseconds(200));
               }});
  if (GetParam() == Outage::kNoConnection)
    run.client.Disconnect({}, Seconds(1.5));
  run.client.CallAtRate({}, Seconds(1.5), 600, {"/s/m", Seconds(5)});
  run.Finish();
  EXPECT_EQ(run.Measure().success_rate, 1);
}

TEST(LoneCall, ThatWasHeldLongAgoIsHeldAgain) {
  Script long_poll = Fails();
  long_poll.latency = Seconds(29.5);
  FleetRun run(WithHoldingBreaker(), {Between({}, Seconds(30), long_poll)});
  run.client.Disconnect({}, Seconds(1));
  run.client.Disconnect(Seconds(30), Seconds(34));
  const Client::Result& call = run.client.CallAt(Milliseconds(1), {});
  run.Finish();
  EXPECT_TRUE(call.status.ok());
}

TEST(LoneCall, ProbesNoLongerThanItsPolicysTimeLimit) {
  Script slow_proxy = BadGateway();
  slow_proxy.latency = Milliseconds(300);
  FleetRun run(
      WithHoldingBreaker().SetChannelRule(MaxElapsed(MaxTries(3), Seconds(2))),
      {Between({}, kForever, slow_proxy)});
  const Client::Result& call = run.client.CallAt({}, {});
  run.Finish();
  EXPECT_EQ(call.attempts.size(), 3);
  EXPECT_LE(call.attempts.back(), Seconds(2));
}

TEST(LoneCall, RidesOutARestartBehindAProxy) {
  OutageRun run(Outage::kProxyAnswers, {}, Seconds(8));
  const Client::Result& call = run.client.CallAt({}, {});
  run.Finish();
  EXPECT_TRUE(call.status.ok());
  EXPECT_LE(call.attempts.size(), 5);
  EXPECT_LT(call.end, Seconds(10.1));
}

TEST(LoneCall, ReachesAServerNoMoreOftenThanItsPolicyAllows) {
  OutageRun run(Outage::kServerAnswers, {}, kForever);
  const Client::Result& call = run.client.CallAt({}, {});
  run.Finish();
  EXPECT_EQ(call.attempts.size(), 5);
  EXPECT_LT(call.end, Seconds(11));
}

TEST(LoneCall, ThatIsNeverRetriedIsSentOnceEvenToAProxy) {
  OutageRun run(Outage::kProxyAnswers, {}, kForever,
                WithHoldingBreaker().SetChannelRule(Never()));
  run.client.CallAtRate({}, Seconds(15), 50, {});
  run.Finish();
  for (const Client::Result& call : run.client.results())
    ASSERT_LE(call.attempts.size(), 1);
}

TEST(Circuits, ARulesOwnWaitForTheConnectionOutlastsTheHold) {
  Rule patient(DefaultPolicy());
  patient.wait_for_connection = Seconds(60);
  OutageRun run(Outage::kNoConnection, {}, Seconds(30),
                WithHoldingBreaker().SetMethodRule("s", "Patient", patient));
  run.client.CallAtRate({}, Seconds(29), 10, {});
  const Client::Result& call = run.client.CallAt(Seconds(20), {"/s/Patient"});
  run.Finish();
  EXPECT_TRUE(call.status.ok());
  EXPECT_EQ(call.attempts.size(), 1);
}

TEST(Circuits, OneMethodsOutageHoldsNoOther) {
  // The two methods take turns, and neither is retried.
  const Backend backend = [](absl::Duration time) {
    return time % Milliseconds(10) == absl::ZeroDuration() ? Answers()
                                                           : Fails();
  };
  FleetRun run(WithHoldingBreaker().SetChannelRule(Never()), {backend});
  for (absl::Duration time; time < Seconds(20); time += Milliseconds(10)) {
    run.client.CallAt(time, {"/s/Good"});
    run.client.CallAt(time + Milliseconds(3), {"/s/Bad"});
  }
  run.Finish();
  EXPECT_THAT(run.diary->methods,
              ElementsAre(Health::kHolding, Health::kFailing));
  for (size_t i = 0; i < run.client.results().size(); i += 2) {
    ASSERT_TRUE(run.client.results()[i].status.ok());
    ASSERT_EQ(run.client.results()[i].latency(), Answers().latency);
  }
}

TEST(Circuits, AProbeThatHangsBlocksNothing) {
  const Backend backend = [](absl::Duration time) {
    return time < Seconds(1)   ? Fails()
           : time < Seconds(3) ? Stalls()
                               : Answers();
  };
  FleetRun run(WithHoldingBreaker(), {backend});
  Client::CallSpec spec;
  spec.timeout = Seconds(100);
  run.client.CallAtRate({}, Seconds(5), 50, spec);
  run.Finish();
  EXPECT_LT(run.FirstSuccessAfter(Seconds(3)), Seconds(0.3));
}

TEST(Circuits, RandomFailuresHoldNothing) {
  Random random(7);
  FleetRun run(WithHoldingBreaker(), {[&](absl::Duration) {
                 return random.Below(100) < 15 ? Fails() : Answers();
               }});
  run.client.CallAtRate({}, Seconds(20), 1000, {});
  run.Finish();
  EXPECT_GE(run.Measure().success_rate, 0.999);
  EXPECT_THAT(run.diary->methods, IsEmpty());
  // By chance the spare channel may look better for a while.
  EXPECT_THAT(run.diary->channel, testing::Each(testing::AnyOf(
                                      Health::kSuspect, Health::kHealthy)));
}

}  // namespace
}  // namespace grpc_retry::sim
