// Files that were written for Go, or for built-in retry.
#include <random>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "grpcpp/support/validate_service_config.h"
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

using testing::Contains;

// All that the options do, for a few methods.
std::string Effect(const Options& options) {
  const internal::Settings& settings = internal::Settings::Of(options);
  std::ostringstream out;
  // Protobuf prints the keys in any order.
  std::string passed_on = settings.grpc_config.value_or("");
  std::sort(passed_on.begin(), passed_on.end());
  out << passed_on << settings.budget.has_value()
      << settings.protections.holds() << options.warnings().size();
  for (const char* method : {"/a.B/C", "/a.B/D", "/x.Y/Z"}) {
    const Rule* const rule = RuleIn(options, method);
    if (rule == nullptr) continue;
    testkit::SeededRandom random(1);
    out << method << rule->timeout << rule->attempt_timeout
        << rule->at_most_once << rule->hedging.has_value()
        << rule->codes.Contains(grpc::ABORTED)
        << testing::PrintToString(testkit::Delays(rule->policy, 9, random));
  }
  return out.str();
}

// A key is marked by the @ before it.
constexpr char kEveryKind[] = R"({
  "@loadBalancingConfig": [{"round_robin": {}}],
  "@healthCheckConfig": {"@serviceName": "a"},
  "@retryThrottling": {"@maxTokens": 10, "@tokenRatio": 0.1},
  "@circuitBreaker": {"@holdFor": "1s"},
  "@methodConfig": [
    {"@name": [{"@service": "a.B", "@method": "C"}], "@timeout": "5s",
     "@waitForReady": true, "@maxRequestMessageBytes": 100,
     "@retryPolicy": {"@maxAttempts": 3, "@initialBackoff": ".1s",
       "@maxBackoff": "1s", "@backoffMultiplier": 1.5, "@atMostOnce": true,
       "@perAttemptRecvTimeout": "1s", "@jitter": {"@reduce": 1},
       "@retryableStatusCodes": ["ABORTED"]}},
    {"@name": [{"@service": "a.B"}],
     "@hedgingPolicy": {"@maxAttempts": 2, "@hedgingDelay": "1s"}}]})";

std::string Respell(absl::string_view key, std::mt19937& random) {
  const char* const separator = std::array{"", "_", "-"}[random() % 3];
  const auto letters = random() % 4;
  std::string text;
  for (const char letter : key) {
    const bool starts_word = text.empty() || absl::ascii_isupper(letter);
    if (!text.empty() && starts_word) text += separator;
    const bool upper =
        std::array{false, true, starts_word, random() % 2 == 0}[letters];
    text += upper ? absl::ascii_toupper(letter) : absl::ascii_tolower(letter);
  }
  return text;
}

TEST(Keys, MeanTheSameInAnyLetterCaseAndStyle) {
  const Options clean = Parsed(absl::StrReplaceAll(kEveryKind, {{"@", ""}}));
  ASSERT_THAT(clean.warnings(), IsEmpty());
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::string json;
    for (const absl::string_view part : absl::StrSplit(kEveryKind, '@')) {
      const size_t end = json.empty() ? 0 : part.find('"');
      absl::StrAppend(&json, Respell(part.substr(0, end), random),
                      part.substr(end));
    }
    ASSERT_EQ(Effect(Parsed(json)), Effect(clean)) << json;
  }
}

TEST(Keys, ExactSpellingWinsWithAWarning) {
  for (const char* other : {"MaxAttempts", "max_attempts", "maxattempts"}) {
    const Options options = Parsed(WithPolicy(
        absl::StrCat(kSchedule, "\"", other, R"(": 9, "maxAttempts": 3)")));
    EXPECT_EQ(AttemptsUnder(RuleIn(options)), 3u);
    EXPECT_THAT(options.warnings(),
                ElementsAre(HasSubstr("also given as maxAttempts")));
  }
}

TEST(Keys, WrongValueIsAnErrorInAnyLetterCase) {
  EXPECT_THAT(ErrorOf(R"({"UseIdempotencyLevel": true,
                  "MethodConfig": [{"Name": [{}], "Timeout": "2"}]})"),
              HasSubstr("MethodConfig[0].Timeout must be a duration"));
  EXPECT_THAT(
      ErrorOf(WithPolicy(R"("MaxAttempts": 0, "InitialBackoff": "1s")")),
      HasSubstr("must be 1 or more"));
}

TEST(Names, WithAnUnknownKeyMatchNothing) {
  const Options options = Parsed(
      R"({"methodConfig": [{"name": [{"servise": "a.Reads"}], "timeout": "1s",
                            "waitForReady": true}]})");
  EXPECT_EQ(RuleIn(options), nullptr);
  EXPECT_EQ(internal::Settings::Of(options).grpc_config, "{}");
  EXPECT_THAT(options.warnings(), Contains(HasSubstr("matches nothing")));
}

TEST(Names, ThatAreWholeKeepMatchingBesideAnUnknownKey) {
  const Options options = Parsed(R"({"methodConfig": [
      {"name": [{}], "hedgingPolicy": {"maxAttempts": 2}},
      {"name": [{"service": "a.B", "method": "C", "comment": "never retry"}]}]})");
  EXPECT_EQ(RuleIn(options), nullptr);
}

TEST(Names, GainNothingFromAnEmptyKey) {
  // Keys are converted in a random order, and only some orders show the fault.
  for (int i = 0; i < 50; ++i) {
    const Options options = Parsed(R"({"": {"timeout": "2s"}, "methodConfig": [
        {"name": [{"service": "a.Other"}], "": {"service": "a.B"},
         "timeout": "1s"}]})");
    ASSERT_EQ(RuleIn(options), nullptr);
    ASSERT_EQ(options.FindRule("a.Other", "C").value().timeout, Seconds(1));
    ASSERT_THAT(options.warnings(), ElementsAre(HasSubstr("not a known key"),
                                                HasSubstr("not a known key")));
  }
}

TEST(Values, BeyondOurRangesCountAsTheNearest) {
  EXPECT_THAT(
      Parsed(WithEntry(R"("maxResponseMessageBytes": 4294967295)")).warnings(),
      IsEmpty());
  const Options options = Parsed(WithEntry(R"("timeout": "315576000000s")"));
  EXPECT_EQ(RuleIn(options)->timeout, Hours(24 * 36525));
  EXPECT_THAT(options.warnings(), ElementsAre(HasSubstr("100 years")));
  const Options absurd =
      Parsed(WithPolicy(kSchedule + R"("maxAttempts": 100000000)"));
  EXPECT_THAT(absurd.warnings(), ElementsAre(HasSubstr("reads it as 5")));
}

TEST(Values, ThatGrpcIgnoresAreLeftOutAloneWithAWarning) {
  const Options options = Parsed(WithEntry(
      R"("timeout": "9s", "hedgingPolicy": {}, "retryPolicy": {)" + kSchedule +
      R"("maxAttempts": 3, "perAttemptRecvTimeout": "soon"})"));
  EXPECT_EQ(AttemptsUnder(RuleIn(options)), 3u);
  EXPECT_EQ(RuleIn(options)->timeout, Seconds(9));
  EXPECT_THAT(options.warnings(),
              ElementsAre(HasSubstr("perAttemptRecvTimeout is ignored"),
                          HasSubstr("hedgingPolicy is ignored")));
}

TEST(Values, WrongHedgingDelayTakesItsWholePolicyOut) {
  EXPECT_EQ(
      RuleIn(Parsed(WithEntry(
          R"("hedgingPolicy": {"maxAttempts": 3, "hedgingDelay": 500})"))),
      nullptr);
}

TEST(Values, ThatGrpcAcceptsAllLoad) {
  const std::string shape = R"({
    "retryThrottling": {"maxTokens": $10$, "tokenRatio": $0.1$},
    "loadBalancingPolicy": $"round_robin"$, "healthCheckConfig": ${}$,
    "methodConfig": [{"name": [{"service": $"a.B"$, "method": $"C"$}],
      "timeout": $"1s"$, "waitForReady": $true$, "hedgingPolicy": $null$,
      "maxRequestMessageBytes": $1$, "maxResponseMessageBytes": $1$,
      "retryPolicy": {"maxAttempts": $2$, "initialBackoff": $"1s"$,
        "maxBackoff": $"1s"$, "backoffMultiplier": $1$,
        "perAttemptRecvTimeout": $"1s"$,
        "retryableStatusCodes": [$"ABORTED"$]}},
      {"name": $[{}]$, "hedgingPolicy": {"maxAttempts": $2$,
        "hedgingDelay": $"1s"$, "nonFatalStatusCodes": $[]$}}]})";
  const Texts parts = absl::StrSplit(shape, '$');
  const Texts odd = absl::StrSplit(
      R"(null|true|0|1|-1|0.0001|2.5|5000|1e3|2147483648|4294967295|1e30|""|)"
      R"("1"|" 3"|"0s"|"1.s"|".5s"|" 1s "|"+1s"|"-1s"|"1.000000001s"|)"
      R"("315576000000s"|"OK"|"a b"|[]|{}|[{}]|{"maxAttempts": 2})",
      '|');
  int accepted = 0;
  for (size_t hole = 1; hole < parts.size(); hole += 2) {
    for (const std::string& value : odd) {
      Texts filled = parts;
      filled[hole] = value;
      const std::string json = absl::StrJoin(filled, "");
      if (!grpc::experimental::ValidateServiceConfigJSON(json).empty())
        continue;
      ++accepted;
      EXPECT_EQ(ErrorOf(json), "") << parts[hole - 1] << value;
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST(OtherKinds, OfFileAreNamed) {
  EXPECT_THAT(ErrorOf("# Retries\nmethodConfig:\n  - name: [{}]\n"),
              HasSubstr("YAML"));
  EXPECT_THAT(ErrorOf("---\n{}"), HasSubstr("YAML"));
  EXPECT_THAT(ErrorOf(R"(grpc_config=[{"serviceConfig": {}}])"),
              HasSubstr("DNS record"));
  EXPECT_THAT(ErrorOf(R"([{"serviceConfig": {}}])"),
              HasSubstr(R"(the object under "serviceConfig")"));
  EXPECT_THAT(ErrorOf(R"([{"name": [{}]}])"), HasSubstr("methodConfig"));
}

TEST(Refusal, ShowsTheWarningsToo) {
  EXPECT_THAT(ErrorOf(WithPolicy(R"("maxAttempts": 3, "initalBackoff": "1s")")),
              AllOf(HasSubstr("initialBackoff is required"),
                    HasSubstr("\nwarning: methodConfig[0].retryPolicy."
                              "initalBackoff is not a known key")));
}

}  // namespace
}  // namespace grpc_retry::test
