#ifndef GRPC_RETRY_SRC_ENGINE_TIMELINE_H_
#define GRPC_RETRY_SRC_ENGINE_TIMELINE_H_

#include <algorithm>
#include <optional>

#include "absl/time/clock.h"
#include "grpc_retry/retry.h"
#include "interceptor/src/engine/call_budget.h"
#include "interceptor/src/engine/decision.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {

inline AttemptOutcome RetryableByDefault() {
  return {Cause::kApplication, Delivery::kMayHaveRun, /*retryable=*/true};
}

// A loop's options, on monotonic time. The deadline is converted once.
class Timeline {
 public:
  explicit Timeline(const WaitOptions& options,
                    absl::Duration timeout = absl::InfiniteDuration())
      : options_(options),
        deadline_(std::min(IsReal()
                               ? Now() + (options.deadline - absl::Now())
                               : Instant(options.deadline - absl::UnixEpoch()),
                           Now() + timeout)) {}

  // What follows a failure. A retry has been paid for.
  Decision AfterFailure(AttemptOutcome outcome, const Policy& policy,
                        RetryCounters& counters, CallBudget& budget) const {
    const Instant now = Now();
    const absl::BitGenRef random =
        options_.random ? *options_.random : ThreadRandom();
    if (options_.cancellation.cancelled()) {
      outcome.cause = Cause::kCancelled;
    } else if (absl::IsDeadlineExceeded(outcome.error) && now >= deadline_) {
      outcome.cause = Cause::kDeadline;
    }
    CallFacts facts{deadline_};
    facts.max_server_delay = absl::Minutes(5);
    const bool has_failed = outcome.cause != Cause::kNotYet;
    if (has_failed) {
      ObserveFailure(policy, outcome);
      budget.RecordFailure(outcome, now);
    }
    NextStep next = Decide(outcome, facts, counters, policy, now, random);
    if (has_failed && !next.stop && !budget.TryPayForRetry(now)) {
      next = DecideBlocked(Obstacle::kNoBudget, next, facts, counters, policy,
                           now, random);
    }
    return next.stop ? Decision::Stop(*next.stop)
                     : Decision::RetryAfter(next.delay)
                           .WithTimeLimit(counters.time_limit);
  }

  // The same for a loop that has no budget, and retries every error.
  Decision AfterError(const absl::Status& error, const Policy& policy,
                      RetryCounters& counters) const {
    AttemptOutcome outcome = RetryableByDefault();
    outcome.error = error;
    CallBudget none(nullptr, Now());
    return AfterFailure(outcome, policy, counters, none);
  }

  std::optional<StopReason> ReasonNotToBegin() const {
    if (options_.cancellation.cancelled()) return StopReason::kCancelled;
    if (Now() >= deadline_) return StopReason::kDeadline;
    return std::nullopt;
  }

  Decision SleepThrough(const Decision& decision) const {
    if (decision.stop_reason()) return decision;
    options_.clock->Sleep(decision.delay(), options_.cancellation);
    const std::optional<StopReason> reason = ReasonNotToBegin();
    return reason ? Decision::Stop(*reason) : decision;
  }

  const WaitOptions& options() const { return options_; }
  Instant Now() const {
    return IsReal() ? Instant::Now()
                    : Instant(options_.clock->Now() - absl::UnixEpoch());
  }

 private:
  bool IsReal() const { return options_.clock == &Clock::System(); }

  const WaitOptions& options_;
  const Instant deadline_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_TIMELINE_H_
