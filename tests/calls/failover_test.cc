// Several targets, on real servers. Their timing is tested in the simulator.
#include "absl/strings/str_replace.h"
#include "tests/calls/common.h"
#include "tests/support/tls.h"

namespace grpc_retry::test {
namespace {

Handler NotLeader(const Server& leader) {
  return [address = leader.address()](Exchange& exchange) {
    exchange.ReadAll();
    return grpc::Status(grpc::FAILED_PRECONDITION, address);
  };
}

// No method is declared safe to repeat.
Options Following() {
  return RecommendedOptions().Amend("", "", [](Rule& rule) {
    rule.policy = MaxTries(3);
    rule.retry_if = [](const grpc::Status& status, const Trailers&) {
      return status.error_code() == grpc::FAILED_PRECONDITION
                 ? Advice::Redirect(status.error_message())
                 : Advice(status.error_code() == grpc::UNAVAILABLE);
    };
  });
}

FOR_EACH_STYLE(Targets, Cases::kTcp);
FOR_EACH_STREAM(StreamAmongTargets, Cases::kTcp, Kind::kDownload, Kind::kUpload,
                Kind::kChat);

TEST_P(Targets, AHealthyPrimaryKeepsEveryCall) {
  Server primary({Answer()});
  Server standby({Answer()});
  const ChannelPtr channel =
      primary.Connect(Following().SetFailover({standby.address()}));
  CallUnary(channel);
  EXPECT_EQ(Call(channel).reply, "hi");
  EXPECT_EQ(primary.attempts(), 2);
}

TEST_P(Targets, AnUnsentWriteMovesAndLaterCallsFollow) {
  Server primary({Answer()});
  Server standby({Answer()});
  primary.Stop();
  const ChannelPtr channel =
      primary.Connect(Following().SetFailover({standby.address()}));
  for (int call = 0; call < 3; ++call) {
    grpc::ClientContext context;
    const CallScope scope(context);
    context.AddMetadata("key", "value");
    SetTimeout(context, Hours(1));
    EXPECT_EQ(CallUnary(style(), channel, context).reply, "hi");
    ASSERT_EQ(scope.record().attempts.size(), 1);
    EXPECT_EQ(scope.record().summary->target, "dns:///" + standby.address());
    EXPECT_THAT(context.peer(), HasSubstr(standby.address()));
    EXPECT_THAT(standby.visits().back().Header("key"), ElementsAre("value"));
    EXPECT_LT(standby.visits().back().deadline, absl::Now() + Hours(2));
  }
  EXPECT_THAT(testing::PrintToString(SnapshotOf(*channel).value()),
              HasSubstr(standby.address() + " is healthy, and in use"));
  EXPECT_THAT(PrometheusText(Counters()),
              HasSubstr(R"(to="dns:///)" + standby.address() + R"("} 1)"));
}

TEST_P(Targets, ACallThatMayHaveRunMovesOnlyIfItIsSafeToRepeat) {
  Server primary({Fail()});
  Server standby({Answer()});
  Options options = Following().SetFailover({standby.address()});
  EXPECT_EQ(Call(primary.Connect(options)).code(), grpc::UNAVAILABLE);
  EXPECT_EQ(standby.attempts(), 0);
  grpc::ClientContext context;
  EXPECT_EQ(
      CallUnary(style(), primary.Connect(options.SetIdempotent()), context)
          .reply,
      "hi");
}

TEST_P(Targets, ARedirectIsFollowedAndRemembered) {
  Server leader({Answer(), Answer(), Stall()});
  Server follower({NotLeader(leader)});
  const ChannelPtr channel =
      follower.Connect(Following().SetFailover({leader.address()}));
  for (int call = 0; call < 2; ++call) {
    grpc::ClientContext context;
    EXPECT_EQ(CallUnary(style(), channel, context).reply, "hi");
  }
  auto stalled = Start(channel);
  leader.AwaitAttempts(3);
  context_.TryCancel();
  EXPECT_EQ(stalled.get().code(), grpc::CANCELLED);
  EXPECT_EQ(follower.attempts(), 1);
}

TEST_P(Targets, APinnedCallGoesToItsShard) {
  Server own({Answer()});
  Server shard({Answer(), Fail(), Answer()});
  const ChannelPtr channel =
      own.Connect(Following().SetIdempotent().SetFailover({shard.address()}));
  for (int call = 0; call < 2; ++call) {
    grpc::ClientContext context;
    CallScope scope(context);
    scope.SetTarget(shard.address());
    EXPECT_EQ(CallUnary(style(), channel, context).reply, "hi");
  }
  EXPECT_EQ(own.attempts(), 0);
}

TEST_P(Targets, ACallPinnedToAnUnknownTargetFailsUnsent) {
  Server own({Answer()});
  for (const Options& options : {Options(), Following().SetFailover({"b:1"})}) {
    grpc::ClientContext context;
    CallScope scope(context);
    scope.SetTarget("elsewhere:1");
    const Result result = CallUnary(style(), own.Connect(options), context);
    EXPECT_EQ(result.code(), grpc::INVALID_ARGUMENT);
    EXPECT_THAT(result.status.error_message(), HasSubstr("elsewhere:1"));
    EXPECT_EQ(ReasonIn(scope), StopReason::kBadTarget);
  }
  EXPECT_EQ(own.attempts(), 0);
}

TEST_P(StreamAmongTargets, MovesWithItsWrites) {
  Server leader({Answer()});
  Server follower({NotLeader(leader)});
  const ChannelPtr channel =
      follower.Connect(Following().SetFailover({leader.address()}));
  for (int call = 0; call < 2; ++call) {
    grpc::ClientContext context;
    EXPECT_THAT(RunStream(kind(), api(), channel, context, {"a", "b"}).replies,
                ElementsAre(kind() == Kind::kDownload ? "a" : "a,b"));
  }
  EXPECT_EQ(follower.attempts(), 1);
}

TEST(ResumedStream, MovesWhenItsTargetDies) {
  Server primary({[](Exchange& exchange) {
    exchange.Write("first");
    return exchange.AwaitCancel();
  }});
  Server standby({Answer()});
  Rule rule(DefaultPolicy());
  rule.resume =
      Resume<echo::Note, echo::Note>([](const echo::Note&, echo::Note& next) {
        next.set_text("rest");
        return Verdict::kDeliver;
      });
  grpc::ClientContext context;
  const ChannelPtr channel =
      primary.Connect(Options(rule).SetFailover({standby.address()}));
  const auto stream = Open(Kind::kDownload, Api::kBlocking, channel, context);
  echo::Note first;
  ASSERT_TRUE(stream->Read(first));
  primary.Stop();
  EXPECT_THAT(stream->ReadAll(), ElementsAre("rest"));
  EXPECT_TRUE(stream->Finish().status.ok());
}

TEST(Redirect, TakesNoCredentialsToATargetThatIsNotAllowed) {
  Server stranger({Answer()});
  Server follower({NotLeader(stranger)});
  const auto never = [](absl::string_view) { return false; };
  const auto always = [](absl::string_view) { return true; };
  for (const Options& options : {Following(), Following().AllowTargets(never),
                                 Following().AllowTargets(always, 0)}) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(CallUnary(follower.Connect(options)).code(),
              grpc::FAILED_PRECONDITION);
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                HasSubstr("was not followed"));
  }
  EXPECT_EQ(stranger.attempts(), 0);
  EXPECT_EQ(CallUnary(follower.Connect(Following().AllowTargets(always))).reply,
            "hi");
}

TEST(Standby, HasTheCallsCredentialsAndItsOwnNameForTls) {
  Server primary({Fail()}, ServerTls());
  Server standby({Answer()}, ServerTls());
  const std::string by_name =
      absl::StrReplaceAll(standby.address(), {{"127.0.0.1", "localhost"}});
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride("echo.test");
  for (const std::string& target : {by_name, standby.address()}) {
    const ChannelPtr channel =
        CreateChannel(primary.address(), ClientTls(),
                      Options(MaxTries(2)).SetFailover({target}), arguments);
    grpc::ClientContext context;
    context.set_credentials(grpc::AccessTokenCredentials("secret"));
    ASSERT_EQ(CallUnary(channel, context).reply, "hi");
    EXPECT_EQ(standby.visits().back().authority,
              target == by_name ? by_name : "echo.test");
    EXPECT_THAT(standby.visits().back().Header("authorization"),
                ElementsAre("Bearer secret"));
  }
}

TEST(FailoverList, NamesWhatIsWrongWithATarget) {
  const std::map<std::string, std::string> problems = {
      {"", "is empty"},          {"b:443\n", "not printable"},
      {"https://b", "is a URL"}, {"b:44x", "has a port"},
      {"[::1]:0", "has a port"}, {"a:1,b:2", "has a comma"},
      {":443", "has no host"}};
  for (const auto& [target, problem] : problems) {
    EXPECT_THAT(Options().SetFailover({target}).warnings(),
                ElementsAre(HasSubstr(problem)));
  }
  EXPECT_THAT(Options()
                  .SetFailover({"b", "b:443", "[::1]:443", "::1", "unix:/tmp/b",
                                "ipv4:10.0.0.1:1,10.0.0.2:1", "xds:///b"})
                  .warnings(),
              IsEmpty());
}

TEST(FailoverList, NeedsCreateChannelAndSurvivesAReload) {
  const TemporaryFolder folder;
  Server server({Answer()});
  LiveOptions live(Options().SetFailover({"b:1"}));
  ASSERT_TRUE(live.Reload(folder.Write("a.json", "{}")).ok());
  EXPECT_THAT(std::string(Attach(*server.ConnectBare(), live).message()),
              HasSubstr("need CreateChannel"));
  EXPECT_EQ(SnapshotOf(*server.Connect(live.Get())).value().targets.size(), 2);
}

}  // namespace
}  // namespace grpc_retry::test
