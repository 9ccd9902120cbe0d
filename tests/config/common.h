// What most tests of configs need.
#ifndef GRPC_RETRY_TESTS_CONFIG_COMMON_H_
#define GRPC_RETRY_TESTS_CONFIG_COMMON_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "grpc_retry/testkit.h"
#include "interceptor/src/options/repeatability.h"
#include "interceptor/src/options/settings.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {

// A config with one default entry, which has these keys.
inline std::string WithEntry(const std::string& keys) {
  return absl::StrCat(R"({"methodConfig": [{"name": [{}], )", keys, "}]}");
}

// The same, for the keys of its retry policy.
inline std::string WithPolicy(const std::string& keys) {
  return WithEntry(absl::StrCat(R"("retryPolicy": {)", keys, "}"));
}

// The keys of an exponential schedule, and a comma.
inline const std::string kSchedule =
    R"("initialBackoff": "1s", "maxBackoff": "4s", "backoffMultiplier": 2,
       "retryableStatusCodes": ["UNAVAILABLE"], )";

inline Options Parsed(const std::string& json) {
  absl::StatusOr<Options> options = ParseConfig(json);
  Require(options.ok(), options.status().ToString());
  return *options;
}

inline std::string ErrorOf(const std::string& json) {
  return std::string(ParseConfig(json).status().message());
}

inline const Rule* RuleIn(const Options& options,
                          const std::string& method = "/a.B/C") {
  return internal::Settings::Of(options).FindRule(method);
}

using internal::Repeatability;

// For a method that has a rule.
inline Repeatability RepeatabilityIn(const Options& options,
                                     const std::string& method = "/a.B/C") {
  const Rule* const rule = RuleIn(options, method);
  Require(rule != nullptr, "a rule for " + method);
  return RepeatabilityOf(internal::Settings::Of(options), method, {*rule});
}

// How many attempts a call that always fails makes, up to 1,000.
inline size_t AttemptsUnder(const Rule* rule) {
  return rule == nullptr ? 1 : testkit::Delays(rule->policy, 999).size() + 1;
}

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_CONFIG_COMMON_H_
