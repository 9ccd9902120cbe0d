// Files as people write them, and what is said about the bad ones.
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

const std::string kClean = WithPolicy(kSchedule + R"("maxAttempts": 3)");

std::string Changed(const std::string& from, const std::string& to) {
  Require(absl::StrContains(kClean, from), "finding " + from);
  return absl::StrReplaceAll(kClean, {{from, to}});
}

std::vector<absl::Duration> SeededDelays(const Options& options) {
  testkit::SeededRandom random(1);
  return testkit::Delays(RuleIn(options)->policy, 9, random);
}

TEST(Input, OtherSpellingsMeanTheSame) {
  for (const std::string& json :
       {"\xEF\xBB\xBF" + kClean, Changed("\n", "\r\n"), Changed(" ", "\t"),
        Changed("UNAVAILABLE", "Unavailable"),
        Changed(R"("UNAVAILABLE")", "14"), Changed("UNAVAILABLE", "14"),
        Changed("maxAttempts", "max_attempts"),
        Changed("methodConfig", "method_config"), Changed("1s", "1000ms"),
        Changed("1s", "1.000s"), Changed(": 3", R"(: "3")"),
        Changed(": 3", ": 3.0"),
        Changed("[{}],", R"([{}], "timeout": null,)")}) {
    SCOPED_TRACE(json);
    const Options options = Parsed(json);
    EXPECT_EQ(SeededDelays(options), SeededDelays(Parsed(kClean)));
    EXPECT_TRUE(RuleIn(options)->codes.Contains(grpc::UNAVAILABLE));
    EXPECT_THAT(options.warnings(), IsEmpty());
  }
}

TEST(Input, BadJsonGetsItsCauseNamed) {
  for (const auto& [json, cause] :
       Cases{{"// Retries.\n" + kClean, "line 1: JSON does not allow comments"},
             {Changed(": 3", ": 3/* tries */"), "comments"},
             {Changed(": 3", ": 3,"),
              "line 2: JSON does not allow a trailing comma"},
             {std::string("\xFF\xFE{\0}\0", 6), "UTF-16"},
             {Changed("\"name\"", "'name'"), "straight double quotes"},
             {Changed("\"name\"", "“name”"), "straight double quotes"},
             {Changed(": 3", R"(: 3, "maxAttempts": 4)"), "appears twice"},
             {Changed("[{}],", "[{}]"), "a comma or colon is missing"},
             {kClean.substr(0, kClean.size() - 2), "ends before"},
             {kClean + kClean, "more text after"},
             {Changed("UNAVAILABLE", "caf\xE9"), "UTF-8"},
             {"```json\n" + kClean + "\n```\n", "Markdown code fence"},
             {"Try this:\n```\n" + kClean, "Markdown code fence"},
             {kClean + "\n```", "Markdown code fence"},
             {Changed(": 2", ": NaN"), "a number must be finite"},
             {Changed(": 2", ": -Infinity"), "a number must be finite"},
             {Changed(": 2", ": True"), "in lower case"},
             {" \n", "is empty"},
             {"[]", "is a JSON object"},
             {"{\"a\":" + std::string(100000, '['), "deeper than 32"},
             {kClean + std::string(4 << 20, ' '), "larger than 4 MiB"}}) {
    EXPECT_THAT(ErrorOf(json), HasSubstr(cause));
  }
}

TEST(Input, BadValueGetsItsPathAndValueNamed) {
  for (
      const auto& [json, error] : Cases{
          {Changed(": 2", ": -1"), "backoffMultiplier must be above 0, got -1"},
          {Changed(": 3", ": 0"), "maxAttempts must be 1 or more, got 0"},
          {Changed(": 3", ": 2.5"),
           "maxAttempts must be a whole number, got 2.5"},
          {Changed("1s", "0s"), R"(initialBackoff must be above 0, got "0s")"},
          {Changed("1s", "-1s"),
           R"(initialBackoff must be 0 or more, got "-1s")"},
          {Changed(R"("1s")", "1"),
           R"(initialBackoff must be a duration with its unit, such as "0.1s" or "100ms", got 1)"},
          {Changed(R"("maxBackoff": "4s",)", ""), "maxBackoff is required"},
          {Changed("UNAVAILABLE", "UNAVALABLE"),
           R"(retryableStatusCodes[0] must be a status code's name, or a number from 0 to 16, got "UNAVALABLE"; did you mean "UNAVAILABLE"?)"}}) {
    EXPECT_EQ(ErrorOf(json), "methodConfig[0].retryPolicy." + error);
  }
}

TEST(Input, ThrottlingTakesUpToAThousandTokens) {
  const auto with = [](int tokens) {
    return absl::StrCat(
        R"({"retryThrottling": {"tokenRatio": 1, "maxTokens": )", tokens, "}}");
  };
  EXPECT_THAT(ErrorOf(with(0)), HasSubstr("maxTokens must be from"));
  EXPECT_EQ(ErrorOf(with(1)), "");
  EXPECT_EQ(ErrorOf(with(1000)), "");
  const Options above = Parsed(with(5000));
  EXPECT_THAT(above.warnings(), ElementsAre(HasSubstr("counts as 1000")));
}

TEST(Input, UnknownKeyWarnsWithTheNearestAndStaysOnOneLine) {
  EXPECT_THAT(
      Parsed(WithEntry(R"("timeuot": "1s", "a\nb\u001b": 1)")).warnings(),
      ElementsAre(
          R"(methodConfig[0].a\nb\x1b is not a known key)",
          R"(methodConfig[0].timeuot is not a known key; did you mean "timeout"?)"));
}

TEST(Input, PartThatGrpcWouldRejectIsAnErrorAtLoading) {
  EXPECT_THAT(ErrorOf(R"({"loadBalancingConfig": [{"no_such_policy": {}}]})"),
              HasSubstr("gRPC rejects"));
}

TEST(Files, ErrorsAndWarningsNameTheFile) {
  const TemporaryFolder folder;
  const std::string bad = folder.Write("bad.json", Changed(": 3", ": 0"));
  EXPECT_THAT(std::string(LoadConfig(bad).status().message()),
              testing::StartsWith(bad + ": methodConfig[0]"));
  const std::string odd = folder.Write("odd.json", R"({"x": 1})");
  EXPECT_THAT(LoadConfig(odd)->warnings(),
              ElementsAre(odd + ": x is not a known key"));
  EXPECT_TRUE(absl::IsNotFound(LoadConfig(odd + "x").status()));
  EXPECT_THAT(LoadConfig(folder.path()).status().ToString(),
              HasSubstr("Is a directory"));
  EXPECT_THAT(LoadConfig("/dev/zero").status().ToString(), HasSubstr("4 MiB"));
}

TEST(Files, HaveTheirWarningsPrintedByLoadConfigAndReload) {
  const TemporaryFolder folder;
  const std::string odd = folder.Write("odd.json", R"({"x": 1})");
  testing::internal::CaptureStderr();
  EXPECT_TRUE(LiveOptions(LoadConfig(odd).value()).Reload(odd).ok());
  const std::string line =
      "grpc-retry: warning: " + odd + ": x is not a known key\n";
  EXPECT_EQ(testing::internal::GetCapturedStderr(), line + line);
}

}  // namespace
}  // namespace grpc_retry::test
