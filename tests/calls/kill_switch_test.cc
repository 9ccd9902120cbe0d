#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

ChannelPtr ConnectLive(const Server& server, const LiveOptions& live) {
  return CreateChannel(server.address(), grpc::InsecureChannelCredentials(),
                       live);
}

FOR_EACH_STYLE(KillSwitch, Cases::kTcp);

TEST_P(KillSwitch, EndsACallInBackoffWithItsLastStatus) {
  Server server({[](Exchange&) {
    return grpc::Status(grpc::UNAVAILABLE, "down", "details");
  }});
  const NotedDelay delay;
  LiveOptions live(delay.policy());
  auto call = Start(ConnectLive(server, live));
  delay.AwaitStart();
  live.SetRetriesEnabled(false);
  const grpc::Status status = call.get().status;
  EXPECT_EQ(status.error_message(), "down");
  EXPECT_EQ(status.error_details(), "details");
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(KillSwitch, StopsTheRetryOfAnAttemptInFlight) {
  LiveOptions live(MaxTries(5));
  Server server({[&](Exchange&) {
    live.SetRetriesEnabled(false);
    return grpc::Status(grpc::UNAVAILABLE, "down");
  }});
  const CallScope scope(context_);
  EXPECT_EQ(Call(ConnectLive(server, live)).code(), grpc::UNAVAILABLE);
  EXPECT_EQ(ReasonIn(scope), StopReason::kRetriesDisabled);
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(KillSwitch, StopsHedgesAndKeepsTheTimeout) {
  Server server({Stall()});
  Rule rule = Hedged({3, absl::ZeroDuration(), {}});
  rule.timeout = Milliseconds(50);
  LiveOptions live(rule);
  live.SetRetriesEnabled(false);
  const CallScope scope(context_);
  EXPECT_EQ(Call(ConnectLive(server, live)).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(scope.record().summary.value().attempts, 1);
}

TEST(KillSwitchState, OutlastsAReplaceUntilItIsTurnedOn) {
  Server server({Fail()});
  LiveOptions live(MaxTries(2));
  const ChannelPtr channel = ConnectLive(server, live);
  live.SetRetriesEnabled(false);
  live.Replace(MaxTries(3));
  CallUnary(channel);
  EXPECT_EQ(server.attempts(), 1);
  live.SetRetriesEnabled(true);
  CallUnary(channel);
  EXPECT_EQ(server.attempts(), 1 + 3);
}

}  // namespace
}  // namespace grpc_retry::test
