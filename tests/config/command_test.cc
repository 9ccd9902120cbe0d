// The grpc-retry command, run as a user runs it.
#include <sys/resource.h>

#include "absl/strings/str_replace.h"
#include "google/protobuf/descriptor.pb.h"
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

TEST_F(Command, CheckNamesMethodsThatRepeatWithNoIdempotencyLevel) {
  google::protobuf::FileDescriptorSet set;
  echo::Note::descriptor()->file()->CopyTo(set.add_file());
  folder_.Write("set", set.SerializeAsString());
  const std::string rest = R"("preset": "recommended", "methodConfig": [
      {"name": [{"service": "echo.Echo", "method": "Unary"}],
       "hedgingPolicy": {"maxAttempts": 2}},
      {"name": [{"service": "echo.Echo", "method": "Chat"}], "timeout": "1s"}]})";
  folder_.Write("a", "{" + rest);
  folder_.Write("b", R"({"useIdempotencyLevel": true, )" + rest);
  EXPECT_EQ(Run("check --descriptor-set @set @a @b").text,
            R"(@a: /echo.Echo/Unary is hedged, but declares no idempotency_level
@a: /echo.Echo/Upload is retried, but declares no idempotency_level
@a: OK
@b: OK
)");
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
