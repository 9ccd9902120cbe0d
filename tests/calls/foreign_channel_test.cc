// Channels that have other people's interceptors, or that other people made.
#include "interceptor/src/bridge/grpc_internals.h"
#include "interceptor/src/config/channel_arguments.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

grpc::ChannelArguments WithBuiltInRetry() {
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(R"({"methodConfig": [{
      "name": [{"service": "echo.Echo", "method": "Unary"}],
      "retryPolicy": {"maxAttempts": 2, "initialBackoff": "0.005s",
          "maxBackoff": "0.005s", "backoffMultiplier": 1,
          "retryableStatusCodes": ["UNAVAILABLE"]}}]})");
  return arguments;
}

int AttemptsOfACall(const Server& server, const ChannelPtr& channel) {
  const int before = server.attempts();
  CallUnary(channel);
  return server.attempts() - before;
}

TEST(OwnInterceptors, SeeACallOnceOnAChannelThatKeepsTheConfigsBalancer) {
  Server server({Fail(), Answer()});
  std::atomic<int> seen{0};
  const ChannelPtr channel = CreateChannel(
      server.address(), grpc::InsecureChannelCredentials(),
      ParseConfig(R"({"preset": "recommended",
              "methodConfig": [{"name": [{}], "idempotent": true}],
                      "loadBalancingConfig": [{"round_robin": {}}]})")
          .value(),
      {},
      InOrder(Spy([&](Ops& ops) {
                seen +=
                    ops.QueryInterceptionHookPoint(Hook::PRE_SEND_MESSAGE) &&
                    ops.GetSendMessage() != nullptr;
              }),
              nullptr));
  EXPECT_EQ(CallUnary(channel).reply, "hi");
  EXPECT_EQ(server.attempts(), 2);
  EXPECT_EQ(seen, 1);
  EXPECT_EQ(channel->GetLoadBalancingPolicyName(), "round_robin");
}

FOR_EACH_STYLE(Attached, Cases::kRetried);

TEST_P(Attached, ChannelRetries) {
  Server server({Fail(), Fail(), Answer()});
  const ChannelPtr channel = ConnectBare(server);
  ASSERT_EQ(Attach(*channel, MaxTries(3)), absl::OkStatus());
  EXPECT_EQ(Call(channel).reply, "hi");
  EXPECT_EQ(server.attempts(), 3);
}

TEST(Attach, NeverAddsASecondLayer) {
  Server server({Fail()});
  const ChannelPtr ours = server.Connect(MaxTries(2));
  EXPECT_TRUE(absl::IsAlreadyExists(Attach(*ours, MaxTries(5))));
  EXPECT_EQ(AttemptsOfACall(server, ours), 2);

  const ChannelPtr bare = server.ConnectBare();
  EXPECT_TRUE(Attach(*bare, MaxTries(3)).ok());
  EXPECT_TRUE(absl::IsAlreadyExists(Attach(*bare, MaxTries(5))));
  EXPECT_EQ(AttemptsOfACall(server, bare), 3);

  const ChannelPtr wrapped = server.ConnectThrough(
      Route::kTcp, InOrder(Wrapping(NewInterceptorFactory(MaxTries(2)))));
  EXPECT_TRUE(Attach(*wrapped, MaxTries(5)).ok());
  EXPECT_EQ(AttemptsOfACall(server, wrapped), 2);
}

TEST(Attach, LeavesToGrpcOnlyTheMethodsThatItRetries) {
  Server server({Fail()});
  const ChannelPtr channel =
      server.ConnectThrough(Route::kTcp, {}, WithBuiltInRetry());
  ASSERT_TRUE(Attach(*channel, MaxTries(5)).ok());
  EXPECT_EQ(RecordOfCall(channel).summary.value().stop_reason,
            StopReason::kRetriedByGrpc);
  EXPECT_EQ(server.attempts(), 2);
  grpc::ClientContext context;
  RunStream(Kind::kDownload, Api::kBlocking, channel, context, {"a"});
  EXPECT_EQ(server.attempts(), 2 + 5);
}

TEST(OneLayer, CreateChannelLeavesToGrpcWhatItsArgumentsRetry) {
  Server server({Fail()});
  EXPECT_EQ(
      AttemptsOfACall(server, server.Connect(MaxTries(5), WithBuiltInRetry())),
      2);
  grpc::ChannelArguments turned_off = WithBuiltInRetry();
  turned_off.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  EXPECT_EQ(AttemptsOfACall(server, server.Connect(MaxTries(5), turned_off)),
            5);
}

TEST(OneLayer, UnderXdsGrpcsRetriesAreOffUnlessTheArgumentsChoose) {
  grpc::ChannelArguments xds, dns, chosen;
  chosen.SetInt(GRPC_ARG_ENABLE_RETRIES, 1);
  EXPECT_FALSE(internal::LeaveRetriesToOneLayer("xds:///store", xds));
  EXPECT_EQ(xds.c_channel_args().num_args, chosen.c_channel_args().num_args);
  EXPECT_TRUE(internal::LeaveRetriesToOneLayer("dns:///store", dns));
  EXPECT_TRUE(internal::LeaveRetriesToOneLayer("xds:///store", chosen));
}

// Undoes InstallGlobally. It must outlive the test's calls and their contexts.
class GlobalScope {
 public:
  ~GlobalScope() {
    const std::unique_ptr<const Factory> factory(internal::GlobalFactory());
    grpc::experimental::TestOnlyResetGlobalClientInterceptorFactory();
  }
};

TEST(InstallGlobally, RetriesEveryStyleOnChannelsMadeBeforeAndAfter) {
  const GlobalScope global;
  Server server({Fail()});
  const ChannelPtr before = server.ConnectBare();
  ASSERT_EQ(InstallGlobally(MaxTries(3)), absl::OkStatus());
  int calls = 0;
  for (const ChannelPtr& channel : {before, server.ConnectBare()}) {
    for (const Style style : kStyles) {
      grpc::ClientContext context;
      EXPECT_EQ(CallUnary(style, channel, context).code(), grpc::UNAVAILABLE);
      EXPECT_EQ(server.attempts(), 3 * ++calls) << style;
    }
    for (const Api api : kApis) {
      grpc::ClientContext context;
      RunStream(Kind::kChat, api, channel, context, {"a"});
      EXPECT_EQ(server.attempts(), 3 * ++calls);
    }
  }
  EXPECT_EQ(
      AttemptsOfACall(server, server.ConnectThrough(Route::kInProcess, {})), 3);
}

TEST(InstallGlobally, UnderThePresetRepeatsNobodysWrites) {
  const GlobalScope global;
  Server server({Fail()});
  ASSERT_TRUE(InstallGlobally(RecommendedOptions()).ok());
  EXPECT_EQ(AttemptsOfACall(server, server.ConnectBare()), 1);
}

TEST(InstallGlobally, YieldsToAChannelsOwnOptionsEvenIfTheyHaveNoRule) {
  const GlobalScope global;
  Server server({Fail()});
  ASSERT_TRUE(InstallGlobally(MaxTries(5)).ok());
  EXPECT_EQ(AttemptsOfACall(server, server.Connect(MaxTries(2))), 2);
  EXPECT_EQ(AttemptsOfACall(server, server.Connect(Options())), 1);
  const auto wrapping = [&](const Options& options) {
    return server.ConnectThrough(
        Route::kTcp, InOrder(Wrapping(NewInterceptorFactory(options))));
  };
  EXPECT_EQ(AttemptsOfACall(server, wrapping(MaxTries(2))), 2);
  EXPECT_EQ(AttemptsOfACall(server, wrapping(Options())), 1);
  EXPECT_EQ(AttemptsOfACall(server, server.ConnectThrough(Route::kTcp, {},
                                                          WithBuiltInRetry())),
            2);
}

TEST(InstallGlobally, LeavesACallWithNoRuleAlone) {
  const GlobalScope global;
  Server server({Fail(), Answer()});
  ASSERT_TRUE(
      InstallGlobally(Options().SetServiceRule("a.B", MaxTries(5))).ok());
  EXPECT_EQ(CallUnary(server.ConnectBare()).code(), grpc::UNAVAILABLE);
  EXPECT_EQ(
      CallUnary(server.ConnectThrough(Route::kTcp, InOrder(Locking()))).reply,
      "hi");
}

TEST(InstallGlobally, GivesEachChannelItsOwnBudgetAndKeepsNoneAlive) {
  const GlobalScope global;
  Server server({Fail()});
  ASSERT_TRUE(
      InstallGlobally(Options(MaxTries(9)).SetBudget(Budget::Tokens(6, 0.1)))
          .ok());
  // Some of these have the address of an earlier one.
  for (int i = 0; i < 20; ++i) {
    ChannelPtr channel = server.ConnectBare();
    EXPECT_EQ(AttemptsOfACall(server, channel), 3);
    EXPECT_EQ(AttemptsOfACall(server, channel), 1);
    const std::weak_ptr<grpc::Channel> weak = std::exchange(channel, nullptr);
    Await([&] { return weak.expired(); }, "the channel's end");
  }
}

TEST(InstallGlobally, SaysWhoHasTheOnePlace) {
  for (const bool ours : {true, false}) {
    const GlobalScope global;
    grpc::experimental::RegisterGlobalClientInterceptorFactory(
        (ours ? NewInterceptorFactory(MaxTries(2)) : Locking()).release());
    EXPECT_THAT(InstallGlobally(MaxTries(5)).ToString(),
                HasSubstr(ours ? "installed globally already" : "has another"));
    Server server({Fail()});
    EXPECT_EQ(AttemptsOfACall(server, server.ConnectBare()), ours ? 2 : 1);
  }
}

}  // namespace
}  // namespace grpc_retry::test
