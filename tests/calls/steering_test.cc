// Steering, on real backends. Its rates are tested in the simulator.
#include <set>

#include "absl/strings/str_cat.h"
#include "interceptor/src/config/channel_arguments.h"
#include "tests/calls/common.h"
#include "tests/support/silent_port.h"
#include "tests/support/tls.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(Steering, Cases::kTcp);
FOR_EACH_STREAM(SteeredStream, Cases::kTcp, Kind::kDownload, Kind::kUpload,
                Kind::kChat);

Options Steered(const Rule& rule = MaxTries(5)) {
  return Options(rule).SetSteering(true);
}

size_t ConnectionsTo(const Server& server) {
  std::set<std::string> peers;
  for (const Visit& visit : server.visits()) peers.insert(visit.peer);
  return peers.size();
}

// Treats the first connection that it sees as `sick` does, and answers others.
Handler OnFirstConnection(const Handler& sick) {
  struct First {
    std::once_flag seen;
    std::string peer;
  };
  return [sick, first = std::make_shared<First>()](Exchange& exchange) {
    const std::string peer = exchange.context().peer();
    std::call_once(first->seen, [&] { first->peer = peer; });
    return peer == first->peer ? sick(exchange) : Answer()(exchange);
  };
}

TEST_P(Steering, ARetryLeavesAConnectionThatKeepsFailing) {
  Server server({OnFirstConnection(Fail())});
  EXPECT_EQ(Call(server.Connect(Steered())).reply, "hi");
  EXPECT_EQ(server.attempts(), 4);  // It has kept two tries for the spare.
}

TEST_P(Steering, ARetryLeavesASilentConnection) {
  Server server({OnFirstConnection(Stall())});
  Rule rule(MaxTries(100));
  rule.attempt_timeout = Milliseconds(300);
  EXPECT_EQ(Call(server.Connect(Steered(rule))).reply, "hi");
}

TEST_P(SteeredStream, IsReplayedOnTheSpare) {
  Server server({OnFirstConnection(Fail())});
  EXPECT_THAT(Call(server.Connect(Steered()), {"a", "b"}).replies,
              ElementsAre(kind() == Kind::kDownload ? "a" : "a,b"));
}

TEST_P(Steering, TheSpareHasTheUsersCredentialsAuthorityAndLimits) {
  Server server({OnFirstConnection(Fail())}, ServerTls());
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride("echo.test");
  arguments.SetServiceConfigJSON(
      R"({"methodConfig": [{"name": [{}], "maxResponseMessageBytes": 1}]})");
  context_.set_credentials(grpc::AccessTokenCredentials("secret"));
  EXPECT_EQ(
      Call(CreateChannel(server.address(), ClientTls(), Steered(), arguments))
          .code(),
      grpc::RESOURCE_EXHAUSTED);
  EXPECT_EQ(ConnectionsTo(server), 2);
  for (const Visit& visit : server.visits()) {
    EXPECT_EQ(visit.authority, "echo.test");
    EXPECT_THAT(visit.Header("authorization"), ElementsAre("Bearer secret"));
  }
}

TEST(Spare, IsNotOpenedForOneFailureOrForApplicationErrors) {
  Server server({Fail(), Answer(), Fail(grpc::NOT_FOUND)});
  const ChannelPtr channel =
      server.Connect(RecommendedOptions().SetIdempotent());
  for (int i = 0; i < 100; ++i) CallUnary(channel);
  EXPECT_EQ(server.attempts(), 101);
  EXPECT_EQ(ConnectionsTo(server), 1);
}

TEST(Spare, TakesFirstAttemptsUntilTheBackendHeals) {
  std::atomic<bool> sick{true};
  Server server({OnFirstConnection([&](Exchange& exchange) {
    return (sick ? Fail() : Answer())(exchange);
  })});
  const auto watcher = std::make_shared<Watcher>();
  const ChannelPtr channel = server.Connect(Steered().AddObserver(watcher));
  const auto call_until = [&](const char* change) {
    Await(
        [&] {
          EXPECT_EQ(CallUnary(channel).reply, "hi");
          return watcher->HasHeard(change);
        },
        change);
  };
  call_until("the channel is suspect, after UNAVAILABLE");
  sick = false;
  call_until("the channel is healthy");
  CallUnary(channel);
  EXPECT_EQ(server.visits().back().peer, server.visits().front().peer);
  EXPECT_EQ(ConnectionsTo(server), 2);
}

TEST(Spare, EjectsTheSickBackend) {
  Server sick({Fail()});
  Server well({Answer()});
  grpc::ChannelArguments arguments;
  arguments.SetLoadBalancingPolicyName("round_robin");
  const ChannelPtr channel = CreateChannel(
      absl::StrCat("ipv4:", sick.address(), ",", well.address()),
      grpc::InsecureChannelCredentials(), Steered(Never()), arguments);
  int in_a_row = 0;
  Await(
      [&] {
        in_a_row = CallUnary(channel).status.ok() ? in_a_row + 1 : 0;
        return in_a_row == 50;
      },
      "successes alone");
  EXPECT_EQ(ConnectionsTo(sick), 2);
}

TEST(Spare, PassesAFirstAddressThatNeverAnswers) {
  const SilentPort silent;
  Server well({Answer()});
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 3'600'000);
  EXPECT_EQ(
      CallUnary(CreateChannel(absl::StrCat("ipv4:", silent.address(), ",",
                                           well.address()),
                              grpc::InsecureChannelCredentials(),
                              RecommendedOptions().SetIdempotent(), arguments))
          .reply,
      "hi");
}

TEST(Spare, IsNotMadeForAChannelThatSomeoneElseMade) {
  Server server({Fail(), Fail(), Fail(), Answer()});
  EXPECT_EQ(
      CallUnary(server.ConnectOver(Route::kBeforeLockingInterceptor, Steered()))
          .reply,
      "hi");
  EXPECT_EQ(ConnectionsTo(server), 1);
}

TEST(Spare, KeepsAnyOtherBalancerAndLeavesXdsAlone) {
  const auto has_own_config = [](const char* balancer) {
    const grpc::ChannelArguments spare =
        internal::SpareArguments({}, balancer, "{}").value();
    const grpc_channel_args view = spare.c_channel_args();
    return std::any_of(
        view.args, view.args + view.num_args, [](const grpc_arg& argument) {
          return argument.key == std::string(GRPC_ARG_SERVICE_CONFIG);
        });
  };
  EXPECT_TRUE(has_own_config("round_robin"));
  EXPECT_FALSE(has_own_config("weighted_round_robin"));
  EXPECT_FALSE(
      internal::SpareArguments({}, "xds_cluster_manager_experimental", "{}"));
}

}  // namespace
}  // namespace grpc_retry::test
