// The test kit's faults on demand, and its scripted server.
#include "grpc_retry/testkit/faults.h"

#include "grpc_retry/testkit/scripted_server.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

using testkit::Fault;

Options With(const Fault& fault, Options options = MaxTries(3)) {
  testkit::InjectFault(options, "echo.Echo", "", fault);
  return options;
}

FOR_EACH_STYLE(Injected, Cases::kTcp);
FOR_EACH_STREAM(InjectedStream, Cases::kTcp, Kind::kDownload, Kind::kUpload,
                Kind::kChat);

TEST_P(Injected, UnsentAttemptReachesNoServerAndIsSafeToRepeat) {
  const CallScope scope(context_);
  Server server({Answer()});
  EXPECT_EQ(Call(server.Connect(
                     With({Fault::Kind::kNeverSent}, RecommendedOptions())))
                .reply,
            "hi");
  EXPECT_EQ(server.attempts(), 1);
  EXPECT_TRUE(scope.record().attempts.at(0).injected);
  EXPECT_FALSE(scope.record().attempts.at(1).injected);
}

TEST_P(Injected, LostReplyHasRunAndIsRepeatedOnlyIfThatIsSafe) {
  Server server({Answer()});
  const Result write = Call(
      server.Connect(With({Fault::Kind::kLosesReply}, RecommendedOptions())));
  EXPECT_EQ(write.code(), grpc::UNAVAILABLE);
  EXPECT_EQ(write.reply, "");
  EXPECT_EQ(server.attempts(), 1);
  grpc::ClientContext context;
  EXPECT_EQ(CallUnary(style(), server.Connect(With({Fault::Kind::kLosesReply})),
                      context)
                .reply,
            "hi");
  EXPECT_EQ(server.attempts(), 3);
}

TEST_P(Injected, AttemptFailsWhileItsServerStillRunsIt) {
  std::promise<void> client_has_failed;
  std::promise<bool> was_cancelled;
  Server server({[&](Exchange& exchange) {
    client_has_failed.get_future().wait();
    was_cancelled.set_value(exchange.context().IsCancelled());
    return Answer()(exchange);
  }});
  EXPECT_EQ(
      Call(server.Connect(With({Fault::Kind::kFailsWhileRunning}, Never())))
          .code(),
      grpc::UNAVAILABLE);
  client_has_failed.set_value();
  EXPECT_FALSE(was_cancelled.get_future().get());
  server.AwaitIdle();
}

TEST_P(Injected, SlowAttemptLosesToAHedge) {
  Server server({Answer()});
  Fault slow{Fault::Kind::kSlow};
  slow.delay = Hours(1);
  EXPECT_EQ(
      Call(server.Connect(With(slow, Hedged({2, Milliseconds(1), {}})))).reply,
      "hi");
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(InjectedStream, IsWholeAfterEachKindOfFault) {
  for (const Fault::Kind each :
       {Fault::Kind::kNeverSent, Fault::Kind::kLosesReply,
        Fault::Kind::kFailsWhileRunning, Fault::Kind::kSlow}) {
    Server server({Answer()});
    Fault fault{each};
    fault.delay = Milliseconds(1);
    grpc::ClientContext context;
    EXPECT_THAT(RunStream(kind(), api(), server.Connect(With(fault)), context,
                          {"a", "b"})
                    .replies,
                ElementsAre(kind() == Kind::kDownload ? "a" : "a,b"));
  }
}

TEST(InjectedShare, RepeatsForASeedAndSparesOtherMethods) {
  Server server({Answer()});
  const auto failures = [&](const char* method, uint64_t seed) {
    Options options;
    testkit::InjectFault(options, "echo.Echo", method,
                         {Fault::Kind::kNeverSent, 0, 0.5, seed});
    const ChannelPtr channel = server.Connect(options);
    std::string pattern;
    for (int i = 0; i < 40; ++i)
      pattern += CallUnary(channel).status.ok() ? '.' : 'x';
    return pattern;
  };
  EXPECT_EQ(failures("Unary", 1), failures("Unary", 1));
  EXPECT_NE(failures("Unary", 1), failures("Unary", 2));
  EXPECT_EQ(failures("Chat", 1), std::string(40, '.'));
}

TEST(ScriptedServer, ShowsWhatEachAttemptSentAndCanDropItsConnection) {
  constexpr char kMethod[] = "/echo.Echo/Unary";
  testkit::ScriptedServer server;
  server.On(kMethod)
      .DropConnection()
      .Answer(MakeNote("done"))
      .WithTrailer("cookie", "7");
  Rule rule(DefaultPolicy());
  rule.idempotency_key = true;
  grpc::ClientContext context;
  const CallScope scope(context);
  EXPECT_EQ(CallUnary(CreateChannel(server.address(),
                                    grpc::InsecureChannelCredentials(), rule),
                      context)
                .reply,
            "done");
  EXPECT_EQ(scope.record().attempts.at(0).status.error_code(),
            grpc::UNAVAILABLE);
  EXPECT_THAT(ValuesOf(context.GetServerTrailingMetadata(), "cookie"),
              ElementsAre("7"));
  const auto received = server.received(kMethod);
  ASSERT_EQ(received.size(), 2);
  EXPECT_EQ(received[0].request, MakeNote("hi").SerializeAsString());
  EXPECT_EQ(received[0].Header("idempotency-key").size(), 32);
  EXPECT_EQ(received[0].Header("idempotency-key"),
            received[1].Header("idempotency-key"));
}

}  // namespace
}  // namespace grpc_retry::test
