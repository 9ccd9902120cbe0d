// What attempts take from the caller's context, and what they leave in it.
#include <thread>

#include "tests/calls/common.h"
#include "tests/support/tls.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(Context, Cases::kRetried);
FOR_EACH_STYLE(TcpContext, Cases::kTcp);

ChannelPtr ConnectTls(const Server& server, const Options& options) {
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride("echo.test");
  return CreateChannel(server.address(), ClientTls(), options, arguments);
}

// Rules that take each path through the interceptor.
std::vector<Rule> EachPath() {
  std::vector<Rule> rules(3, Rule(MaxTries(3)));
  rules[1].timeout = Hours(1);
  rules[2].attempt_timeout = Hours(1);
  return rules;
}

TEST_P(Context, EveryAttemptCarriesTheCallersSettingsOnce) {
  for (const Rule& rule : EachPath()) {
    Server server({Fail(), Fail(), Answer()});
    grpc::ClientContext context;
    context.AddMetadata("user", "a");
    context.AddMetadata("user", "b");
    context.AddMetadata("raw-bin", std::string("\0\n", 2));
    context.set_authority("other.test");
    SetTimeout(context, Minutes(30));
    EXPECT_EQ(CallUnary(style(), Connect(server, rule), context).reply, "hi");
    const std::vector<Visit> visits = server.visits();
    for (const Visit& visit : visits) {
      EXPECT_THAT(visit.Header("user"), ElementsAre("a", "b"));
      EXPECT_THAT(visit.Header("raw-bin"), ElementsAre(std::string("\0\n", 2)));
      EXPECT_EQ(visit.authority, "other.test");
      EXPECT_NEAR(absl::ToDoubleMinutes(visit.deadline - absl::Now()), 30, 3);
    }
    EXPECT_THAT(visits.at(1).Header("x-retry-attempt"), ElementsAre("1"));
    EXPECT_THAT(visits.at(2).Header("x-retry-attempt"), ElementsAre("2"));
  }
}

TEST_P(TcpContext, EveryAttemptIsCompressedAsAsked) {
  for (const Rule& rule : EachPath()) {
    // Only a compressed request is refused by a server that has gzip off.
    grpc::ServerBuilder builder;
    echo::Echo::Service unimplemented;
    const ReservedPort port;
    const auto server =
        builder
            .AddListeningPort(port.address(), grpc::InsecureServerCredentials())
            .RegisterService(&unimplemented)
            .SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false)
            .BuildAndStart();
    Rule any_code = rule;
    any_code.codes = {grpc::UNIMPLEMENTED};
    grpc::ClientContext context;
    const CallScope scope(context);
    context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
    CallUnary(style(),
              CreateChannel(port.address(), grpc::InsecureChannelCredentials(),
                            any_code),
              context, std::string(1000, 'x'));
    const CallRecord record = scope.record();
    ASSERT_EQ(record.attempts.size(), 3u);
    for (const AttemptRecord& attempt : record.attempts) {
      EXPECT_THAT(attempt.status.error_message(), HasSubstr("gzip"));
    }
  }
}

TEST_P(TcpContext, TlsAndCallCredentialsReachEveryAttempt) {
  for (const Rule& rule : EachPath()) {
    Server server({Fail(), Fail(), Answer()}, ServerTls());
    grpc::ClientContext context;
    context.set_credentials(grpc::AccessTokenCredentials("secret"));
    EXPECT_EQ(CallUnary(style(), ConnectTls(server, rule), context).reply,
              "hi");
    for (const Visit& visit : server.visits()) {
      EXPECT_THAT(visit.Header("authorization"), ElementsAre("Bearer secret"));
    }
    EXPECT_THAT(context.auth_context()->GetPeerIdentity(),
                ElementsAre("echo.test", "localhost"));
  }
}

TEST_P(TcpContext, HooksCredentialsReplaceTheCallers) {
  Server server({Fail(grpc::UNAUTHENTICATED), Answer()}, ServerTls());
  Rule rule(MaxTries(2));
  rule.codes = {grpc::UNAUTHENTICATED};
  rule.before_retry = [](std::unique_ptr<NextAttempt> next) {
    next->SetCredentials(grpc::AccessTokenCredentials("new"));
  };
  context_.set_credentials(grpc::AccessTokenCredentials("old"));
  EXPECT_EQ(Call(ConnectTls(server, rule)).reply, "hi");
  EXPECT_THAT(server.visits()[1].Header("authorization"),
              ElementsAre("Bearer new"));
}

TEST_P(TcpContext, PeerIsTheLastAttemptsServer) {
  Server first({Fail()});
  Server second({Answer()});
  // The channel moves to the second address once the first is gone.
  Rule rule(MaxTries(1000));
  rule.before_retry = [&](std::unique_ptr<NextAttempt> next) {
    std::thread([&first, next = std::move(next)] { first.Stop(); }).detach();
  };
  context_.set_wait_for_ready(true);
  EXPECT_EQ(
      Call(CreateChannel("ipv4:" + first.address() + "," + second.address(),
                         grpc::InsecureChannelCredentials(), rule))
          .reply,
      "hi");
  EXPECT_EQ(first.attempts(), 1);
  EXPECT_EQ(context_.peer(), "ipv4:" + second.address());
}

TEST_P(TcpContext, RetriesWaitForReadyIfTheCallerDoes) {
  Server server({Fail()});
  Rule rule(MaxTries(9));
  rule.before_retry = [&](std::unique_ptr<NextAttempt> next) {
    std::thread([&server, next = std::move(next)] { server.Stop(); }).detach();
  };
  context_.set_wait_for_ready(true);
  SetTimeout(context_, Seconds(2));
  EXPECT_EQ(Call(Connect(server, rule)).code(), grpc::DEADLINE_EXCEEDED);
}

TEST(AttemptHeaders, GrpcsOwnArrivesWithCoreRetriesOff) {
  Server server({Fail(), Answer()});
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  CallUnary(server.Connect(MaxTries(2), arguments));
  EXPECT_THAT(server.visits().at(1).Header("grpc-previous-rpc-attempts"),
              ElementsAre("1"));
}

// A proxy, whose one call to `backend` is a child of the call that it serves.
class Parent : public EachStyle {
 protected:
  Handler ProxyTo(const ChannelPtr& backend) {
    return [this, backend](Exchange& exchange) {
      const auto child =
          grpc::ClientContext::FromServerContext(exchange.context());
      grpc::Status status = CallUnary(style(), backend, *child).status;
      ended_.set_value(status.error_code());
      return status;
    };
  }

  std::promise<grpc::StatusCode> ended_;
};
INSTANTIATE_TEST_SUITE_P(, Parent,
                         testing::ValuesIn(Parent::List(Cases::kRetried)),
                         Parent::Name);
using TcpParent = Parent;
INSTANTIATE_TEST_SUITE_P(, TcpParent,
                         testing::ValuesIn(Parent::List(Cases::kTcp)),
                         Parent::Name);

TEST_P(Parent, RetriesInheritItsDeadline) {
  Server backend({Fail(), Answer()});
  Server proxy({ProxyTo(Connect(backend, MaxTries(2)))});
  SetTimeout(context_, Minutes(30));
  CallUnary(ConnectBare(proxy), context_);
  EXPECT_EQ(ended_.get_future().get(), grpc::OK);
  ASSERT_EQ(backend.attempts(), 2);
  EXPECT_NEAR(absl::ToDoubleMinutes(backend.visits()[1].deadline - absl::Now()),
              30, 3);
}

TEST_P(Parent, ItsCancelEndsADelay) {
  Server backend({Fail()});
  const NotedDelay delay;
  Server proxy({ProxyTo(Connect(backend, delay.policy()))});
  auto call =
      InBackground([&] { return CallUnary(ConnectBare(proxy), context_); });
  delay.AwaitStart();
  context_.TryCancel();
  EXPECT_EQ(ended_.get_future().get(), grpc::CANCELLED);
  EXPECT_EQ(backend.attempts(), 1);
}

TEST_P(Parent, ItsCancelEndsARetryThatWouldOtherwiseNeverStop) {
  Server backend({Fail(), Stall()});
  Rule rule(Constant(absl::ZeroDuration()));
  rule.codes.Add(grpc::CANCELLED);
  Server proxy({ProxyTo(Connect(backend, rule))});
  auto call =
      InBackground([&] { return CallUnary(ConnectBare(proxy), context_); });
  backend.AwaitAttempts(2);
  context_.TryCancel();
  EXPECT_EQ(ended_.get_future().get(), grpc::CANCELLED);
  backend.AwaitIdle();
}

TEST_P(Parent, ItsCancelIsTheReasonThatAFirstAttemptStops) {
  Server backend({Stall()});
  const auto counters = std::make_shared<Counters>();
  Server proxy(
      {ProxyTo(Connect(backend, Options(MaxTries(9)).AddObserver(counters)))});
  auto call =
      InBackground([&] { return CallUnary(ConnectBare(proxy), context_); });
  backend.AwaitAttempts(1);
  context_.TryCancel();
  EXPECT_EQ(ended_.get_future().get(), grpc::CANCELLED);
  EXPECT_THAT(counters->Snapshot()["/echo.Echo/Unary"].stop_reasons,
              ElementsAre(testing::Pair(StopReason::kCancelled, 1)));
}

TEST_P(TcpParent, IsNotBlamedForAServersOwnCancel) {
  Server backend(
      {[](Exchange&) { return grpc::Status(grpc::CANCELLED, "CANCELLED"); },
       Answer()});
  Server proxy({ProxyTo(
      Connect(backend, Options(MaxTries(2)).SetRetryTransportFailures(true)))});
  CallUnary(ConnectBare(proxy), context_);
  EXPECT_EQ(ended_.get_future().get(), grpc::OK);
}

TEST_P(TcpParent, ItsDeadlineEndsADelay) {
  Server backend({Fail()});
  Server proxy({ProxyTo(Connect(backend, LongDelay()))});
  SetTimeout(context_, Seconds(2));
  CallUnary(ConnectBare(proxy), context_);
  proxy.AwaitAttempts(1);
  EXPECT_THAT(ended_.get_future().get(),
              testing::AnyOf(grpc::CANCELLED, grpc::DEADLINE_EXCEEDED));
}

}  // namespace
}  // namespace grpc_retry::test
