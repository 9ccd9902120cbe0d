// Which methods count as safe to repeat.
#include "google/protobuf/unknown_field_set.h"
#include "interceptor/src/options/method_descriptor.h"
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

using internal::Settings;

constexpr auto kRepeatable = Repeatability::kRepeatable;
constexpr auto kAtMostOnce = Repeatability::kAtMostOnce;
constexpr auto kUndeclared = Repeatability::kUndeclared;

Rule PresetsRule() { return RecommendedOptions().FindRule("", "").value(); }

TEST(Repeatable, IsWhatAUsersPolicyCoversButNotWhatThePresetDoes) {
  EXPECT_EQ(RepeatabilityIn(DefaultPolicy()), kRepeatable);
  EXPECT_EQ(RepeatabilityIn(RecommendedOptions()), kUndeclared);
  EXPECT_EQ(
      RepeatabilityIn(RecommendedOptions().SetServiceRule("a.B", MaxTries(2))),
      kRepeatable);
  EXPECT_EQ(PresetsRule().max_server_delay, Seconds(30));
}

TEST(Repeatable, IsEveryMethodUnderANameGivenToSetIdempotent) {
  Options options =
      RecommendedOptions().SetIdempotent("a.B").SetIdempotent("x.Y", "Get");
  options.SetMethodRule("a.B", "Own", PresetsRule());
  for (const char* method : {"/a.B/C", "/a.B/Own", "/x.Y/Get"}) {
    EXPECT_EQ(RepeatabilityIn(options, method), kRepeatable) << method;
  }
  EXPECT_EQ(RepeatabilityIn(options, "/x.Y/Put"), kUndeclared);
  EXPECT_EQ(RepeatabilityIn(options.SetIdempotent(), "/x.Y/Put"), kRepeatable);
  EXPECT_EQ(RuleIn(Options().SetIdempotent()), nullptr);
}

TEST(Repeatable, IsWhatTheProtoFileDeclares) {
  EXPECT_EQ(RepeatabilityIn(RecommendedOptions(), "/echo.Echo/Download"),
            kRepeatable);
  EXPECT_EQ(RepeatabilityIn(RecommendedOptions(), "/echo.Echo/Unary"),
            kUndeclared);
}

TEST(Repeatable, IsAnHttpGetButNoOtherVerb) {
  // In google.api.HttpRule, get is 2, and put, post, delete and patch follow.
  for (int verb = 2; verb <= 6; ++verb) {
    google::protobuf::UnknownFieldSet http;
    http.AddLengthDelimited(verb, "/v1/rows");
    std::string bytes;
    ASSERT_TRUE(http.SerializeToString(&bytes));
    google::protobuf::MethodOptions options;
    options.mutable_unknown_fields()->AddLengthDelimited(72295728, bytes);
    EXPECT_EQ(internal::DeclaresIdempotency(options), verb == 2) << verb;
  }
}

TEST(Repeatable, IsNothingThatOnlyAnEditOfThePresetsRuleReaches) {
  for (const auto& edit : std::vector<std::function<void(Rule&)>>{
           [](Rule& rule) { rule.timeout = Seconds(1); },
           [](Rule& rule) { rule.policy = MaxTries(9); },
           [](Rule& rule) { rule = Hedged({}); }}) {
    EXPECT_EQ(RepeatabilityIn(RecommendedOptions().Amend("a.B", "C", edit)),
              kUndeclared);
  }
  const Rule copy = PresetsRule();
  EXPECT_EQ(RepeatabilityIn(Options().SetMethodRule("a.B", "C", copy)),
            kUndeclared);
  EXPECT_EQ(RepeatabilityOf(Settings(), "/a.B/C", {copy, /*from_scope=*/true}),
            kUndeclared);
}

TEST(Repeatable, IsACallThatAHookResumes) {
  const Rule rule = PresetsRule();
  const internal::RuleUse use{rule, /*from_scope=*/false, /*resumes=*/true};
  Settings settings;
  EXPECT_EQ(RepeatabilityOf(settings, "/a.B/C", use), kRepeatable);
  settings.use_idempotency_level = true;
  EXPECT_EQ(RepeatabilityOf(settings, "/a.B/C", use), kAtMostOnce);
}

TEST(AtMostOnce, BeatsEveryDeclaration) {
  Rule rule(MaxTries(3));
  rule.at_most_once = true;
  EXPECT_EQ(
      RepeatabilityIn(Options(rule).SetIdempotent(), "/echo.Echo/Download"),
      kAtMostOnce);
}

TEST(AtMostOnce, IsWhatUseIdempotencyLevelMakesOfAllButAScopesRule) {
  const Options options = Options(MaxTries(3))
                              .SetUseIdempotencyLevel(true)
                              .SetIdempotent("a.B", "Get");
  EXPECT_EQ(RepeatabilityIn(options), kAtMostOnce);
  EXPECT_EQ(RepeatabilityIn(options, "/a.B/Get"), kRepeatable);
  EXPECT_EQ(RepeatabilityOf(Settings::Of(options), "/a.B/C",
                            {MaxTries(2), /*from_scope=*/true}),
            kRepeatable);
}

TEST(NoRetries, AreAnAbsentPolicyThatGivesItsOwnReason) {
  const Options timed = Parsed(WithEntry(R"("timeout": "1s")"));
  Server server({Fail()});
  EXPECT_EQ(RecordOfCall(server.Connect(timed)).summary.value().stop_reason,
            StopReason::kNoPolicy);
  EXPECT_EQ(RecordOfCall(server.Connect(Options())).summary.value().stop_reason,
            StopReason::kNoRule);
  EXPECT_FALSE(internal::HasPolicy(*RuleIn(timed)));
  EXPECT_FALSE(internal::HasPolicy(internal::NoRule()));
  EXPECT_TRUE(internal::HasPolicy(Never()));
}

}  // namespace
}  // namespace grpc_retry::test
