// Names that are not quite written as gRPC has them.
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

TEST(LeadingSlash, IsAcceptedWhereverANameIs) {
  Options options = RecommendedOptions();
  options.SetServiceRule("/x.Y", MaxTries(2))
      .SetMethodRule("/x.Y", "/Z", MaxTries(3))
      .SetIdempotent("/a.B", "/C")
      .Amend("/x.Y", "", [](Rule& rule) { rule.timeout = Seconds(1); });
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/x.Y/Other")), 2u);
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/x.Y/Z")), 3u);
  EXPECT_EQ(options.FindRule("/x.Y", "/Z").value().timeout, Seconds(1));
  EXPECT_EQ(RepeatabilityIn(options), Repeatability::kRepeatable);

  const Options parsed = Parsed(R"({"methodConfig": [{"timeout": "1s",
      "waitForReady": true, "name": [{"service": "/a.B", "method": "/C"}]}]})");
  EXPECT_NE(RuleIn(parsed), nullptr);
  EXPECT_THAT(parsed.warnings(), IsEmpty());
  EXPECT_THAT(internal::Settings::Of(parsed).grpc_config.value(),
              Not(HasSubstr("/")));
}

TEST(LeadingSlash, AloneDeclaresNothing) {
  EXPECT_EQ(RepeatabilityIn(RecommendedOptions().SetIdempotent("/")),
            Repeatability::kUndeclared);
}

// What is printed while two channels each call echo.Echo/Unary twice.
std::string PrintedUnder(const Options& options) {
  Server server({Answer()});
  testing::internal::CaptureStderr();
  for (int i = 0; i < 2; ++i) {
    const ChannelPtr channel = server.Connect(options);
    CallUnary(channel);
    CallUnary(channel);
  }
  return testing::internal::GetCapturedStderr();
}

using Names = std::vector<std::pair<std::string, std::string>>;

TEST(NearMiss, OfAMethodThatIsCalledIsReportedOnce) {
  for (const auto& [service, method] : Names{{"Echo", "Unary"},
                                             {"Echo", ""},
                                             {"echo.Echo", "unary"},
                                             {"echo::Echo", "Unary"},
                                             {"echo.Echo.Unary", ""},
                                             {"/echo.Echo/Unary", ""},
                                             {"echo.Echo/", ""},
                                             {"echo.Echo", "*"},
                                             {"", "Unary"},
                                             {"echo.Echo", "Unray"}}) {
    const std::string text =
        PrintedUnder(Options().SetMethodRule(service, method, Never()));
    EXPECT_THAT(text,
                HasSubstr(R"(does not match the call to "/echo.Echo/Unary")"))
        << service << " " << method;
    EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 1) << text;
  }
  EXPECT_THAT(PrintedUnder(Options().SetIdempotent("ECHO")),
              HasSubstr(R"(the options name "ECHO")"));
}

TEST(NearMiss, IsNoNameThatMatchesOrThatMeansAnotherMethod) {
  Options options(MaxTries(2));
  for (const auto& [service, method] : Names{{"echo.Echo", "Unary"},
                                             {"echo.Echo", ""},
                                             {"echo.Echo", "Upload"},
                                             {"other.Echo", "Unary"},
                                             {"cho", ""}}) {
    options.SetMethodRule(service, method, Never());
  }
  EXPECT_EQ(PrintedUnder(options), "");
}

TEST(NearMiss, ThatALaterChangeBringsIsReportedToo) {
  Server server({Answer()});
  LiveOptions live(Options().SetServiceRule("a.B", Never()));
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  CallUnary(channel);
  live.Amend("echo.echo", "", [](Rule& rule) { rule.at_most_once = true; });
  testing::internal::CaptureStderr();
  CallUnary(channel);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr(R"("echo.echo")"));
}

}  // namespace
}  // namespace grpc_retry::test
