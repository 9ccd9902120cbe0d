// Slips that would make a config less safe than its author meant.
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

std::string AtTheTop(const std::string& keys) { return "{" + keys + "}"; }

std::string InRetries(const std::string& keys) {
  return WithPolicy(kSchedule + R"("maxAttempts": 3, )" + keys);
}

std::string BesideRetries(const std::string& keys) {
  return WithEntry(keys + R"(, "retryPolicy": {)" + kSchedule +
                   R"("maxAttempts": 3})");
}

std::string InHedging(const std::string& keys) {
  return WithEntry(R"("hedgingPolicy": {"maxAttempts": 3, )" + keys + "}");
}

// Several of these have only gRPC's keys, and gRPC itself accepts them.
TEST(Slips, AreErrorsThatNameTheKeyAndTheRightOne) {
  for (
      const auto& [json, error] : Cases{
          {AtTheTop(R"("useIdempotencyLevel": "true")"),
           "useIdempotencyLevel must be true or false"},
          {AtTheTop(R"("useIdempotencyLevel": 1)"),
           "useIdempotencyLevel must be true or false"},
          {AtTheTop(R"("useIdempotenceLevels": true)"),
           R"(did you mean "useIdempotencyLevel"?)"},
          {AtTheTop(R"("IDEMPOTENCY_LEVEL": true)"),
           R"(did you mean "useIdempotencyLevel"?)"},
          {BesideRetries(R"("useIdempotencyLevel": true)"),
           R"("useIdempotencyLevel" belongs at the top)"},
          {InRetries(R"("atMostOne": true)"),
           R"(atMostOne is not a known key; did you mean "atMostOnce"?)"},
          {BesideRetries(R"("at_most_once": true)"),
           R"(at_most_once has no effect here; "atMostOnce" belongs in)"},
          {AtTheTop(R"("atMostOnce": true)"), R"("atMostOnce" belongs in)"},
          {InHedging(R"("atMostOnce": true)"), R"("atMostOnce" belongs in)"},
          {WithEntry(R"("idempotent": "true")"),
           "idempotent must be true or false"},
          {WithEntry(R"("idempotant": true)"), R"(did you mean "idempotent"?)"},
          {WithEntry(R"("isIdempotent": true)"),
           R"(did you mean "idempotent"?)"},
          {AtTheTop(R"("idempotent": true)"),
           R"("idempotent" belongs in an entry)"},
          {InRetries(R"("idempotent": true)"),
           R"("idempotent" belongs in an entry)"},
          {R"({"methodConfig": [{"name": [{"idempotent": true}]}]})",
           R"("idempotent" belongs in an entry)"},
          {WithPolicy(kSchedule + R"("maxAttempt": 2)"),
           R"(did you mean "maxAttempts"?)"},
          {WithPolicy(kSchedule + R"("maxRetries": 2)"),
           R"(did you mean "maxAttempts"?)"},
          {WithEntry(
               R"("maxAttempts": 2, "retryPolicy": {"constantBackoff": "1s"})"),
           R"("maxAttempts" belongs in)"},
          {InHedging(R"("hedgeDelay": "1s")"),
           R"(did you mean "hedgingDelay"?)"},
          {AtTheTop(R"("preset": "recomended")"),
           R"(preset must be "recommended", got "recomended")"},
          {AtTheTop(R"("killSwitch": "true")"),
           "killSwitch must be true or false"},
          {AtTheTop(R"("kilSwitch": true)"), R"(did you mean "killSwitch"?)"},
          {BesideRetries(R"("killSwitch": true)"),
           R"("killSwitch" belongs at the top)"},
          {AtTheTop(R"("preset": true)"), "preset must be text"},
          {AtTheTop(R"("presets": "recommended")"),
           R"(did you mean "preset"?)"}}) {
    const std::string errors = ErrorOf(json);
    EXPECT_THAT(errors.substr(0, errors.find("\nwarning")), HasSubstr(error))
        << json;
  }
}

TEST(Slips, ThatChangeNothingStayWarnings) {
  for (const std::string& json :
       {AtTheTop(R"("useIdempotencyLevel": "false")"),
        AtTheTop(R"("useIdempotencyLevel": 0)"), AtTheTop(R"("reset": true)"),
        BesideRetries(R"("atMostOnce": false)"),
        BesideRetries(R"("idempotencyKy": true)"),
        InRetries(R"("atMostOnce": true, "atMostOne": true)"),
        InRetries(R"("//atMostOnce": true)"),
        InRetries(R"("atLeastOnce": true)"), InRetries(R"("maxAttempt": 2)"),
        InHedging(R"("hedgingDelay": "1s", "hedgeDelay": "1s")"),
        InHedging(R"("maxExtraLoad": 0.1, "hedgeDelay": "1s")")}) {
    ASSERT_EQ(ErrorOf(json), "") << json;
    EXPECT_THAT(Parsed(json).warnings(), testing::SizeIs(1)) << json;
  }
}

TEST(IdempotentInAFile, DeclaresItsEntrysMethodsAndNoOthers) {
  Options options = Parsed(R"({"useIdempotencyLevel": true, "methodConfig": [
      {"name": [{"service": "a.B"}], "idempotent": true,
       "hedgingPolicy": {"maxAttempts": 2}},
      {"name": [{"service": "a.B", "method": "Put"}],
       "hedgingPolicy": {"maxAttempts": 2}}]})");
  EXPECT_EQ(internal::Settings::Of(options).grpc_config, "{}");
  EXPECT_EQ(RepeatabilityIn(options), Repeatability::kRepeatable);
  EXPECT_EQ(RepeatabilityIn(options, "/a.B/Put"), Repeatability::kAtMostOnce);
  const Rule copy = options.FindRule("a.B", "C").value();
  options.SetMethodRule("a.B", "C", copy).SetMethodRule("x.Y", "Z", copy);
  EXPECT_EQ(RepeatabilityIn(options), Repeatability::kRepeatable);
  EXPECT_EQ(RepeatabilityIn(options, "/x.Y/Z"), Repeatability::kAtMostOnce);
}

TEST(IdempotentInAFile, WarnsWhereItCannotDoWhatItSeemsTo) {
  EXPECT_THAT(Parsed(WithEntry(R"("idempotent": true)")).warnings(),
              ElementsAre(HasSubstr("retries nothing by itself")));
  EXPECT_THAT(Parsed(BesideRetries(R"("idempotent": false)")).warnings(),
              ElementsAre(HasSubstr("policy repeats calls")));
}

}  // namespace
}  // namespace grpc_retry::test
