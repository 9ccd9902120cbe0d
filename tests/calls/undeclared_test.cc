// Nothing that may have run is sent again, unless someone has said that it is
// safe.
#include "absl/algorithm/container.h"
#include "grpcpp/generic/generic_stub.h"
#include "tests/calls/common.h"
#include "tests/support/proxy.h"

namespace grpc_retry::test {
namespace {

// Each of these has read the request, and so may have acted on it.
std::vector<Handler> HandlersThatRunAndFail() {
  std::vector<Handler> handlers = {Fail(), Fail(grpc::CANCELLED),
                                   FailAfterHeaders(), PushBack("-1")};
  handlers.emplace_back([](Exchange& exchange) {
    exchange.ReadAll();
    exchange.context().TryCancel();
    return grpc::Status::CANCELLED;
  });
  // A handler can pass on the status of a call of its own.
  for (const char* text :
       {"failed to connect to all addresses; refused",
        "Received http2 header with status: 502", "no healthy upstream"}) {
    handlers.emplace_back([text](Exchange& exchange) {
      exchange.ReadAll();
      return grpc::Status(grpc::UNAVAILABLE, text);
    });
  }
  return handlers;
}

FOR_EACH_STYLE(Undeclared, Cases::kRetried);

TEST_P(Undeclared, HandlerRunsOnceWhateverItsStatusSays) {
  for (const Handler& handler : HandlersThatRunAndFail()) {
    Server server({handler, Answer()});
    grpc::ClientContext context;
    EXPECT_FALSE(
        CallUnary(style(), Connect(server, RecommendedOptions()), context)
            .status.ok());
    EXPECT_EQ(server.attempts(), 1);
    EXPECT_TRUE(SummaryOf(context).value().may_have_run);
  }
}

TEST_P(Undeclared, CallThatTheServerRefusedIsSentAgain) {
  Server server({PushBack("1"), Answer()});
  EXPECT_EQ(Call(Connect(server, RecommendedOptions())).reply, "hi");
  EXPECT_EQ(server.attempts(), 2);
  EXPECT_FALSE(SummaryOf(context_).has_value());
}

TEST_P(Undeclared, MethodIsRetriedOnceItIsDeclared) {
  Server server({Fail(), Answer()});
  EXPECT_EQ(
      Call(Connect(server, RecommendedOptions().SetIdempotent("echo.Echo")))
          .reply,
      "hi");
}

TEST_P(Undeclared, TimeoutOrHedgeDeclaresNothing) {
  Server server({Stall(), Answer()});
  const Options options = RecommendedOptions().Amend("", "", [](Rule& rule) {
    rule.attempt_timeout = Milliseconds(50);
    rule.hedging = Hedging();
  });
  const ChannelPtr channel = Connect(server, options);
  if (route() != Route::kInProcess) {
    channel->WaitForConnected(gpr_inf_future(GPR_CLOCK_MONOTONIC));
  }
  EXPECT_EQ(Call(channel).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(SummaryOf(context_).value().attempts, 1);
  EXPECT_EQ(SummaryOf(context_)->stop_reason, StopReason::kNotIdempotent);
}

// The download is declared, in its .proto file.
FOR_EACH_STREAM(UndeclaredStream, Cases::kTcp, Kind::kUpload, Kind::kChat);

TEST_P(UndeclaredStream, RunsOnceOnAChannelThatSomeoneElseMade) {
  for (const Handler& handler : HandlersThatRunAndFail()) {
    Server server({handler, Answer()});
    const ChannelPtr channel = ConnectBare(server);
    ASSERT_TRUE(Attach(*channel, RecommendedOptions()).ok());
    grpc::ClientContext context;
    EXPECT_FALSE(RunStream(kind(), api(), channel, context, {"a"}).status.ok());
    EXPECT_EQ(server.attempts(), 1);
  }
}

TEST_P(UndeclaredStream, IsSentAgainAfterARefusal) {
  Server server({PushBack("1"), Answer()});
  EXPECT_THAT(Call(Connect(server, RecommendedOptions()), {"a"}).replies,
              ElementsAre("a"));
}

TEST(Summary, TellsACallThatCannotHaveRun) {
  Server refusing({PushBack("1")});
  Server stopped({Answer()});
  stopped.Stop();
  for (const Server* server : {&refusing, &stopped}) {
    grpc::ClientContext context;
    EXPECT_FALSE(SummaryOf(context).has_value());
    Rule write(MaxTries(3));
    write.at_most_once = true;
    CallUnary(server->Connect(write), context);
    EXPECT_EQ(SummaryOf(context).value().attempts, 3);
    EXPECT_FALSE(SummaryOf(context)->may_have_run);
  }
}

TEST(Summary, RemembersThatAnEarlierAttemptMayHaveRun) {
  Server server({Fail(), PushBack("1")});
  grpc::ClientContext context;
  CallUnary(server.Connect(MaxTries(2)), context);
  EXPECT_TRUE(SummaryOf(context).value().may_have_run);
}

TEST(Summary, SaysThatAMethodHasNoRuleOrNoPolicy) {
  Server server({Fail()});
  const auto reason = [&](const Options& options) {
    grpc::ClientContext context;
    CallUnary(server.Connect(options), context);
    return SummaryOf(context).value().stop_reason;
  };
  EXPECT_EQ(reason(Options().SetCircuitBreaker(CircuitBreaker())),
            StopReason::kNoRule);
  EXPECT_EQ(reason(*ParseConfig(
                R"({"methodConfig": [{"name": [{}], "timeout": "60s"}]})")),
            StopReason::kNoPolicy);
}

TEST(Notice, NamesAnUndeclaredMethodOnceAndSaysHowToDeclareIt) {
  // The server has only the methods of echo.Echo, so this one's calls fail as
  // UNIMPLEMENTED. No other test uses its name.
  Server server({Answer()});
  const Options options = RecommendedOptions().Amend(
      "", "", [](Rule& rule) { rule.codes = {grpc::UNIMPLEMENTED}; });
  static int runs = 0;
  const std::string method = "Charge" + std::to_string(++runs);
  testing::internal::CaptureStderr();
  for (int i = 0; i < 3; ++i) {
    grpc::GenericStub stub(server.Connect(options));
    grpc::ClientContext context;
    Queue queue;
    grpc::ByteBuffer reply;
    grpc::Status status;
    const auto call = stub.PrepareUnaryCall(
        &context, "/pay.Pay/" + method, Serialize(MakeNote("")), queue.get());
    call->StartCall();
    call->Finish(&reply, &status, &queue);
    queue.Next();
  }
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_THAT(said, HasSubstr(R"(SetIdempotent("pay.Pay", ")" + method));
  EXPECT_EQ(absl::c_count(said, '\n'), 1) << said;
}

// The parameter is the proxy, if there is one.
class CrashingServer
    : public testing::TestWithParam<std::optional<Proxy::Kind>> {
 protected:
  void SetUp() override {
    if (!GetParam()) return;
    if (!Proxy::Installed(*GetParam())) GTEST_SKIP();
    proxy_.emplace(*GetParam(), server_.address());
  }

  ChannelPtr Connect(const Options& options) const {
    ChannelPtr channel =
        CreateChannel(proxy_ ? proxy_->address() : server_.address(),
                      grpc::InsecureChannelCredentials(), options);
    channel->WaitForConnected(gpr_inf_future(GPR_CLOCK_MONOTONIC));
    return channel;
  }

  // Restarts the server each time that it has read the request.
  CallSummary CallAndCrash(const ChannelPtr& channel) {
    grpc::ClientContext context;
    auto call = InBackground([&] { CallUnary(channel, context); });
    for (int crashes = 0; call.wait_for(std::chrono::milliseconds(1)) !=
                          std::future_status::ready;) {
      if (server_.attempts() == crashes) continue;
      server_.Stop();
      crashes = server_.attempts();
      server_.Start();
    }
    return SummaryOf(context).value();
  }

  Server server_{{Stall()}};
  std::optional<Proxy> proxy_;
};

INSTANTIATE_TEST_SUITE_P(, CrashingServer,
                         testing::Values(std::nullopt, Proxy::Kind::kNginx,
                                         Proxy::Kind::kHaproxy));

TEST_P(CrashingServer, RunsAnUndeclaredCallOnceAndTheCallerCanTell) {
  const CallSummary summary = CallAndCrash(Connect(RecommendedOptions()));
  EXPECT_EQ(server_.attempts(), 1);
  EXPECT_EQ(summary.stop_reason, StopReason::kNotIdempotent) << summary;
  EXPECT_TRUE(summary.may_have_run);
}

TEST_P(CrashingServer, RunsARepeatableCallNoMoreOftenThanItsPolicyAllows) {
  CircuitBreaker breaker;
  breaker.open_for = Milliseconds(1);
  breaker.hold_for = Seconds(1);
  const CallSummary summary = CallAndCrash(
      Connect(RecommendedOptions().SetCircuitBreaker(breaker).SetChannelRule(
          MaxTries(3))));
  EXPECT_THAT(server_.attempts(),
              testing::AllOf(testing::Ge(1), testing::Le(3)));
  EXPECT_GT(summary.attempts, 1);
}

TEST(Restart, LosesOnlyTheUndeclaredCallsThatWereInFlight) {
  Server server({Stall(), Answer()});
  const auto watcher = std::make_shared<Watcher>();
  const ChannelPtr channel =
      server.Connect(RecommendedOptions().AddObserver(watcher));
  auto in_flight = InBackground([&] { return CallUnary(channel); });
  server.AwaitAttempts(1);
  server.Stop();
  EXPECT_FALSE(in_flight.get().status.ok());
  Await([&] { return channel->GetState(false) != GRPC_CHANNEL_READY; },
        "the connection to close");

  std::vector<std::future<Result>> later;
  later.reserve(kStyles.size());
  for (const Style style : kStyles) {
    later.push_back(InBackground([&channel, style] {
      grpc::ClientContext context;
      return CallUnary(style, channel, context);
    }));
  }
  watcher->AwaitChange("holding");
  server.Start();
  for (auto& call : later) EXPECT_EQ(call.get().reply, "hi");
  EXPECT_EQ(server.attempts(), 1 + kStyles.size());
}

TEST(MayHaveRun, IsTrueOfAStreamThatSentMessagesAndThenAPushback) {
  Server server({[](Exchange& exchange) {
    exchange.Write("a");
    return PushBack("1")(exchange);
  }});
  const ChannelPtr channel = server.Connect(RecommendedOptions());
  ASSERT_TRUE(
      channel->WaitForConnected(absl::ToChronoTime(absl::Now() + Minutes(1))));
  for (const Api api : kApis) {
    grpc::ClientContext context;
    const auto stream = Open(Kind::kDownload, api, channel, context);
    ASSERT_TRUE(stream->AwaitHeaders());
    EXPECT_THAT(stream->ReadAll(), ElementsAre("a"));
    EXPECT_EQ(stream->Finish().code(), grpc::UNAVAILABLE);
    EXPECT_TRUE(SummaryOf(context).value().may_have_run) << api;
  }
}

TEST(AbandonedStream, ThatHasAParentEndsCleanlyUnderThePreset) {
  Server backend({Stall()});
  const ChannelPtr channel = backend.Connect(RecommendedOptions());
  ASSERT_TRUE(
      channel->WaitForConnected(absl::ToChronoTime(absl::Now() + Minutes(1))));
  Server proxy({[&](Exchange& exchange) {
    const auto child =
        grpc::ClientContext::FromServerContext(exchange.context());
    const auto stream = Open(Kind::kChat, Api::kBlocking, channel, *child);
    backend.AwaitAttempts(1);
    return Answer()(exchange);
  }});
  EXPECT_EQ(CallUnary(proxy.ConnectBare()).reply, "hi");
  backend.AwaitIdle();
}

TEST(RefusedCall, NeverGetsAnotherCallsText) {
  Server server({[](Exchange&) {
    return grpc::Status(grpc::UNAVAILABLE, "no replica for alice@example.com");
  }});
  CircuitBreaker breaker;
  breaker.minimum_attempts = 1;
  breaker.open_for = Hours(1);
  const ChannelPtr channel =
      server.Connect(Options(Never()).SetCircuitBreaker(breaker));
  EXPECT_THAT(CallUnary(channel).status.error_message(), HasSubstr("alice"));
  grpc::ClientContext context;
  const grpc::Status refusal = CallUnary(channel, context).status;
  EXPECT_EQ(refusal.error_code(), grpc::UNAVAILABLE);
  EXPECT_THAT(refusal.error_message(), testing::Not(HasSubstr("alice")));
  EXPECT_EQ(SummaryOf(context).value().stop_reason, StopReason::kCircuitOpen);
  EXPECT_FALSE(SummaryOf(context)->may_have_run);
}

}  // namespace
}  // namespace grpc_retry::test
