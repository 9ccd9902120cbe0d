#include "interceptor/src/config/rules.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "grpc_retry/shared_policy.h"
#include "interceptor/src/policy/backoff.h"

namespace grpc_retry::internal {
namespace {

using ProtoDuration = google::protobuf::Duration;

constexpr int kDefaultAttempts = 5;
constexpr int kMostSensibleAttempts = 1000;

void Require(bool present, const Place& place) {
  if (!present) place.Error("is required");
}

void Check(bool holds, absl::string_view range, double value,
           const Place& place) {
  if (!holds) place.Error(absl::StrCat("must be ", range, ", got ", value));
}

// A duration that is required, and above 0.
absl::Duration Positive(bool present, const ProtoDuration& field,
                        const Place& place) {
  Require(present, place);
  if (present && ToDuration(field) == absl::ZeroDuration()) {
    place.Error(R"(must be above 0, got "0s")");
  }
  return ToDuration(field);
}

double Share(double value, const Place& place) {
  Check(value >= 0 && value <= 1, "from 0 to 1", value, place);
  return value;
}

void WarnIfCapped(absl::Duration first, absl::Duration max,
                  const Place& place) {
  if (max == absl::ZeroDuration() || first <= max) return;
  place.Warn(absl::StrCat("is ", absl::FormatDuration(max),
                          ", which cuts short even the first delay of ",
                          absl::FormatDuration(first)));
}

Policy ReadExponential(const v1::RetryPolicy& policy, const Place& place) {
  const absl::Duration initial =
      Positive(policy.has_initial_backoff(), policy.initial_backoff(),
               place / "initialBackoff");
  const absl::Duration max = Positive(
      policy.has_max_backoff(), policy.max_backoff(), place / "maxBackoff");
  WarnIfCapped(initial, max, place / "maxBackoff");
  const double factor = policy.backoff_multiplier();
  const Place multiplier = place / "backoffMultiplier";
  Require(policy.has_backoff_multiplier(), multiplier);
  Check(factor > 0 || !policy.has_backoff_multiplier(), "above 0", factor,
        multiplier);
  if (factor > 0 && factor < 1) {
    multiplier.Warn(absl::StrCat("is ", factor, ", so delays shrink"));
  }
  return Geometric(initial, max, factor);
}

// For the schedules that have a `base` and a `max`.
template <typename Fields>
std::pair<absl::Duration, absl::Duration> ReadBounds(const Fields& fields,
                                                     const Place& place) {
  const absl::Duration base =
      Positive(fields.has_base(), fields.base(), place / "base");
  const absl::Duration max =
      Positive(fields.has_max(), fields.max(), place / "max");
  WarnIfCapped(base, max, place / "max");
  return {base, max};
}

Policy ReadErrorCount(const v1::ErrorCountBackoff& fields, const Place& place) {
  Require(fields.has_factor(), place / "factor");
  Check(fields.factor() >= 1 || !fields.has_factor(), "1 or more",
        fields.factor(), place / "factor");
  const auto [base, max] = ReadBounds(fields, place);
  return ErrorCountBackoff(fields.factor(), base, max,
                           fields.has_recovery_step()
                               ? fields.recovery_step()
                               : ErrorCountBackoff::kReset)
      .policy();
}

Policy ReadAdaptive(const v1::AdaptiveBackoff& fields, const Place& place) {
  const absl::Duration initial =
      Positive(fields.has_initial(), fields.initial(), place / "initial");
  const absl::Duration max =
      Positive(fields.has_max(), fields.max(), place / "max");
  WarnIfCapped(initial, max, place / "max");
  return AdaptiveBackoff(initial, max);
}

Policy ReadSchedule(const v1::RetryPolicy& policy, const Place& place) {
  const int schedules =
      (policy.has_initial_backoff() || policy.has_max_backoff() ||
       policy.has_backoff_multiplier()) +
      policy.has_constant_backoff() + policy.has_decorrelated_backoff() +
      policy.has_adaptive_backoff() + policy.has_error_count_backoff();
  if (schedules > 1) {
    place.Error(
        "must have only one of: initialBackoff with maxBackoff and "
        "backoffMultiplier, constantBackoff, decorrelatedBackoff, "
        "adaptiveBackoff, errorCountBackoff");
  }
  if (policy.has_decorrelated_backoff()) {
    const auto [base, max] = ReadBounds(policy.decorrelated_backoff(),
                                        place / "decorrelatedBackoff");
    return Decorrelated(base, max);
  }
  if (policy.has_adaptive_backoff()) {
    return ReadAdaptive(policy.adaptive_backoff(), place / "adaptiveBackoff");
  }
  if (policy.has_error_count_backoff()) {
    return ReadErrorCount(policy.error_count_backoff(),
                          place / "errorCountBackoff");
  }
  if (policy.has_constant_backoff() ||
      (schedules == 0 && policy.max_attempts() == 1)) {
    return Constant(ToDuration(policy.constant_backoff()));
  }
  return ReadExponential(policy, place);
}

// With their jitter, but with no limit.
Policy ReadDelays(const v1::RetryPolicy& policy, const Place& place) {
  Policy schedule = ReadSchedule(policy, place);
  if (!policy.has_jitter()) {
    return policy.has_decorrelated_backoff() || policy.has_error_count_backoff()
               ? schedule
               : SpreadJitter(schedule, 0.2);
  }
  const v1::Jitter& jitter = policy.jitter();
  const Place here = place / "jitter";
  if (jitter.has_spread() + jitter.has_reduce() + jitter.has_add() != 1) {
    here.Error("must have exactly one of: spread, reduce, add");
  }
  if (jitter.has_add()) return AddedJitter(schedule, ToDuration(jitter.add()));
  if (jitter.has_reduce()) {
    return Jitter(schedule, Share(jitter.reduce(), here / "reduce"));
  }
  return SpreadJitter(schedule, Share(jitter.spread(), here / "spread"));
}

Codes ReadCodes(const google::protobuf::RepeatedField<int>& listed,
                const Place& place) {
  Codes codes = {};
  for (const int code : listed) {
    if (code == v1::OK) place.Warn("lists OK, but a success ends its call");
    codes.Add(static_cast<grpc::StatusCode>(code));
  }
  return codes;
}

// The fields that a retry policy and a hedging policy both have.
template <typename Fields>
void ReadCommon(const Fields& fields, const Place& place, Rule& rule) {
  Check(fields.max_attempts() >= 1 || !fields.has_max_attempts(), "1 or more",
        fields.max_attempts(), place / "maxAttempts");
  if (fields.max_attempts() > kMostSensibleAttempts) {
    (place / "maxAttempts")
        .Warn(absl::StrCat("is ", fields.max_attempts(),
                           ", and is obeyed; built-in retry reads it as 5"));
  }
  if (fields.has_per_attempt_recv_timeout()) {
    rule.attempt_timeout = Positive(true, fields.per_attempt_recv_timeout(),
                                    place / "perAttemptRecvTimeout");
  }
  rule.wait_for_connection = ToDuration(fields.wait_for_connection());
  if (fields.has_max_server_delay()) {
    rule.max_server_delay = ToDuration(fields.max_server_delay());
  }
}

bool HasTimeLimit(const v1::MethodConfig& entry) {
  return ToDuration(entry.timeout()) > absl::ZeroDuration() ||
         entry.retry_policy().has_max_elapsed();
}

Rule ReadRetries(const v1::MethodConfig& entry, const Place& place) {
  const v1::RetryPolicy& fields = entry.retry_policy();
  Rule rule(ReadDelays(fields, place));
  if (const std::optional<int> attempts = MostAttempts(entry)) {
    rule.policy = MaxTries(rule.policy, *attempts);
  }
  if (!fields.has_max_attempts() && !HasTimeLimit(entry)) {
    place.Warn(absl::StrCat("has no maxAttempts and no timeout, so it makes ",
                            kDefaultAttempts, " attempts"));
  }
  if (fields.has_max_elapsed()) {
    rule.policy = MaxElapsed(rule.policy, Positive(true, fields.max_elapsed(),
                                                   place / "maxElapsed"));
  }
  const Place codes = place / "retryableStatusCodes";
  rule.codes = ReadCodes(fields.retryable_status_codes(), codes);
  if (fields.retryable_status_codes().empty() && fields.max_attempts() != 1 &&
      !fields.has_per_attempt_recv_timeout()) {
    codes.Warn("lists no codes, so nothing is retried");
  }
  if (fields.retryable_status_codes().empty() && fields.max_attempts() == 1) {
    // This is how a file turns retries off. With empty codes, a policy that an
    // amendment sets later would retry nothing.
    rule = NoPolicy();
  }
  rule.at_most_once = fields.at_most_once();
  ReadCommon(fields, place, rule);
  return rule;
}

Rule ReadHedging(const v1::HedgingPolicy& fields, const Place& place) {
  Require(fields.has_max_attempts(), place / "maxAttempts");
  Hedging hedging;
  hedging.max_attempts = fields.max_attempts();
  hedging.delay = ToDuration(fields.hedging_delay());
  if (fields.has_max_extra_load()) {
    const double load = fields.max_extra_load();
    Check(load > 0 && load <= 1, "above 0 and at most 1", load,
          place / "maxExtraLoad");
    hedging.max_extra_load = load;
    if (fields.has_hedging_delay()) {
      (place / "hedgingDelay").Warn("is not used, since maxExtraLoad is set");
    }
  }
  Rule rule = Hedged(hedging);
  rule.codes =
      ReadCodes(fields.non_fatal_status_codes(), place / "nonFatalStatusCodes");
  ReadCommon(fields, place, rule);
  return rule;
}

// Empty if the entry has nothing for this library to enforce.
std::optional<Rule> ReadRule(const v1::MethodConfig& entry,
                             const std::optional<Rule>& preset,
                             const Place& place) {
  const absl::Duration timeout = ToDuration(entry.timeout());
  if (entry.has_timeout() && timeout == absl::ZeroDuration()) {
    (place / "timeout").Warn(R"(is "0s", which means no timeout)");
  }
  const absl::Duration idle = ToDuration(entry.idle_timeout());
  if (entry.has_idle_timeout() && idle == absl::ZeroDuration()) {
    (place / "idleTimeout").Warn(R"(is "0s", which means no timeout)");
  }
  if (entry.has_retry_policy() && entry.has_hedging_policy()) {
    (place / "hedgingPolicy").Error("must not be given beside retryPolicy");
  }
  Rule rule = preset.value_or(NoPolicy());
  if (entry.has_retry_policy()) {
    rule = ReadRetries(entry, place / "retryPolicy");
  } else if (entry.has_hedging_policy()) {
    rule = ReadHedging(entry.hedging_policy(), place / "hedgingPolicy");
  } else if (!preset && timeout + idle == absl::ZeroDuration() &&
             !entry.idempotency_key()) {
    return std::nullopt;
  }
  if (timeout > absl::ZeroDuration()) rule.timeout = timeout;
  if (idle > absl::ZeroDuration()) rule.idle_timeout = idle;
  rule.idempotency_key = entry.idempotency_key();
  rule.send_attempt_timeout = entry.send_attempt_timeout();
  return rule;
}

void WarnIfIdempotentMisleads(const v1::MethodConfig& entry,
                              const RuleEntry& read, const Place& place) {
  if (!entry.has_idempotent()) return;
  const bool retries = read.rule != nullptr && HasPolicy(*read.rule);
  if (entry.idempotent() && !retries) {
    place.Warn(
        "retries nothing by itself, and the entry has no policy from the file "
        "or from a preset");
  } else if (!entry.idempotent() && retries && !read.rule->at_most_once &&
             !RuleOrigin::IsPreset(*read.rule)) {
    place.Warn(
        R"(is false, but the entry's policy repeats calls unless "atMostOnce" or "useIdempotencyLevel" is set)");
  }
}

}  // namespace

absl::Duration ToDuration(const ProtoDuration& duration) {
  return absl::Seconds(duration.seconds()) +
         absl::Nanoseconds(duration.nanos());
}

std::optional<int> MostAttempts(const v1::MethodConfig& entry) {
  if (entry.retry_policy().has_max_attempts()) {
    return entry.retry_policy().max_attempts();
  }
  if (HasTimeLimit(entry)) return std::nullopt;
  return kDefaultAttempts;
}

RuleEntry ReadEntry(const v1::MethodConfig& entry,
                    const std::optional<Rule>& preset, const Place& place) {
  RuleEntry read{nullptr, /*from_config=*/true};
  read.idempotent = entry.idempotent();
  if (std::optional<Rule> rule = ReadRule(entry, preset, place)) {
    read.rule = std::make_shared<const Rule>(*std::move(rule));
  }
  if (entry.retry_policy().has_adaptive_backoff() ||
      entry.retry_policy().has_error_count_backoff()) {
    read.new_policy = std::make_shared<const std::function<Policy()>>([entry] {
      Findings already_reported("");
      return ReadRetries(entry, Place(already_reported)).policy;
    });
  }
  WarnIfIdempotentMisleads(entry, read, place / "idempotent");
  return read;
}

std::optional<Budget> ReadBudget(const v1::ServiceConfig& config,
                                 const Place& root) {
  if (config.has_retry_throttling() && config.has_retry_budget()) {
    root.Error("must not have both retryThrottling and retryBudget");
  }
  if (config.has_retry_throttling()) {
    const v1::RetryThrottling& fields = config.retry_throttling();
    const Place place = root / "retryThrottling";
    const double tokens = fields.max_tokens();
    const double ratio = fields.token_ratio();
    Require(fields.has_max_tokens(), place / "maxTokens");
    Require(fields.has_token_ratio(), place / "tokenRatio");
    Check(tokens >= 0.001 || !fields.has_max_tokens(), "from 0.001 to 1000",
          tokens, place / "maxTokens");
    if (tokens > 1000) {
      (place / "maxTokens")
          .Warn(absl::StrCat("is ", tokens,
                             ", and counts as 1000, the most that A6 allows"));
    }
    Check(ratio >= 0.001 || !fields.has_token_ratio(), "0.001 or more", ratio,
          place / "tokenRatio");
    return Budget::Tokens(tokens, ratio);
  }
  if (!config.has_retry_budget()) return std::nullopt;
  const v1::RetryBudget& fields = config.retry_budget();
  const Place place = root / "retryBudget";
  Require(fields.has_max_extra_load(), place / "maxExtraLoad");
  Check(fields.max_extra_load() >= 0, "0 or more", fields.max_extra_load(),
        place / "maxExtraLoad");
  Check(fields.floor_per_second() >= 0, "0 or more", fields.floor_per_second(),
        place / "floorPerSecond");
  return Budget::Ratio(fields.max_extra_load(), fields.floor_per_second());
}

}  // namespace grpc_retry::internal
