// "Why was this call not retried?"
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

CallSummary FailureOn(const ChannelPtr& channel) {
  grpc::ClientContext context;
  CallUnary(channel, context);
  return SummaryOf(context).value();
}

std::string RuleUnder(const Options& options) {
  Server server({Fail(grpc::NOT_FOUND)});
  return FailureOn(server.Connect(options)).rule;
}

void AddTimeout(Rule& rule) { rule.timeout = Hours(1); }

TEST(SummaryOfAFailure, NamesItsRuleAndWhereThatCameFrom) {
  EXPECT_EQ(RuleUnder(RecommendedOptions()), "the preset");
  EXPECT_EQ(RuleUnder(Parsed(R"({"preset": "recommended"})")), "the preset");
  EXPECT_EQ(RuleUnder(RecommendedOptions().Amend("echo.Echo", "", AddTimeout)),
            "the preset, amended in code");
  EXPECT_EQ(RuleUnder(RecommendedOptions().Amend("a.B", "", AddTimeout)),
            "the preset");
  EXPECT_EQ(RuleUnder(MaxTries(2)), "the channel's rule in code");
  EXPECT_EQ(
      RuleUnder(RecommendedOptions().SetServiceRule("echo.Echo", Never())),
      "the rule in code for echo.Echo");
  EXPECT_EQ(RuleUnder(Options().Amend("", "", AddTimeout)),
            "an amendment in code");
  EXPECT_EQ(RuleUnder(Options().SetSteering(true)), "none");
  EXPECT_EQ(RuleUnder(Parsed(R"({"preset": "recommended", "methodConfig": [
      {"name": [{"service": "a.B"}]}, {"name": [{}], "timeout": "9s"}]})")),
            "the preset, with methodConfig[1] of the config");
}

TEST(SummaryOfAFailure, NamesTheFileAndAGuardThatAReloadKept) {
  const TemporaryFolder folder;
  const std::string path =
      folder.Write("retry.json", WithPolicy(kSchedule + R"("maxAttempts": 2)"));
  EXPECT_EQ(RuleUnder(LoadConfig(path).value()), "methodConfig[0] of " + path);
  LiveOptions whole{Options(Never())};
  ASSERT_TRUE(whole.Reload(path).ok());
  EXPECT_EQ(RuleUnder(whole.Get()),
            "methodConfig[0] of " + path + ", guarded in code");
  LiveOptions one(Options().SetMethodRule("echo.Echo", "Unary", Never()));
  ASSERT_TRUE(one.Reload(path).ok());
  EXPECT_EQ(RuleUnder(one.Get()), "the rule in code for echo.Echo/Unary");
}

TEST(SummaryOfAFailure, PrintsItsKeyItsRuleAndWhatToChange) {
  Server server({Fail()});
  const CallSummary summary =
      FailureOn(server.Connect(RecommendedOptions().Amend(
          "", "", [](Rule& rule) { rule.idempotency_key = true; })));
  EXPECT_THAT(server.visits()[0].Header("idempotency-key"),
              ElementsAre(summary.idempotency_key));
  EXPECT_THAT(
      testing::PrintToString(summary),
      AllOf(HasSubstr("(not_idempotent)"), HasSubstr(summary.idempotency_key),
            HasSubstr("[rule: the preset, amended in code]"),
            HasSubstr("declare that with SetIdempotent")));
}

TEST(SummaryOfASuccess, NamesItsScopesRuleAndPrintsNoHint) {
  Server server({Answer()});
  grpc::ClientContext context;
  const CallScope scope(context, MaxTries(2));
  CallUnary(server.Connect(RecommendedOptions()), context);
  const CallSummary summary = scope.record().summary.value();
  EXPECT_EQ(summary.rule, "the CallScope's");
  EXPECT_EQ(summary.idempotency_key, "");
  EXPECT_THAT(testing::PrintToString(summary), testing::EndsWith("]"));
}

TEST(StopReasons, EachHaveAHintButSuccess) {
  EXPECT_EQ(StopReasonHint(StopReason::kSucceeded), "");
  for (int i = 1; i <= static_cast<int>(StopReason::kBadTarget); ++i) {
    EXPECT_THAT(std::string(StopReasonHint(static_cast<StopReason>(i))),
                testing::EndsWith("."));
  }
}

}  // namespace
}  // namespace grpc_retry::test
