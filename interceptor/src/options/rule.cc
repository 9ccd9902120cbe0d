#include "grpc_retry/rule.h"

#include <algorithm>

#include "interceptor/src/options/settings.h"
#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/policy/wrapper.h"

namespace grpc_retry {
namespace {

// A server may send any number as its code.
uint32_t Bit(grpc::StatusCode code) {
  const auto number = static_cast<uint32_t>(code);
  return number < 32 ? uint32_t{1} << number : 0;
}

Policy StopAs(StopReason reason) {
  return internal::MakePolicy(
      [reason](const Failure&) { return Decision::Stop(reason); });
}

}  // namespace

Codes Codes::Default() {
  Codes codes = {grpc::UNAVAILABLE};
  codes.with_delay_ = Bit(grpc::RESOURCE_EXHAUSTED);
  return codes;
}

Codes::Codes(std::initializer_list<grpc::StatusCode> codes) {
  for (const grpc::StatusCode code : codes) Add(code);
}

void Codes::Add(grpc::StatusCode code) { always_ |= Bit(code); }

bool Codes::Contains(grpc::StatusCode code) const {
  return (always_ & Bit(code)) != 0;
}

bool Codes::ContainsWithDelay(grpc::StatusCode code) const {
  return ((always_ | with_delay_) & Bit(code)) != 0;
}

struct internal::PolicyParts {
  // The limit of a policy that Hedged made, and 0 for any other policy.
  static int& HedgedTries(Policy& policy) { return policy.hedged_tries_; }
  static const Policy::Interface* Implementation(const Policy& policy) {
    return policy.implementation_.get();
  }
};

Rule Hedged(const Hedging& hedging) {
  Rule rule(MaxTries(hedging.max_attempts));
  internal::PolicyParts::HedgedTries(rule.policy) =
      std::max(hedging.max_attempts, 1);
  rule.hedging = hedging;
  return rule;
}

Rule internal::Normalize(Rule rule) {
  const int tries = PolicyParts::HedgedTries(rule.policy);
  if (tries > 0 && rule.hedging && rule.hedging->max_attempts > tries) {
    rule.policy = Hedged(*rule.hedging).policy;
  }
  return rule;
}

bool internal::AllowsRetry(const Policy& policy) {
  const absl::Status status = absl::UnavailableError("");
  return !policy.Decide({1, 0, {}, {}, status, ThreadRandom()}).stop_reason();
}

bool internal::IsSamePolicy(const Policy& one, const Policy& other) {
  return PolicyParts::Implementation(one) == PolicyParts::Implementation(other);
}

Policy internal::NoPolicy() {
  static const Policy* const policy = new Policy(StopAs(StopReason::kNoPolicy));
  return *policy;
}

const Rule& internal::NoRule() {
  static const Rule* const rule = new Rule(StopAs(StopReason::kNoRule));
  return *rule;
}

bool internal::HasPolicy(const Rule& rule) {
  // One copy, so that calls do not contend for its reference count.
  static const Policy* const none = new Policy(NoPolicy());
  return !IsSamePolicy(rule.policy, *none) &&
         !IsSamePolicy(rule.policy, NoRule().policy);
}

}  // namespace grpc_retry
