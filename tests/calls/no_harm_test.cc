// Calls that a bare channel serves are served under the preset too, whatever is
// happening to other calls. The simulator has the same law on random days.
#include "absl/strings/str_cat.h"
#include "tests/calls/common.h"
#include "tests/support/silent_port.h"
#include "tests/support/tls.h"

namespace grpc_retry::test {
namespace {

Options Preset() { return RecommendedOptions().SetIdempotent(); }

// A request's text says what it is to meet.
grpc::Status ByRequest(Exchange& exchange) {
  const std::string text = exchange.ReadAll().at(0);
  if (text == "poll") return exchange.AwaitCancel();
  if (text == "dead shard") return {grpc::UNAVAILABLE, "the shard is down"};
  if (text == "proxy") return {grpc::UNAVAILABLE, "no healthy upstream"};
  exchange.Write(text);
  return grpc::Status::OK;
}

class NoToken final : public grpc::MetadataCredentialsPlugin {
  grpc::Status GetMetadata(
      grpc::string_ref /*url*/, grpc::string_ref /*method*/,
      const grpc::AuthContext& /*peer*/,
      std::multimap<std::string, std::string>* /*metadata*/) override {
    return {grpc::UNAVAILABLE, "this tenant has no token"};
  }
};

void ExpectServedAtOnce(const ChannelPtr& channel) {
  grpc::ClientContext context;
  const CallScope scope(context);
  EXPECT_EQ(CallUnary(channel, context).reply, "hi");
  EXPECT_EQ(scope.record().attempts.size(), 1);
}

using OtherCallsTrouble = testing::TestWithParam<const char*>;
INSTANTIATE_TEST_SUITE_P(, OtherCallsTrouble,
                         testing::Values("poll", "dead shard", "proxy",
                                         "token"));

TEST_P(OtherCallsTrouble, CostsAHealthyCallNeitherItsTurnNorItsConnection) {
  const std::string trouble = GetParam();
  Server server({ByRequest}, ServerTls());
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride("echo.test");
  const ChannelPtr channel =
      CreateChannel(server.address(), ClientTls(), Preset(), arguments);
  ExpectServedAtOnce(channel);
  for (int i = 0; i < 15; ++i) {
    grpc::ClientContext context;
    SetTimeout(context, Milliseconds(30));
    if (trouble == "token") {
      context.set_credentials(
          grpc::MetadataCredentialsFromPlugin(std::make_unique<NoToken>()));
    }
    ASSERT_FALSE(
        CallUnary(Style::kBlocking, channel, context, trouble).status.ok());
  }
  ExpectServedAtOnce(channel);
  for (const Visit& visit : server.visits()) {
    if (visit.messages != Texts{"hi"}) continue;
    EXPECT_EQ(visit.peer, server.visits().front().peer);
  }
}

TEST(Standby, GetsNoCallWhileThePrimaryAnswersSome) {
  Server primary({Fail(), Fail(), Answer()});
  Server standby({Answer()});
  const ChannelPtr channel = CreateChannel(
      absl::StrCat("ipv4:", primary.address(), ",", standby.address()),
      grpc::InsecureChannelCredentials(), Preset().SetChannelRule(MaxTries(5)));
  for (int i = 0; i < 20; ++i) EXPECT_EQ(CallUnary(channel).reply, "hi");
  EXPECT_EQ(standby.attempts(), 0);
}

TEST(Follower, IsAskedEveryTimeIfTheRuleRejectsItsAnswer) {
  Server follower({Fail()});
  const ChannelPtr channel =
      follower.Connect(Preset().Amend("", "", [](Rule& rule) {
        rule.retry_if = [](const grpc::Status&, const Trailers&) {
          return false;
        };
      }));
  for (int call = 1; call <= 50; ++call) {
    grpc::ClientContext context;
    CallUnary(channel, context);
    ASSERT_THAT(ValuesOf(context.GetServerTrailingMetadata(), "from"),
                ElementsAre(absl::StrCat(call)));
  }
}

TEST(SlowHandshake, IsNoOutageAndTheCallEndsAsOnABareChannel) {
  const SilentPort port;
  const auto watcher = std::make_shared<Watcher>();
  const auto credentials = grpc::InsecureChannelCredentials();
  for (const ChannelPtr& channel :
       {grpc::CreateChannel(port.address(), credentials),
        CreateChannel(port.address(), credentials,
                      Preset().AddObserver(watcher))}) {
    grpc::ClientContext context;
    SetTimeout(context, Milliseconds(1300));
    EXPECT_EQ(CallUnary(channel, context).code(), grpc::DEADLINE_EXCEEDED);
  }
  EXPECT_THAT(watcher->changes(), IsEmpty());
}

TEST(AttemptTimeout, RunsOnANewChannelWhileItsCredentialsStall) {
  class Stalled final : public grpc::MetadataCredentialsPlugin {
   public:
    explicit Stalled(std::shared_future<void> until)
        : until_(std::move(until)) {}

   private:
    grpc::Status GetMetadata(
        grpc::string_ref /*url*/, grpc::string_ref /*method*/,
        const grpc::AuthContext& /*peer*/,
        std::multimap<std::string, std::string>* /*metadata*/) override {
      until_.wait();
      return grpc::Status::OK;
    }
    const std::shared_future<void> until_;
  };
  Server server({Answer()}, ServerTls());
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride("echo.test");
  Rule rule(Never());
  rule.attempt_timeout = Milliseconds(20);
  std::promise<void> token;
  grpc::ClientContext context;
  context.set_credentials(grpc::MetadataCredentialsFromPlugin(
      std::make_unique<Stalled>(token.get_future())));
  EXPECT_EQ(CallUnary(CreateChannel(server.address(), ClientTls(),
                                    Preset().SetChannelRule(rule), arguments),
                      context)
                .code(),
            grpc::DEADLINE_EXCEEDED);
  token.set_value();
}

TEST(WrongCredentials, FailWithTheRealErrorWhichTheLogHasToo) {
  Server plaintext({Answer()});
  const auto watcher = std::make_shared<Watcher>();
  // Were it held as for a restart, it would never end.
  const ChannelPtr channel = CreateChannel(
      plaintext.address(), ClientTls(),
      ParseConfig(
          R"({"preset": "recommended", "circuitBreaker": {"holdFor": "1h"}})")
          ->AddObserver(watcher));
  grpc::ClientContext context;
  EXPECT_THAT(CallUnary(channel, context).status.error_message(),
              HasSubstr("failed to connect"));
  EXPECT_FALSE(SummaryOf(context).value().may_have_run);
  EXPECT_THAT(watcher->changes(),
              testing::Contains(HasSubstr(
                  R"(is holding, after UNAVAILABLE "failed to connect)")));
}

TEST(HeldCall, IsLetGoByTheKillSwitch) {
  Server server({Answer()});
  server.Stop();
  CircuitBreaker breaker;
  breaker.hold_for = Hours(1);
  LiveOptions live(Preset().SetCircuitBreaker(breaker));
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  auto call = InBackground([&] { return CallUnary(channel); });
  Await([&] { return SnapshotOf(*channel)->calls_held == 1; }, "the hold");
  live.SetRetriesEnabled(false);
  EXPECT_THAT(call.get().status.error_message(),
              HasSubstr("failed to connect"));
}

TEST(Health, OfAClosedPortIsDownThoughEveryCallFailsFast) {
  Server server({Answer()});
  server.Stop();
  const ChannelPtr channel = server.Connect(RecommendedOptions());
  grpc::ClientContext context;
  context.set_wait_for_ready(false);
  EXPECT_EQ(CallUnary(channel, context).code(), grpc::UNAVAILABLE);
  EXPECT_THAT(SnapshotOf(*channel).value().health,
              testing::AnyOf(Health::kHolding, Health::kFailing));
}

TEST(Health, ShowsNoOutageOnceAReloadHasRemovedTheBreaker) {
  Server server({Fail()});
  LiveOptions live(Options(Never()).SetCircuitBreaker(
      CircuitBreaker{0.5, 1, Hours(1), Hours(1)}));
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  CallUnary(channel);
  EXPECT_EQ(SnapshotOf(*channel).value().unhealthy_methods.size(), 1);
  live.Replace(Options().SetSteering(true));
  EXPECT_THAT(SnapshotOf(*channel).value().unhealthy_methods, IsEmpty());
}

}  // namespace
}  // namespace grpc_retry::test
