// The circuit breaker and the throttle, on real calls. Their timing is tested
// in the simulator.
#include "tests/calls/common.h"
#include "tests/support/dns_server.h"
#include "tests/support/silent_port.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(OpenCircuit, Cases::kRetried);
FOR_EACH_STYLE(LostConnection, Cases::kTcp);
FOR_EACH_STREAM(StreamAtOpenCircuit, Cases::kRetried, Kind::kDownload,
                Kind::kUpload, Kind::kChat);

constexpr char kRefusal[] = "its circuit breaker is open";

// One failure opens it.
Options WithBreaker(absl::Duration open_for, absl::Duration hold_for,
                    int max_held_calls = 100) {
  return Options(Never()).SetCircuitBreaker(
      CircuitBreaker{0.5, 1, Hours(1), open_for, hold_for, max_held_calls});
}

TEST_P(OpenCircuit, RefusesWithAStatusOfItsOwnAndSendsNothing) {
  Server server({Fail(), Answer()});
  const ChannelPtr channel = Connect(server, WithBreaker(Hours(1), {}));
  CallUnary(channel);
  const Result result = Call(channel);
  EXPECT_EQ(result.code(), grpc::UNAVAILABLE);
  EXPECT_THAT(result.status.error_message(), HasSubstr(kRefusal));
  EXPECT_EQ(RecordOfCall(channel).summary->stop_reason,
            StopReason::kCircuitOpen);
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(OpenCircuit, HoldsACallUntilItMayProbe) {
  Server server({Fail(), Answer()});
  const ChannelPtr channel =
      Connect(server, Watched(WithBreaker(Milliseconds(10), Hours(1))));
  CallUnary(channel);
  EXPECT_EQ(Call(channel).reply, "hi");
  EXPECT_THAT(
      watcher_->changes(),
      ElementsAre(
          R"(/echo.Echo/Unary is holding, after UNAVAILABLE "failure 1")",
          "/echo.Echo/Unary is healthy"));
}

TEST_P(OpenCircuit, HoldsNoMoreCallsThanItsCapAndLetsThemBeCancelled) {
  Server server({Fail()});
  const ChannelPtr channel =
      Connect(server, Watched(WithBreaker(Hours(1), Hours(1), 1)));
  CallUnary(channel);
  grpc::ClientContext other;
  auto one = Start(channel);
  auto two = InBackground([&] { return CallUnary(style(), channel, other); });
  Await([&] { return watcher_->calls == 2; }, "a refusal");
  context_.TryCancel();
  other.TryCancel();
  EXPECT_THAT(
      (std::vector{one.get().code(), two.get().code()}),
      testing::UnorderedElementsAre(grpc::UNAVAILABLE, grpc::CANCELLED));
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(OpenCircuit, NeverHoldsACallerThatFailsFast) {
  Server server({Fail()});
  const ChannelPtr channel = Connect(server, WithBreaker(Hours(1), Hours(1)));
  CallUnary(channel);
  context_.set_wait_for_ready(false);
  EXPECT_THAT(Call(channel).status.error_message(), HasSubstr(kRefusal));
}

TEST_P(StreamAtOpenCircuit, IsRefused) {
  Server server({Fail(), Answer()});
  const ChannelPtr channel = Connect(server, WithBreaker(Hours(1), {}));
  grpc::ClientContext first;
  RunStream(kind(), api(), channel, first, {"a"});
  const Transcript refused = Call(channel, {"a"});
  EXPECT_THAT(refused.status.error_message(), HasSubstr(kRefusal));
  EXPECT_THAT(refused.replies, IsEmpty());
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(StreamAtOpenCircuit, IsHeldWithItsWrites) {
  Server server({Fail(), Answer()});
  const ChannelPtr channel =
      Connect(server, WithBreaker(Milliseconds(10), Hours(1)));
  grpc::ClientContext first;
  RunStream(kind(), api(), channel, first, {"a"});
  EXPECT_THAT(Call(channel, {"a", "b"}).replies,
              ElementsAre(kind() == Kind::kDownload ? "a" : "a,b"));
}

TEST_P(StreamAtOpenCircuit, ClosesItByStayingUpInSilence) {
  Server server({Fail(), Stall()});
  const ChannelPtr channel =
      Connect(server, Watched(WithBreaker(Milliseconds(10), Hours(1))));
  grpc::ClientContext first;
  RunStream(kind(), api(), channel, first, {"a"});
  auto probe = InBackground([&] { return Call(channel, {"a"}); });
  watcher_->AwaitChange("is healthy");
  context_.TryCancel();
  EXPECT_EQ(probe.get().status.error_code(), grpc::CANCELLED);
}

TEST(Circuits, AreNotOpenedByTheBreakOfAStreamThatWasAnswered) {
  Server server({[](Exchange& exchange) {
    exchange.Write("a");
    return Fail()(exchange);
  }});
  const ChannelPtr channel = server.Connect(WithBreaker(Hours(1), {}));
  for (const Api api : kApis) {
    grpc::ClientContext context;
    EXPECT_THAT(
        RunStream(Kind::kDownload, api, channel, context, {"a"}).replies,
        ElementsAre("a"));
  }
}

TEST(Circuits, AreEachMethodsOwnAndCoverThoseWithNoRule) {
  Server server({Fail(), Answer()});
  const ChannelPtr channel = server.Connect(
      Options().SetCircuitBreaker(CircuitBreaker{0.5, 1, Hours(1), Hours(1)}));
  CallUnary(channel);
  EXPECT_THAT(CallUnary(channel).status.error_message(), HasSubstr(kRefusal));
  grpc::ClientContext context;
  EXPECT_THAT(
      RunStream(Kind::kChat, Api::kBlocking, channel, context, {"a"}).replies,
      ElementsAre("a"));
}

TEST(Circuits, ACallbackThatCallsAgainIsNotRunInsideItsOwnCall) {
  Server server({Fail()});
  const ChannelPtr channel = server.Connect(WithBreaker(Hours(1), {}));
  CallUnary(channel);
  echo::Echo::Stub stub(channel);
  grpc::ClientContext context;
  echo::Note request, reply;
  std::promise<std::thread::id> ran_on;
  stub.async()->Unary(&context, &request, &reply, [&](const grpc::Status&) {
    ran_on.set_value(std::this_thread::get_id());
  });
  EXPECT_NE(ran_on.get_future().get(), std::this_thread::get_id());
}

TEST_P(LostConnection, HoldsEvenACallThatIsNeverRetried) {
  Server server({Answer()});
  server.Stop();
  auto call =
      Start(server.Connect(Watched(WithBreaker(Milliseconds(10), Hours(1)))));
  watcher_->AwaitChange("the channel is holding");
  server.Start();
  EXPECT_EQ(call.get().reply, "hi");
  EXPECT_THAT(
      watcher_->changes(),
      ElementsAre(
          testing::StartsWith(
              R"(the channel is holding, after UNAVAILABLE "failed to connect)"),
          "the channel is recovering", "the channel is healthy"));
}

TEST_P(LostConnection, FailsWithTheRealErrorAfterTheHoldAndThenRecovers) {
  Server server({Answer()});
  server.Stop();
  const ChannelPtr channel =
      server.Connect(WithBreaker(Milliseconds(10), Milliseconds(50)));
  Await(
      [&] {
        return absl::StrContains(CallUnary(channel).status.error_message(),
                                 "refused");
      },
      "the real error");
  EXPECT_THAT(Call(channel).status.error_message(), HasSubstr("refused"));
  server.Start();
  Await([&] { return CallUnary(channel).status.ok(); }, "a success");
}

TEST(WaitForReady, OutlastsTheHoldWhetherFromTheCallerOrTheConfig) {
  for (const bool from_config : {false, true}) {
    Server server({Answer()});
    server.Stop();
    const auto watcher = std::make_shared<Watcher>();
    const ChannelPtr channel = server.Connect(
        ParseConfig(
            R"({"circuitBreaker": {"holdFor": "1ms", "openFor": "1h"}, "methodConfig": [{"name":
            [{"service": "echo.Echo", "method": "Chat"}], "waitForReady": true}]})")
            ->AddObserver(watcher));
    Await(
        [&] {
          CallUnary(channel);
          return watcher->HasHeard("failing");
        },
        "the hold to end");
    grpc::ClientContext context;
    if (!from_config) context.set_wait_for_ready(true);
    SetTimeout(context, Milliseconds(50));
    EXPECT_EQ(RunStream(from_config ? Kind::kChat : Kind::kDownload,
                        Api::kBlocking, channel, context, {"a"})
                  .status.error_code(),
              grpc::DEADLINE_EXCEEDED);
  }
}

TEST(Reconnecting, FindsAServerThatComesBackAtANewAddress) {
  DnsServer dns;
  Server old({Answer()});
  const std::string port = old.address().substr(old.address().find(':') + 1);
  const auto watcher = std::make_shared<Watcher>();
  // By itself, gRPC would not ask DNS again within this hold.
  const ChannelPtr channel =
      CreateChannel(dns.TargetFor(port), grpc::InsecureChannelCredentials(),
                    ParseConfig(
                        R"({"preset": "recommended",
              "methodConfig": [{"name": [{}], "idempotent": true}], "circuitBreaker": {"holdFor": "25s"}})")
                        ->AddObserver(watcher));
  ASSERT_EQ(CallUnary(channel).reply, "hi");
  old.Stop();
  auto call = InBackground([&] { return CallUnary(channel); });
  watcher->AwaitChange("the channel is holding");
  const Server moved({Answer()}, grpc::InsecureServerCredentials(),
                     "127.0.0.2:" + port);
  dns.SetHost(2);
  EXPECT_EQ(call.get().reply, "hi");
}

TEST(Reconnecting, IsTriedMoreOftenThanGrpcWouldWhileACallWaits) {
  const SilentPort port;
  grpc::ClientContext context;
  const ChannelPtr channel =
      CreateChannel(port.address(), grpc::InsecureChannelCredentials(),
                    WithBreaker(Hours(1), Hours(1)));
  auto call = InBackground([&] { return CallUnary(channel, context); });
  // By itself, gRPC would take over four minutes.
  int connections = 0;
  Await([&] { return (connections += port.HangUp()) >= 12; }, "12 connections");
  context.TryCancel();
}

TEST(Reconnecting, TheUsersBackoffWinsHoweverTheChannelWasMade) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 3'600'000);
  Rule patient(Never());
  patient.wait_for_connection = Milliseconds(600);
  const Options holding = WithBreaker(Milliseconds(10), Milliseconds(600));
  for (int way = 0; way < 3; ++way) {
    const SilentPort port;
    const auto credentials = grpc::InsecureChannelCredentials();
    ChannelPtr channel;
    if (way < 2) {
      channel = CreateChannel(port.address(), credentials,
                              way == 0 ? holding : Options(patient), arguments);
    } else {
      channel =
          grpc::CreateCustomChannel(port.address(), credentials, arguments);
      ASSERT_TRUE(Attach(*channel, holding).ok());
    }
    auto call = InBackground([&] { return CallUnary(channel); });
    int connections = 0;
    while (call.wait_for(std::chrono::milliseconds(1)) !=
           std::future_status::ready) {
      connections += port.HangUp();
    }
    EXPECT_EQ(connections, 1) << way;
  }
}

TEST(Throttling, SendsFewOfTheCallsThatAServerRejects) {
  Server server({Fail(grpc::RESOURCE_EXHAUSTED)});
  const ChannelPtr channel = server.Connect(
      *ParseConfig(R"({"adaptiveThrottling": {"window": "1h"}})"));
  int refused_by_the_server = 0;
  for (int i = 0; i < 1000; ++i) {
    const grpc::StatusCode code = CallUnary(channel).code();
    ASSERT_THAT(code,
                testing::AnyOf(grpc::RESOURCE_EXHAUSTED, grpc::UNAVAILABLE));
    refused_by_the_server += code == grpc::RESOURCE_EXHAUSTED ? 1 : 0;
  }
  EXPECT_EQ(refused_by_the_server, server.attempts());
  // About a tenth, give or take 10.
  EXPECT_THAT(server.attempts(),
              testing::AllOf(testing::Gt(40), testing::Lt(250)));
}

}  // namespace
}  // namespace grpc_retry::test
