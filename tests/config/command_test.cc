// The grpc-retry command, run as a user runs it.
#include <sys/resource.h>

#include "absl/strings/str_replace.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/unknown_field_set.h"
#include "google/protobuf/util/json_util.h"
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

class Command : public testing::Test {
 protected:
  // In `words` and in the output, @ stands for the test's folder.
  Output Run(const std::string& words, const std::string& errors = "&1") {
    const std::string folder = folder_.path() + "/";
    Output output = RunShell(absl::StrCat(
        GRPC_RETRY_COMMAND " ", absl::StrReplaceAll(words, {{"@", folder}}),
        " 2>", errors));
    absl::StrReplaceAll({{folder, "@"}}, &output.text);
    return output;
  }

  const TemporaryFolder folder_;
};

TEST_F(Command, HelpSucceedsAndABadCommandLineExitsWithTwo) {
  EXPECT_THAT(Run("--help").text, HasSubstr("Usage:"));
  EXPECT_EQ(Run("check --help").exit_code, 0);
  for (const char* words :
       {"", "chek a", "check", "check --what a", "explain a",
        "explain a Method", "check --json a"}) {
    EXPECT_EQ(Run(words).exit_code, 2) << words;
  }
}

TEST_F(Command, CheckReportsEveryFileAndFailsOnErrorsOrIfStrict) {
  folder_.Write("odd", R"({"x": 1})");
  folder_.Write("bad", "{,}");
  EXPECT_EQ(Run("check @odd").exit_code, 0);
  EXPECT_EQ(Run("check --strict @odd").exit_code, 1);
  const Output output = Run("check @missing @bad @odd");
  EXPECT_EQ(output.exit_code, 1);
  EXPECT_EQ(output.text,
            "error: @missing: cannot be read: No such file or directory\n"
            "error: @bad: line 1: JSON does not allow a trailing comma\n"
            "warning: @odd: x is not a known key\n"
            "@odd: OK, with 1 warning\n");
}

TEST_F(Command, CheckReadsTheLargestFileOfEmptyEntriesInLittleMemory) {
  std::string json = R"({"methodConfig": [)";
  while (json.size() < (4 << 20) - 100) json += "{},";
  json += R"({"name": [{}], "timeout": "7s"}]})";
  folder_.Write("a", json);
  EXPECT_THAT(Run("explain @a /a.B/C", "/dev/null").text, HasSubstr("7s"));
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  // A child begins as a copy of this process, whatever that has grown to.
  rusage own{};
  getrusage(RUSAGE_SELF, &own);
  EXPECT_LT(children.ru_maxrss, own.ru_maxrss + 300'000);
}

TEST_F(Command, CheckFindsNamesThatDoNotExistAndMethodsWithNoRule) {
  google::protobuf::FileDescriptorSet set;
  echo::Note::descriptor()->file()->CopyTo(set.add_file());
  folder_.Write("set", set.SerializeAsString());
  folder_.Write("a", R"({"methodConfig": [{"timeout": "1s", "name": [
      {"service": "Echo"}, {"service": "echo.Echo", "method": "Uplaod"},
      {"service": "echo.Echo", "method": "Chat"}]}]})");
  EXPECT_EQ(
      Run("check --descriptor-set @set @a").text,
      R"(warning: @a: methodConfig[0].name[0] names the service "Echo", which does not exist; did you mean "echo.Echo"?
warning: @a: methodConfig[0].name[1] names the method "Uplaod", which echo.Echo does not have; did you mean "Upload"?
@a: no rule for /echo.Echo/Unary
@a: no rule for /echo.Echo/Download
@a: no rule for /echo.Echo/Upload
@a: OK, with 2 warnings
)");
  EXPECT_THAT(Run("check --descriptor-set @a @a").text,
              HasSubstr("is not a descriptor set"));
}

TEST_F(Command, CheckNamesMethodsThatAreNotDeclaredIdempotent) {
  google::protobuf::FileDescriptorSet set;
  echo::Note::descriptor()->file()->CopyTo(set.add_file());
  folder_.Write("set", set.SerializeAsString());
  const std::string rest = R"("preset": "recommended", "methodConfig": [
      {"name": [{"service": "echo.Echo", "method": "Unary"}],
       "hedgingPolicy": {"maxAttempts": 2}},
      {"name": [{"service": "echo.Echo", "method": "Chat"}],
       "retryPolicy": {"maxAttempts": 1}}]})";
  folder_.Write("a", "{" + rest);
  folder_.Write("b", R"({"useIdempotencyLevel": true, )" + rest);
  EXPECT_EQ(Run("check --descriptor-set @set @a @b").text,
            R"(@a: /echo.Echo/Unary is hedged, but is not declared idempotent
@a: /echo.Echo/Upload is undeclared, so a call that may have run is not retried
@a: OK
@b: OK
)");
}

TEST_F(Command, CountsAnHttpGetAndAnEntrysOwnDeclaration) {
  google::protobuf::FileDescriptorSet set;
  echo::Note::descriptor()->file()->CopyTo(set.add_file());
  // This gives Unary the option (google.api.http) = {get: "/a"}.
  set.mutable_file(0)
      ->mutable_service(0)
      ->mutable_method(0)
      ->mutable_options()
      ->mutable_unknown_fields()
      ->AddLengthDelimited(72295728, "\x12\x02/a");
  folder_.Write("set", set.SerializeAsString());
  folder_.Write("a", R"({"preset": "recommended", "methodConfig": [
      {"name": [{"service": "echo.Echo", "method": "Chat"}], "idempotent": true}]})");
  EXPECT_EQ(Run("check --descriptor-set @set @a").text,
            "@a: /echo.Echo/Upload is undeclared, so a call that may have run "
            "is not retried\n@a: OK\n");
  EXPECT_THAT(
      Run("explain @a /echo.Echo/Unary").text,
      AllOf(HasSubstr("not declared"), HasSubstr("only if it was never sent"),
            HasSubstr("SetIdempotent")));
  for (const char* words : {"explain --descriptor-set @set @a /echo.Echo/Unary",
                            "explain @a /echo.Echo/Chat"}) {
    EXPECT_THAT(Run(words).text,
                AllOf(HasSubstr("yes, it is declared idempotent"),
                      HasSubstr("stops by attempt 5")));
  }
}

TEST_F(Command, ExplainAsJsonGivesThePresetsRuleAsAnEntryThatDoesTheSame) {
  folder_.Write("a", R"({"preset": "recommended", "methodConfig": [
      {"name": [{"service": "a.B"}], "timeout": "3s", "idempotent": true}]})");
  const auto delays = [](const Rule& rule) {
    testkit::SeededRandom random(1);
    return testkit::Delays(rule.policy, 99, random);
  };
  const Rule preset = RecommendedOptions().FindRule("", "").value();
  for (const std::string method : {"/a.B/C", "/x.Y/Z"}) {
    const Options copy = Parsed(R"({"methodConfig": [)" +
                                Run("explain --json @a " + method).text + "]}");
    const Rule* const rule = RuleIn(copy, method);
    ASSERT_NE(rule, nullptr);
    EXPECT_EQ(delays(*rule), delays(preset));
    EXPECT_EQ(rule->max_server_delay, preset.max_server_delay);
    EXPECT_EQ(rule->at_most_once, method == "/x.Y/Z");
    EXPECT_EQ(rule->timeout == Seconds(3), method == "/a.B/C");
  }
}

TEST_F(Command, ExplainShowsEachDelaysRangeAndTheWorstCase) {
  folder_.Write("a", WithPolicy(kSchedule + R"("maxAttempts": 4)"));
  EXPECT_THAT(Run("explain @a /a.B/C").text,
              AllOf(HasSubstr("uses methodConfig[0], the default"),
                    testing::ContainsRegex("2 +800ms +1.2s  \\.+#+\n"
                                           "3 +1.6s +2.4s  \\.+#+\n"
                                           "4 +3.2s +4.8s  \\.+#+\n"),
                    HasSubstr("Worst-case total of the delays: 8.4s")));
}

TEST_F(Command, ExplainShowsThePresetAndTheChannelsProtections) {
  folder_.Write("a", R"({"preset": "recommended", "adaptiveThrottling": {}})");
  EXPECT_THAT(Run("explain @a /a.B/C").text,
              AllOf(HasSubstr("has the preset's rule"),
                    HasSubstr("holds calls for 10s"), HasSubstr("Steering:"),
                    HasSubstr("2 attempts for each")));
}

TEST_F(Command, ExplainPrintsNoDelayThatAtMostOnceOrTheBudgetRulesOut) {
  folder_.Write(
      "a", WithPolicy(kSchedule + R"("maxAttempts": 4, "atMostOnce": true)"));
  EXPECT_THAT(Run("explain @a /a.B/C").text,
              HasSubstr("No second attempt can be made (at_most_once)"));
  folder_.Write("b",
                R"({"retryThrottling": {"maxTokens": 6, "tokenRatio": 1}, )" +
                    WithPolicy(kSchedule + R"("maxAttempts": 9)").substr(1));
  EXPECT_THAT(Run("explain @b /a.B/C").text,
              AllOf(HasSubstr("stops by attempt 3 (out_of_budget)"),
                    HasSubstr("total of the delays: 3.6s")));
}

class Simulating : public Command {
 protected:
  Simulating() {
    folder_.Write("none", "{}");
    folder_.Write("undeclared", R"({"preset": "recommended"})");
    folder_.Write("preset", R"({"preset": "recommended",
        "methodConfig": [{"name": [{}], "idempotent": true}]})");
    folder_.Write("three", WithPolicy(kSchedule + R"("maxAttempts": 3)"));
  }

  // The numbers among the JSON's members.
  std::map<std::string, double> Figures(const std::string& words) {
    google::protobuf::Struct json;
    const std::string text =
        Run("simulate --json " + words + " /a.B/C", "/dev/null").text;
    Require(google::protobuf::util::JsonStringToMessage(text, &json).ok(),
            text);
    std::map<std::string, double> figures;
    for (const auto& member : json.fields()) {
      if (member.second.has_number_value()) {
        figures[member.first] = member.second.number_value();
      }
    }
    return figures;
  }
};

TEST_F(Simulating, FlakyServerGivesWhatArithmeticDoesAndOneSeedOneResult) {
  const std::string flags =
      "--scenario flaky --failure-rate 0.4 --calls 5000 @three --seed ";
  const auto figures = Figures(flags + "7");
  EXPECT_NEAR(figures.at("successRate"), 1 - 0.4 * 0.4 * 0.4, 0.015);
  EXPECT_NEAR(figures.at("attemptsPerCall"), 1 + 0.4 + 0.4 * 0.4, 0.04);
  EXPECT_EQ(Figures(flags + "7"), figures);
  EXPECT_NE(Figures(flags + "8"), figures);
}

TEST_F(Simulating, EachTroubleCostsCallsThatThePresetSaves) {
  for (const std::string scenario :
       {"restart", "outage --rate 10", "sick-backend --rate 30"}) {
    const auto bare = Figures("@none --scenario " + scenario);
    const auto preset = Figures("@preset --scenario " + scenario);
    EXPECT_LT(bare.at("successRate"), 0.7) << scenario;
    EXPECT_GT(preset.at("successRate"), bare.at("successRate")) << scenario;
    EXPECT_LT(preset.at("secondsToRecover"), 2) << scenario;
  }
  EXPECT_NEAR(Figures("@none --scenario spike").at("peakAttemptsPerSecond"),
              1000, 2);
}

TEST_F(Simulating, RepeatsAnUndeclaredMethodOnlyIfItWasNeverSent) {
  EXPECT_EQ(Figures("@undeclared --calls 1000").at("attemptsPerCall"), 1);
  EXPECT_EQ(Figures("@undeclared --scenario restart").at("successRate"), 1);
  EXPECT_THAT(Run("simulate --calls 100 @undeclared /a.B/C").text,
              AllOf(HasSubstr("is not declared safe to repeat"),
                    HasSubstr("not_idempotent")));
}

TEST_F(Simulating, ComparesTwoFilesInTheTerminalAndInAPicture) {
  folder_.Write("a<b", R"({"methodConfig": [{"name": [{}],
      "hedgingPolicy": {"maxAttempts": 2, "hedgingDelay": "10ms"}}]})");
  EXPECT_THAT(Run("simulate --scenario slow-tail --calls 3000 --svg @svg "
                  "--compare '@a<b' @three /a.B/C")
                  .text,
              AllOf(testing::ContainsRegex("Latency, p99 +200ms +15ms\n"),
                    HasSubstr("successes |███")));
  EXPECT_THAT(RunShell("cat " + folder_.path() + "/svg").text,
              AllOf(HasSubstr("<polyline"), HasSubstr("a&lt;b</text>")));
}

TEST_F(Simulating, PrintsAFilesWarningOnce) {
  folder_.Write("odd", R"({"x": 1})");
  const std::string text = Run("simulate --calls 1 @odd /a.B/C").text;
  EXPECT_THAT(text, HasSubstr("not a known key"));
  EXPECT_EQ(text.find("not a known key"), text.rfind("not a known key"));
}

TEST_F(Simulating, NamesWhatIsWrong) {
  for (const auto& [flags, cause] : std::map<std::string, std::string>{
           {"--scenario flakey", "use one of flaky, restart"},
           {"--failure-rate 40%", R"(from 0 to 1, got "40%")"},
           {"--failure-rate nan", "from 0 to 1"},
           {"--calls 0", "--calls must be from 1"},
           {"--down-for 4s", "has no --down-for"},
           {"--strict", "--strict is for check"}}) {
    const Output output = Run("simulate " + flags + " @three /a.B/C");
    EXPECT_EQ(output.exit_code, 2) << flags;
    EXPECT_THAT(output.text, HasSubstr(cause));
  }
  folder_.Write("storm",
                WithEntry(R"("hedgingPolicy": {"maxAttempts": 2000000000})"));
  EXPECT_THAT(Run("simulate --calls 1 @storm /a.B/C").text,
              HasSubstr("at most 10,000 attempts"));
  EXPECT_EQ(Run("simulate --calls 1 --svg @no/such @three /a.B/C").exit_code,
            1);
}

TEST_F(Command, ExplainAbridgesAHugeSchedule) {
  folder_.Write("a", WithPolicy(kSchedule + R"("maxAttempts": 2147483647)"));
  const Output output = Run("explain @a /a.B/C");
  EXPECT_EQ(output.exit_code, 0);
  EXPECT_LT(output.text.size(), 5000U);
}

TEST_F(Command, ExplainAsJsonPrintsOnlyTheEntry) {
  folder_.Write("a",
                R"({"x": 1, "method_config": [{"name": [{"service": "a.B"}],
      "hedging_policy": {"max_attempts": 2,
                         "non_fatal_status_codes": [14, "aborted"]}}]})");
  EXPECT_EQ(
      absl::StrReplaceAll(Run("explain --json @a /a.B/C", "/dev/null").text,
                          {{" ", ""}, {"\n", ""}}),
      R"({"hedgingPolicy":{"maxAttempts":2,"nonFatalStatusCodes":["UNAVAILABLE","ABORTED"]},"name":[{"service":"a.B"}]})");
  EXPECT_EQ(Run("explain --json @a /x.Y/Z", "/dev/null").text, "{}\n");
}

}  // namespace
}  // namespace grpc_retry::test
