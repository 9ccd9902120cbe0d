#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

using internal::Settings;

auto FieldsOf(const Options& options) {
  const CircuitBreaker breaker =
      Settings::Of(options).protections.breaker.value();
  return std::tuple(breaker.failure_ratio, breaker.minimum_attempts,
                    breaker.window, breaker.open_for, breaker.hold_for,
                    breaker.max_held_calls);
}

TEST(PresetInAFile, IsRecommendedOptions) {
  const Options options = Parsed(R"({"preset": "recommended"})");
  const Settings& settings = Settings::Of(options);
  EXPECT_EQ(FieldsOf(options), FieldsOf(RecommendedOptions()));
  EXPECT_TRUE(settings.protections.steering &&
              settings.retry_transport_failures && settings.budget);
  EXPECT_FALSE(settings.protections.throttling);
  EXPECT_EQ(AttemptsUnder(RuleIn(options)), 5);
  EXPECT_EQ(settings.grpc_config, "{}");
  EXPECT_THAT(options.warnings(), IsEmpty());
}

TEST(PresetInAFile, IsChangedOnlyWhereTheFileSays) {
  const Options options =
      Parsed(R"({"preset": " Recommended", "steering": false,
      "retryTransportFailures": false, "circuitBreaker": {"holdFor": "3s"},
      "methodConfig": [{"name": [{"service": "a.B"}], "timeout": "1s"}]})");
  const Settings& settings = Settings::Of(options);
  EXPECT_FALSE(settings.protections.steering ||
               settings.retry_transport_failures);
  EXPECT_EQ(
      FieldsOf(options),
      std::tuple(0.95, 10, Seconds(10), Milliseconds(250), Seconds(3), 10'000));
  EXPECT_EQ(RuleIn(options)->timeout, Seconds(1));
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/x.Y/Z")), 5);
}

TEST(PresetInAFile,
     GivesItsRuleToAnEntryWithNoPolicyAndWiderEntriesGiveNothing) {
  const Options options = Parsed(R"({"preset": "recommended", "methodConfig": [
      {"name": [{}], "timeout": "5s", "idempotent": true},
      {"name": [{"service": "a.B"}], "timeout": "9s", "idempotent": true,
       "hedgingPolicy": {"maxAttempts": 2}},
      {"name": [{"service": "a.B", "method": "C"}], "idempotencyKey": true}]})");
  EXPECT_THAT(options.warnings(), IsEmpty());
  const Rule& wide = *RuleIn(options, "/x.Y/Z");
  EXPECT_EQ(AttemptsUnder(&wide), 5);
  EXPECT_EQ(wide.timeout, Seconds(5));
  EXPECT_EQ(wide.max_server_delay, Seconds(30));
  EXPECT_EQ(RepeatabilityIn(options, "/x.Y/Z"), Repeatability::kRepeatable);
  const Rule& narrow = *RuleIn(options);
  EXPECT_EQ(AttemptsUnder(&narrow), 5);
  EXPECT_TRUE(narrow.idempotency_key && !narrow.hedging);
  EXPECT_EQ(narrow.timeout, absl::InfiniteDuration());
  EXPECT_EQ(RepeatabilityIn(options), Repeatability::kUndeclared);
}

TEST(PresetInAFile, HasItsRetriesTurnedOffByOneAttempt) {
  for (const char* keys :
       {R"("retryPolicy": {"maxAttempts": 1})", R"("maxAttempts": 1)"}) {
    Options options =
        Parsed(R"({"preset": "recommended", )" + WithEntry(keys).substr(1));
    EXPECT_EQ(AttemptsUnder(RuleIn(options)), 1) << keys;
    options.Amend("", "", [](Rule& rule) { rule.policy = MaxTries(2); });
    EXPECT_TRUE(RuleIn(options)->codes.Contains(grpc::UNAVAILABLE)) << keys;
  }
}

TEST(PresetInAFile, TakesOnlyTimeoutsGuardsAndDeclarationsFromTheArguments) {
  const Options given = Parsed(R"({"methodConfig": [
      {"name": [{}], "timeout": "2s", "hedgingPolicy": {"maxAttempts": 2}},
      {"name": [{"service": "a.Reads"}], "idempotent": true},
      {"name": [{"service": "a.Writes"}],
       "retryPolicy": {"maxAttempts": 1, "atMostOnce": true}}]})");
  Options merged;
  Settings::Of(merged) = *internal::ForChannel(
      std::make_shared<Settings>(
          Settings::Of(Parsed(R"({"preset": "recommended"})"))),
      &Settings::Of(given));
  EXPECT_EQ(RuleIn(merged)->timeout, Seconds(2));
  EXPECT_EQ(RepeatabilityIn(merged), Repeatability::kUndeclared);
  EXPECT_EQ(RepeatabilityIn(merged, "/a.Reads/C"), Repeatability::kRepeatable);
  EXPECT_EQ(RepeatabilityIn(merged, "/a.Writes/C"), Repeatability::kAtMostOnce);
}

TEST(PresetInAFile, HasAStrictBreakerOnlyIfTheFileSaysWhenItOpens) {
  const auto is_strict = [](const std::string& keys) {
    return Settings::Of(
               Parsed(R"({"preset": "recommended", "circuitBreaker": {)" +
                      keys + "}}"))
        .protections.is_strict();
  };
  EXPECT_FALSE(is_strict(
      R"("holdFor": "3s", "openFor": "1s", "maxHeldCalls": 5, "maxHeldBytes": 9)"));
  for (const char* key : {R"("failureRatio": 0.5)", R"("minimumAttempts": 5)",
                          R"("window": "5s")"}) {
    EXPECT_TRUE(is_strict(key)) << key;
  }
  EXPECT_TRUE(Settings::Of(Parsed(R"({"circuitBreaker": {"holdFor": "3s"}})"))
                  .protections.is_strict());
}

TEST(AttemptTimeoutInAFile, IsSentToTheServerIfItsEntrySaysSo) {
  const Options options = Parsed(WithEntry(R"("sendAttemptTimeout": true,
      "hedgingPolicy": {"maxAttempts": 2, "hedgingDelay": "1s",
                        "perAttemptRecvTimeout": "2s"})"));
  EXPECT_THAT(options.warnings(), IsEmpty());
  EXPECT_TRUE(RuleIn(options)->send_attempt_timeout);
}

TEST(ProtectionsInAFile, AreTurnedOffByFalse) {
  const Options options = Parsed(R"({"preset": "recommended", "steering": false,
      "circuitBreaker": false, "adaptive_throttling": false})");
  EXPECT_FALSE(Settings::Of(options).protections.any());
  EXPECT_EQ(Settings::Of(options).grpc_config, "{}");
  EXPECT_THAT(options.warnings(), IsEmpty());
}

TEST(ProtectionsInAFile, HaveEveryFieldOfThoseInCode) {
  const Options options = Parsed(R"({"steering": true,
      "circuitBreaker": {"failureRatio": 0.25, "minimumAttempts": 3, "window": "4s",
                         "openFor": "5s", "holdFor": "6s", "maxHeldCalls": 7},
      "adaptiveThrottling": {"attemptsPerAccept": 1.5, "window": "8s"}})");
  EXPECT_EQ(FieldsOf(options),
            std::tuple(0.25, 3, Seconds(4), Seconds(5), Seconds(6), 7));
  const internal::Protections& protections = Settings::Of(options).protections;
  const AdaptiveThrottling throttling = protections.throttling.value();
  EXPECT_EQ(throttling.attempts_per_accept, 1.5);
  EXPECT_EQ(throttling.window, Seconds(8));
  EXPECT_TRUE(protections.steering);
  EXPECT_EQ(Settings::Of(options).grpc_config, "{}");
}

TEST(ProtectionsInAFile, AWrongValueIsIgnoredWithAWarningThatNamesIt) {
  const std::map<std::string, std::string> warnings = {
      {R"("preset": "none")",
       R"(preset is ignored: it must be "recommended", got "none")"},
      {R"("preset": false)", "preset must be text"},
      {R"("steering": "on")", "steering must be true or false"},
      {R"("circuitBreaker": true)", "circuitBreaker must be an object"},
      {R"("circuitBreaker": {"holdFor": 10})",
       "circuitBreaker.holdFor must be a duration"},
      {R"("circuitBreaker": {"holdFro": "1s"})",
       R"(circuitBreaker.holdFro is not a known key; did you mean "holdFor"?)"},
      {R"("circuitBreaker": {"failureRatio": 50})",
       "failureRatio is ignored: it must be at most 1, got 50"},
      {R"("circuitBreaker": {"window": "0s"})",
       "window is ignored: it must be at least 100ms"},
      {R"("adaptiveThrottling": {"attemptsPerAccept": 1})",
       "must be at least 1.1, got 1"}};
  for (const auto& [keys, warning] : warnings) {
    EXPECT_THAT(Parsed("{" + keys + "}").warnings(),
                ElementsAre(HasSubstr(warning)));
  }
}

TEST(ProtectionsInCode, AreClamped) {
  EXPECT_EQ(FieldsOf(Options().SetCircuitBreaker(CircuitBreaker{
                NAN, -1, {}, absl::InfiniteDuration(), Seconds(-1), 0})),
            std::tuple(0.001, 1, Milliseconds(100), Hours(24), Seconds(0), 0));
}

TEST(ProtectionsInAFile,
     AnOpenCircuitSurvivesAReloadUnlessTheBreakerIsRemoved) {
  const Options breaking =
      Parsed(R"({"circuitBreaker": {"minimumAttempts": 1, "openFor": "1h"}})");
  Server server({Fail(), Answer()});
  LiveOptions live(breaking);
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  CallUnary(channel);
  live.Replace(breaking);
  EXPECT_EQ(CallUnary(channel).code(), grpc::UNAVAILABLE);
  live.Replace(Options(Never()).SetSteering(true));
  EXPECT_EQ(CallUnary(channel).code(), grpc::OK);
}

}  // namespace
}  // namespace grpc_retry::test
