// Configs on real channels, also beside gRPC's built-in retry.
#include "absl/strings/str_format.h"
#include "grpc_retry/testkit/scripted_server.h"
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

using testkit::ScriptedServer;

constexpr char kUnary[] = "/echo.Echo/Unary";

// Built-in retry on gRPC 1.83 hangs on a delay below 1 ms.
std::string Retrying(int attempts, const std::string& top = "",
                     const std::string& entry = "") {
  return absl::StrFormat(
      R"({%s "methodConfig": [{%s "name": [{"service": "echo.Echo"}],
          "retryPolicy": {"maxAttempts": %d, "initialBackoff": "0.005s",
            "maxBackoff": "0.01s", "backoffMultiplier": 2,
            "retryableStatusCodes": ["UNAVAILABLE", "ABORTED"]}}]})",
      top, entry, attempts);
}

grpc::ChannelArguments WithBuiltIn(const std::string& json) {
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(json);
  return arguments;
}

using Steps = std::function<void(ScriptedServer::Script)>;
// Each call's status code and number of attempts.
using Calls = std::vector<std::pair<int, int>>;
enum class Retries { kBuiltIn, kOurs };

Calls CallWith(Retries retries, const std::string& json, const Steps& steps,
               size_t count) {
  ScriptedServer server;
  steps(server.On(kUnary));
  const auto credentials = grpc::InsecureChannelCredentials();
  const ChannelPtr channel =
      retries == Retries::kOurs
          ? CreateChannel(server.address(), credentials, Parsed(json))
          : grpc::CreateCustomChannel(server.address(), credentials,
                                      WithBuiltIn(json));
  Calls calls;
  while (calls.size() < count) {
    const int before = server.attempts(kUnary);
    const int code = CallUnary(channel).code();
    calls.emplace_back(code, server.attempts(kUnary) - before);
  }
  return calls;
}

void ExpectFromBoth(const std::string& json, const Steps& steps,
                    const Calls& expected) {
  EXPECT_EQ(CallWith(Retries::kBuiltIn, json, steps, expected.size()),
            expected);
  EXPECT_EQ(CallWith(Retries::kOurs, json, steps, expected.size()), expected);
}

void AlwaysFail(ScriptedServer::Script script) {
  script.Fail(grpc::UNAVAILABLE);
}

TEST(AsBuiltIn, SucceedsAfterListedCodes) {
  ExpectFromBoth(Retrying(4),
                 [](auto script) {
                   script.Fail(grpc::UNAVAILABLE, 2)
                       .Fail(grpc::ABORTED)
                       .Answer(MakeNote("a"));
                 },
                 {{grpc::OK, 4}, {grpc::OK, 1}});
}

TEST(AsBuiltIn, StopsAtMaxAttemptsOrAnUnlistedCode) {
  ExpectFromBoth(
      Retrying(3),
      [](auto script) { script.Fail(grpc::ABORTED, 4).Fail(grpc::INTERNAL); },
      {{grpc::ABORTED, 3}, {grpc::INTERNAL, 2}});
}

TEST(AsBuiltIn, ObeysPushbackOnListedCodesOnly) {
  ExpectFromBoth(Retrying(5),
                 [](auto script) {
                   script.PushBack(grpc::UNAVAILABLE, Milliseconds(5))
                       .PushBack(grpc::UNAVAILABLE, Milliseconds(-1))
                       .PushBack(grpc::RESOURCE_EXHAUSTED, Milliseconds(5));
                 },
                 {{grpc::UNAVAILABLE, 2}, {grpc::RESOURCE_EXHAUSTED, 1}});
}

TEST(AsBuiltIn, ThrottlesAndRecovers) {
  const auto with_ratio = [](const std::string& ratio) {
    return Retrying(
        3, R"("retryThrottling": {"maxTokens": 10, "tokenRatio": )" + ratio +
               "},");
  };
  const Steps steps = [](auto script) {
    script.Fail(grpc::ABORTED, 6);
    for (int i = 0; i < 3; ++i) script.Answer(MakeNote("a"));
    script.Fail(grpc::ABORTED);
  };
  const Calls expected = {
      {grpc::ABORTED, 3}, {grpc::ABORTED, 2}, {grpc::ABORTED, 1}, {grpc::OK, 1},
      {grpc::OK, 1},      {grpc::OK, 1},      {grpc::ABORTED, 2}};
  ExpectFromBoth(with_ratio("1.0"), steps, expected);
  // Built-in retry on gRPC 1.51 does not recover under this spelling.
  EXPECT_EQ(CallWith(Retries::kOurs, with_ratio("1"), steps, 7), expected);
}

TEST(UnlikeBuiltIn, MakesMoreThanFiveAttempts) {
  EXPECT_EQ(CallWith(Retries::kBuiltIn, Retrying(9), AlwaysFail, 1)[0].second,
            5);
  EXPECT_EQ(CallWith(Retries::kOurs, Retrying(9), AlwaysFail, 1)[0].second, 9);
}

TEST(PassedOn, MessageSizesReachGrpc) {
  Server server({Answer()});
  EXPECT_EQ(CallUnary(server.Connect(Parsed(Retrying(
                          3, "", R"("max_response_message_bytes": 1,)"))))
                .code(),
            grpc::RESOURCE_EXHAUSTED);
}

TEST(PassedOn, LoadBalancingReachesGrpcButRetriesDoNot) {
  Server server({Fail()});
  const ChannelPtr channel = server.Connect(
      Parsed(Retrying(3, R"("loadBalancingConfig": [{"round_robin": {}}],)",
                      R"("waitForReady": true, "timeout": "100s",)")));
  CallUnary(channel);
  EXPECT_EQ(server.attempts(), 3);
  EXPECT_EQ(channel->GetLoadBalancingPolicyName(), "round_robin");
  EXPECT_THAT(channel->GetServiceConfigJSON(),
              AllOf(HasSubstr("waitForReady"), Not(HasSubstr("timeout"))));
}

TEST(PassedOn, AttemptsDoNotMultiplyWithAConfigLeftInTheArguments) {
  Server server({Fail()});
  CallUnary(server.Connect(Parsed(Retrying(3)), WithBuiltIn(Retrying(4))));
  EXPECT_EQ(server.attempts(), 3);
}

TEST(Merged, KeepsTheArgumentsTimeoutAcrossAReplace) {
  Server server({Stall()});
  LiveOptions live(Parsed(Retrying(3)));
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live,
                    WithBuiltIn(WithEntry(R"("timeout": "0.02s")")));
  EXPECT_EQ(CallUnary(channel).code(), grpc::DEADLINE_EXCEEDED);
  live.Replace(Parsed(Retrying(3, "", R"("timeout": "1000s",)")));
  EXPECT_EQ(CallUnary(channel).code(), grpc::DEADLINE_EXCEEDED);
}

TEST(Merged, KeepsTheFilesMessageLimitBesideTheArgumentsFields) {
  Server server({Answer()});
  const ChannelPtr channel = server.Connect(
      Parsed(WithEntry(R"("maxResponseMessageBytes": 1)")),
      WithBuiltIn(Retrying(2, R"("loadBalancingPolicy": "round_robin",)",
                           R"("waitForReady": true,)")));
  EXPECT_EQ(CallUnary(channel).code(), grpc::RESOURCE_EXHAUSTED);
  EXPECT_EQ(channel->GetLoadBalancingPolicyName(), "round_robin");
  EXPECT_THAT(channel->GetServiceConfigJSON(),
              AllOf(HasSubstr("waitForReady"), Not(HasSubstr("retryPolicy"))));
}

TEST(Merged, TakesTheArgumentsPolicyWhereTheFileHasNoEntry) {
  Server server({Fail()});
  CallUnary(server.Connect(Parsed("{}"), WithBuiltIn(Retrying(4))));
  EXPECT_EQ(server.attempts(), 4);
}

TEST(Merged, NeverLeavesGrpcThePolicyOfAConfigThatWeRefuse) {
  Server server({Fail()});
  CallUnary(server.Connect(Parsed(Retrying(3)),
                           WithBuiltIn(Retrying(4, R"("retryBudget": 1,)"))));
  EXPECT_EQ(server.attempts(), 3);
}

TEST(AdaptiveBackoff, OfOneConfigIsEachChannelsOwn) {
  const Options options = Parsed(WithPolicy(
      R"("maxAttempts": 4, "retryableStatusCodes": ["UNAVAILABLE"],
         "adaptiveBackoff": {"initial": "1ms", "max": "1s"},
         "jitter": {"spread": 0})"));
  Server server({Fail()});
  const ChannelPtr one = server.Connect(options);
  const ChannelPtr other = server.Connect(options);
  const std::vector<absl::Duration> fresh = DelaysIn(RecordOfCall(one));
  EXPECT_NE(DelaysIn(RecordOfCall(one)), fresh);
  EXPECT_EQ(DelaysIn(RecordOfCall(other)), fresh);
}

TEST(Timeout, AppliesWithNoRetryPolicy) {
  Server server({Stall()});
  EXPECT_EQ(CallUnary(server.Connect(Parsed(WithEntry(R"("timeout": "20ms")"))))
                .code(),
            grpc::DEADLINE_EXCEEDED);
}

TEST(Reload, ReplacesTheRulesUnlessTheFileIsBadAndKeepsObservers) {
  const TemporaryFolder folder;
  Server server({Fail()});
  const auto watcher = std::make_shared<Watcher>();
  LiveOptions live(Parsed(Retrying(2)).AddObserver(watcher));
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  EXPECT_FALSE(live.Reload(folder.Write("a.json", Retrying(0))).ok());
  CallUnary(channel);
  EXPECT_EQ(watcher->attempts, 2);
  EXPECT_TRUE(live.Reload(folder.Write("a.json", Retrying(7))).ok());
  CallUnary(channel);
  EXPECT_EQ(watcher->attempts, 9);
}

TEST(ScriptedServer, StallsUntilTheClientGivesUpAndKnowsOnlyItsMethods) {
  ScriptedServer server;
  const ChannelPtr channel =
      grpc::CreateChannel(server.address(), grpc::InsecureChannelCredentials());
  EXPECT_EQ(CallUnary(channel).code(), grpc::UNIMPLEMENTED);
  server.On(kUnary).Stall().Answer(MakeNote("late"));
  const int before = server.attempts(kUnary);
  grpc::ClientContext context;
  auto call = InBackground([&] { return CallUnary(channel, context); });
  Await([&] { return server.attempts(kUnary) > before; }, "the attempt");
  context.TryCancel();
  EXPECT_EQ(call.get().code(), grpc::CANCELLED);
  EXPECT_EQ(CallUnary(channel).reply, "late");
}

}  // namespace
}  // namespace grpc_retry::test
