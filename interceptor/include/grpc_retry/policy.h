// Policies: how long to wait between attempts, and when to stop.
//
//   Policy policy = MaxTries(
//       FullJitter(Backoff(absl::Milliseconds(100), absl::Seconds(5), 2)), 5);
//
// No argument is an error. A negative duration means 0, and every delay
// saturates at 100 years. This header needs no gRPC.
#ifndef GRPC_RETRY_POLICY_H_
#define GRPC_RETRY_POLICY_H_

#include <algorithm>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "absl/random/bit_gen_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace grpc_retry {
namespace internal {
struct InNanos;
struct Observing;
struct PolicyParts;

// The library's threads run a plugin's stubs and hooks, and may still be
// leaving that code when a call returns. So each shared object that includes
// this header has its own copy of the flag below, and stays loaded after
// dlclose.
bool KeepLoaded(const bool& flag_in_the_object);
[[gnu::visibility("hidden")]] inline const bool kKeptLoaded =
    KeepLoaded(kKeptLoaded);
}  // namespace internal

// Why a call made no further attempt. Later releases may add reasons.
enum class StopReason {
  kSucceeded,
  kPermanent,           // The status is not retryable.
  kCancelled,           // By the caller, or with the parent call.
  kCommitted,           // The server's message or headers were passed on.
  kBufferFull,          // A stream wrote more than can be kept for replay.
  kAtMostOnce,          // The rule resends only when the server asks.
  kServerRefused,       // The server's delay was negative or unreadable.
  kServerDelayTooLong,  // The server's delay was above the rule's limit.
  kOutOfTries,          // The policy allows no more attempts.
  kOutOfTime,           // The next attempt would pass the policy's time limit.
  kDeadline,            // The deadline passed, or would during the delay.
  kOutOfBudget,         // The budget has nothing left.
  kNoThread,            // No thread could be started to make the attempt.
  kCircuitOpen,         // The target is down, and the call could not be held.
  kTooManyHeld,         // The target is down, and the breaker is full.
  kThrottled,           // The server is rejecting most attempts.
  kRetriesDisabled,     // By LiveOptions::SetRetriesEnabled.
  kRetriedByGrpc,       // Someone else's channel has a retry policy of its own.
  kNotIdempotent,       // It may have run, and is not declared safe to repeat.
  kNoRule,              // The options have no rule for the method.
  kNoPolicy,            // The method's rule has no policy, such as a timeout's.
  kGivenUp,             // By Rule::before_retry.
  kBadTarget,           // CallScope::SetTarget named one that is not allowed.
};

// A stable name in snake case, such as "out_of_tries".
absl::string_view StopReasonName(StopReason reason);
std::ostream& operator<<(std::ostream& out, StopReason reason);
// A sentence that says what to change, for such a call to be retried. It is
// empty for kSucceeded, and its words may change between releases.
absl::string_view StopReasonHint(StopReason reason);

// How an attempt ended, once classified.
enum class Outcome { kSuccess, kRetryable, kPermanent };

// What a policy knows about a call whose attempt has just failed.
struct Failure {
  // Attempts so far, from 1.
  int attempts;
  // Delays that the policy has chosen so far, from 0. Grow delays with this
  // rather than `attempts`: it restarts after a delay that the server chose.
  int step;
  // Time since the first attempt began.
  absl::Duration elapsed;
  // The delay before this attempt; 0 when `step` is 0.
  absl::Duration previous_delay;
  const absl::Status& status;
  absl::BitGenRef random;
  // How many of the attempts failed with this status's code, from 1.
  int with_same_code = 1;
};

// A policy's answer: try again after a delay, or stop for a reason.
class Decision {
 public:
  static Decision RetryAfter(absl::Duration delay) {
    return Decision().WithDelay(delay);
  }
  static Decision Stop(StopReason reason) {
    Decision decision;
    decision.stop_reason_ = reason;
    return decision;
  }

  // Empty if the call goes on.
  std::optional<StopReason> stop_reason() const { return stop_reason_; }
  // 0 if the call stops.
  absl::Duration delay() const { return absl::Nanoseconds(nanos_); }
  // How long after the first attempt the next one may still begin.
  absl::Duration time_limit() const { return time_limit_; }

  // For wrappers: changes the delay, and keeps a stop or a time limit.
  Decision WithDelay(absl::Duration delay) const {
    return WithNanos(absl::ToInt64Nanoseconds(delay));
  }
  // For wrappers: tightens the time limit. It is checked against the final
  // delay, whether an outer wrapper or the server chooses that.
  Decision WithTimeLimit(absl::Duration limit) const {
    Decision decision = *this;
    decision.time_limit_ = std::min(time_limit_, limit);
    return decision;
  }

 private:
  friend struct internal::InNanos;
  static constexpr int64_t kLongest = int64_t{36525} * 86400 * 1000000000;

  Decision() = default;
  Decision WithNanos(int64_t nanos) const {
    Decision decision = *this;
    if (!stop_reason_) decision.nanos_ = std::clamp(nanos, {}, kLongest);
    return decision;
  }

  int64_t nanos_ = 0;
  absl::Duration time_limit_ = absl::InfiniteDuration();
  std::optional<StopReason> stop_reason_;
};

// An immutable value, cheap to copy and safe to share between threads.
class Policy {
 public:
  // Implement this to write a policy. Every wrapper below composes with it.
  //
  //   struct Linear : Policy::Interface {
  //     Decision Decide(const Failure& failure) const override {
  //       return Decision::RetryAfter(absl::Seconds(failure.step + 1));
  //     }
  //   };
  //   Policy policy = MaxTries(Policy(std::make_shared<Linear>()), 4);
  //
  // Both methods run on many threads at once, and must not block.
  class Interface {
   public:
    virtual ~Interface() = default;
    // It may also be asked about a failure that has not happened, before a
    // hedge or an attempt that a circuit breaker could hold.
    virtual Decision Decide(const Failure& failure) const = 0;
    // Sees every attempt's outcome, before Decide. It is for state shared
    // between calls. A wrapper must forward it.
    virtual void Observe(Outcome /*outcome*/) const {}
  };

  // `implementation` must not be null.
  explicit Policy(std::shared_ptr<const Interface> implementation)
      : implementation_(std::move(implementation)) {}

  Decision Decide(const Failure& failure) const {
    return implementation_->Decide(failure);
  }
  void Observe(Outcome outcome) const {
    if (observes_) implementation_->Observe(outcome);
  }

 private:
  friend struct internal::PolicyParts;
  friend struct internal::Observing;
  std::shared_ptr<const Interface> implementation_;
  bool observes_ = true;
  int hedged_tries_ = 0;
};

// Five attempts, with full jitter over delays that double from 100 ms to 5 s.
Policy DefaultPolicy();

// One attempt, and no retry.
Policy Never();

// The policies from here to the jitters never stop. Wrap them in MaxTries or
// MaxElapsed, or give the call a deadline.

// Always waits `delay`.
Policy Constant(absl::Duration delay);

// Waits `initial`, then `factor` times longer each time, but never above `max`.
// A factor below 1, or NaN, means 1.
//
//   Backoff(absl::Seconds(1), absl::Seconds(5), 2)  // 1s, 2s, 4s, 5s, 5s...
Policy Backoff(absl::Duration initial, absl::Duration max, double factor);

// The same with no cap.
Policy Backoff(absl::Duration initial, double factor);

// Waits a uniform time between `base` and three times the previous delay, but
// never above `max`. The first delay is uniform in [base, 3 * base].
Policy Decorrelated(absl::Duration base, absl::Duration max);

// Takes a uniform share of up to `fraction` off each delay, so the cap holds.
// `fraction` is clamped to [0, 1], and NaN means 0.
Policy Jitter(Policy policy, double fraction);

// Jitter(policy, 1): a delay d becomes uniform in [0, d].
Policy FullJitter(Policy policy);

// Jitter(policy, 0.5): a delay d becomes uniform in [d / 2, d].
Policy EqualJitter(Policy policy);

// Moves each delay by up to `fraction` of it either way. This applies after the
// cap, and can exceed it. `fraction` is clamped to [0, 1], and NaN means 0.
Policy SpreadJitter(Policy policy, double fraction);

// Adds a uniform time in [0, most) to each delay. This applies after the cap,
// and can exceed it.
Policy AddedJitter(Policy policy, absl::Duration most);

// Allows at most `tries` attempts, counting the first. Fewer than 1 means 1.
//
//   MaxTries(Constant(absl::Seconds(1)), 3)  // try, 1s, try, 1s, try
Policy MaxTries(Policy policy, int tries);

// The same with no delay between attempts.
Policy MaxTries(int tries);

// Stops rather than begin an attempt more than `limit` after the first began.
// It never cuts an attempt short: a deadline does that.
Policy MaxElapsed(Policy policy, absl::Duration limit);

// Chooses a policy by the failure's code. A listed code has its own count of
// tries and its own backoff, and `otherwise` counts every attempt. To limit all
// attempts together, wrap the result. This makes no code retryable.
//
//   ByCode({{absl::StatusCode::kAborted, Backoff(absl::Milliseconds(2), 2)}},
//          DefaultPolicy())
//
// A reply that Rule::check_reply has rejected counts as ABORTED.
Policy ByCode(std::map<absl::StatusCode, Policy> policies, Policy otherwise);

}  // namespace grpc_retry

#endif  // GRPC_RETRY_POLICY_H_
