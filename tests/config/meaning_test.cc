// What a valid config means.
#include <algorithm>
#include <fstream>
#include <sstream>

#include "absl/strings/str_split.h"
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

using testing::AllOf;
using testing::Ge;
using testing::Le;
using testing::SizeIs;

std::vector<absl::Duration> DelaysOf(const std::string& keys) {
  const Options options = Parsed(WithPolicy(keys));
  testkit::SeededRandom random(1);
  return testkit::Delays(RuleIn(options)->policy, 500, random);
}

auto Between(double low, double high) {
  return AllOf(Ge(Seconds(low)), Le(Seconds(high)));
}

TEST(Names, MethodBeatsServiceBeatsDefaultInAnyOrder) {
  std::vector<std::string> entries = {
      R"({"name": [{"service": "a.B", "method": "C"}], "timeout": "1s"})",
      R"({"name": [{"service": "a.B"}], "timeout": "2s"})",
      R"({"name": [{}], "timeout": "3s"})"};
  std::sort(entries.begin(), entries.end());
  do {
    const Options options =
        Parsed(absl::StrCat(R"({"methodConfig": [)", entries[0], ",",
                            entries[1], ",", entries[2], "]}"));
    EXPECT_EQ(RuleIn(options, "/a.B/C")->timeout, Seconds(1));
    EXPECT_EQ(RuleIn(options, "/a.B/D")->timeout, Seconds(2));
    EXPECT_EQ(RuleIn(options, "/a.BB/C")->timeout, Seconds(3));
  } while (std::next_permutation(entries.begin(), entries.end()));
}

TEST(TransportFailures, AreRetriedIfTheFileSaysSo) {
  const auto retried = [](const Options& options) {
    return internal::Settings::Of(options).retry_transport_failures;
  };
  EXPECT_FALSE(retried(Parsed("{}")));
  const Options options = Parsed(R"({"retry_transport_failures": true})");
  EXPECT_TRUE(retried(options));
  EXPECT_THAT(options.warnings(), IsEmpty());
  EXPECT_EQ(internal::Settings::Of(options).grpc_config, "{}");

  const Options wrong = Parsed(R"({"retryTransportFailures": "yes"})");
  EXPECT_FALSE(retried(wrong));
  EXPECT_THAT(wrong.warnings(), ElementsAre(HasSubstr("true or false")));
  const Options twice = Parsed(
      R"({"retryTransportFailures": true, "retry_transport_failures": false})");
  EXPECT_TRUE(retried(twice));
  EXPECT_THAT(twice.warnings(), ElementsAre(HasSubstr("also given")));
}

TEST(Names, EmptyListMatchesNothingAndWarns) {
  const Options options =
      Parsed(R"({"methodConfig": [{"name": [], "timeout": "1s"}]})");
  EXPECT_EQ(RuleIn(options), nullptr);
  EXPECT_THAT(options.warnings(), ElementsAre(HasSubstr("matches nothing")));
}

TEST(Names, RepeatWarnsInOneEntryAndFailsAcrossTwo) {
  EXPECT_THAT(Parsed(R"({"methodConfig": [{"name": [{}, {}]}]})").warnings(),
              ElementsAre(HasSubstr("name[1] repeats")));
  EXPECT_THAT(ErrorOf(R"({"methodConfig": [{"name": [{}]}, {"name": [{}]}]})"),
              HasSubstr("methodConfig[1].name[0] repeats methodConfig[0]"));
}

TEST(Names, SpacesAreTrimmedWithAWarning) {
  const Options options = Parsed(R"({"methodConfig": [
      {"name": [{"service": "a.B", "method": " C"}], "timeout": "1s"}]})");
  EXPECT_NE(RuleIn(options), nullptr);
  EXPECT_THAT(options.warnings(), ElementsAre(HasSubstr("trimmed")));
}

TEST(Entries, OneWithNoPolicyWinsWhole) {
  const Options options = Parsed(R"({"methodConfig": [
      {"name": [{}], "hedgingPolicy": {"maxAttempts": 3}},
      {"name": [{"service": "a.B"}]}]})");
  EXPECT_EQ(RuleIn(options), nullptr);
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/x.Y/Z")), 3U);
}

TEST(Entries, NoneMeansNoRule) {
  EXPECT_EQ(RuleIn(Parsed("{}")), nullptr);
  EXPECT_EQ(RuleIn(Parsed(R"({"methodConfig": []})")), nullptr);
}

TEST(Entries, TimeoutOfZeroIsNoneAndWarns) {
  const Options options = Parsed(WithEntry(R"("timeout": "0s")"));
  EXPECT_EQ(RuleIn(options), nullptr);
  EXPECT_THAT(options.warnings(), ElementsAre(HasSubstr("no timeout")));
}

TEST(MaxAttempts, CountsTheFirstAndHasNoCap) {
  EXPECT_THAT(DelaysOf(kSchedule + R"("maxAttempts": 100)"), SizeIs(99));
  EXPECT_THAT(DelaysOf(R"("maxAttempts": 1)"), IsEmpty());
}

TEST(MaxAttempts, WithoutItTheTimeoutOrElseFiveIsTheLimit) {
  const std::string policy =
      R"("retryPolicy": {)" + kSchedule + R"("atMostOnce": false})";
  const Options timed = Parsed(WithEntry(policy + R"(, "timeout": "9s")"));
  EXPECT_EQ(AttemptsUnder(RuleIn(timed)), 1000U);
  EXPECT_THAT(timed.warnings(), IsEmpty());
  const Options untimed = Parsed(WithEntry(policy));
  EXPECT_EQ(AttemptsUnder(RuleIn(untimed)), 5U);
  EXPECT_THAT(untimed.warnings(), ElementsAre(HasSubstr("5 attempts")));
}

TEST(Codes, EmptyListRetriesNothingAndWarns) {
  const Options options = Parsed(WithPolicy(R"(
      "maxAttempts": 3, "constantBackoff": "1s", "retryableStatusCodes": [])"));
  EXPECT_FALSE(RuleIn(options)->codes.Contains(grpc::UNAVAILABLE));
  EXPECT_THAT(options.warnings(), ElementsAre(HasSubstr("nothing is retried")));
}

TEST(Delays, AreSpreadByAFifthFromTheFirstOn) {
  auto delays = DelaysOf(kSchedule + R"("maxAttempts": 500)");
  EXPECT_THAT(delays[0], AllOf(Between(0.8, 1.2), testing::Ne(Seconds(1))));
  EXPECT_THAT(delays[1], Between(1.6, 2.4));
  std::sort(delays.begin() + 2, delays.end());
  EXPECT_THAT(delays[2], Between(3.2, 3.25));
  EXPECT_THAT(delays.back(), Between(4.75, 4.8));
}

TEST(Delays, FollowEachScheduleAndJitter) {
  const std::string three = R"("maxAttempts": 4, )";
  const std::string exact = three + R"("jitter": {"spread": 0}, )";
  EXPECT_THAT(DelaysOf(exact + R"("constantBackoff": "2s")"), Each(Seconds(2)));
  EXPECT_THAT(
      DelaysOf(exact + R"("adaptiveBackoff": {"initial": "1s", "max": "3s"})"),
      ElementsAre(Seconds(1), Seconds(2), Seconds(3)));
  EXPECT_THAT(
      DelaysOf(three + R"("decorrelatedBackoff": {"base": "1s", "max": "2s"})"),
      Each(Between(1, 2)));
  EXPECT_THAT(DelaysOf(three + R"("errorCountBackoff":
                  {"factor": 2, "base": "2s", "max": "8s"})"),
              ElementsAre(Between(2, 4), Between(4, 8), Seconds(8)));
  EXPECT_THAT(DelaysOf(three + kSchedule + R"("jitter": {"reduce": 0.1})"),
              ElementsAre(Between(0.9, 1), Between(1.8, 2), Between(3.6, 4)));
  EXPECT_THAT(DelaysOf(three + kSchedule + R"("jitter": {"add": "0.1s"})"),
              ElementsAre(Between(1, 1.1), Between(2, 2.1), Between(4, 4.1)));
  EXPECT_THAT(DelaysOf(exact + kSchedule + R"("maxElapsed": "5s")"),
              ElementsAre(Seconds(1), Seconds(2)));
}

TEST(Fields, EachReachesItsRuleOrSetting) {
  const Options options = Parsed(R"({"methodConfig": [
      {"name": [{}], "idempotencyKey": true,
       "retryPolicy": {"maxAttempts": 2, "constantBackoff": "0s",
         "perAttemptRecvTimeout": "1s", "waitForConnection": "2s",
         "maxServerDelay": "3s", "atMostOnce": true}},
      {"name": [{"service": "fixed"}], "hedgingPolicy": {"maxAttempts": 3,
         "hedgingDelay": "4s", "nonFatalStatusCodes": ["ABORTED"]}},
      {"name": [{"service": "tuned"}],
       "hedgingPolicy": {"maxAttempts": 2, "maxExtraLoad": 0.25}}],
      "replayLimits": {"perCallBytes": 5, "perChannelBytes": "6"}})");
  const Rule& rule = *RuleIn(options);
  EXPECT_EQ(rule.attempt_timeout, Seconds(1));
  EXPECT_EQ(rule.wait_for_connection, Seconds(2));
  EXPECT_EQ(rule.max_server_delay, Seconds(3));
  EXPECT_TRUE(rule.at_most_once && rule.idempotency_key);
  const Rule& fixed = *RuleIn(options, "/fixed/M");
  EXPECT_EQ(fixed.hedging->max_attempts, 3);
  EXPECT_EQ(fixed.hedging->delay, Seconds(4));
  EXPECT_TRUE(fixed.codes.Contains(grpc::ABORTED));
  EXPECT_EQ(RuleIn(options, "/tuned/M")->hedging->max_extra_load, 0.25);
  EXPECT_EQ(internal::Settings::Of(options).replay_bytes_per_call, 5U);
  EXPECT_EQ(internal::Settings::Of(options).replay_bytes_per_channel, 6U);
}

TEST(Manual, EveryExampleLoadsWithNoWarning) {
  std::stringstream page;
  page << std::ifstream("docs/config.md").rdbuf();
  const std::vector<std::string> parts =
      absl::StrSplit(page.str(), "```json\n");
  ASSERT_GT(parts.size(), 1U);
  for (size_t i = 1; i < parts.size(); ++i) {
    EXPECT_THAT(Parsed(parts[i].substr(0, parts[i].find("```"))).warnings(),
                IsEmpty());
  }
}

TEST(IdleTimeoutInAFile, IsOursAndAWrongOneIsOnlyAWarning) {
  const Options options =
      Parsed(R"({"methodConfig": [{"name": [{}], "idleTimeout": "90s"}]})");
  EXPECT_EQ(RuleIn(options)->idle_timeout, Seconds(90));
  EXPECT_EQ(internal::Settings::Of(options).grpc_config, "{}");

  const Options wrong = Parsed(
      R"({"methodConfig": [{"name": [{}], "timeout": "1s", "idleTimeout": 90}]})");
  EXPECT_EQ(RuleIn(wrong)->idle_timeout, absl::InfiniteDuration());
  EXPECT_THAT(wrong.warnings(),
              ElementsAre(HasSubstr("idleTimeout is ignored")));
}

}  // namespace
}  // namespace grpc_retry::test
