// The loops of retry.h, around Decide.
#include "grpc_retry/retry.h"

#include <algorithm>
#include <ostream>
#include <sstream>

#include "absl/algorithm/container.h"
#include "absl/strings/cord.h"
#include "absl/time/clock.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/engine/call_budget.h"
#include "interceptor/src/engine/decision.h"
#include "interceptor/src/engine/loop.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry {
namespace internal {

namespace {

AttemptOutcome RetryableByDefault() {
  return {Cause::kApplication, Delivery::kMayHaveRun, /*retryable=*/true};
}

}  // namespace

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
    ObserveFailure(policy, outcome);
    budget.RecordFailure(outcome, now);
    NextStep next = Decide(outcome, facts, counters, policy, now, random);
    if (!next.stop && !budget.TryPayForRetry(now)) {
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

  Instant Now() const {
    return IsReal() ? Instant::Now()
                    : Instant(options_.clock->Now() - absl::UnixEpoch());
  }

 private:
  bool IsReal() const { return options_.clock == &Clock::System(); }

  const WaitOptions& options_;
  const Instant deadline_;
};

}  // namespace internal

namespace {

using internal::RetryCounters;
using internal::Timeline;

constexpr absl::string_view kPermanentMark = "grpc_retry.v1/Permanent";

bool IsRetryable(const internal::AttemptOutcome& outcome,
                 const RetryOptions& options) {
  if (options.retry_if) return options.retry_if(outcome.error);
  return options.codes.empty()
             ? outcome.retryable
             : absl::c_linear_search(options.codes, outcome.error.code());
}

class PolicyRetrier final : public Retrier {
 public:
  PolicyRetrier(Policy policy, RetryOptions options)
      : policy_(std::move(policy)), options_(std::move(options)) {}

  RetryReport Run(Function function) const override {
    return internal::RunLoop(policy_, options_, function);
  }

 private:
  const Policy policy_;
  const RetryOptions options_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const RetryEvent& event) {
  return out << "attempt " << event.attempt << ": "
             << internal::Describe(event.error.code(), event.error.message())
             << ", retrying in " << internal::Describe(event.delay);
}

void internal::LogRetry(const RetryEvent& event) {
  std::ostringstream line;
  line << event;
  LogLine(line.str());
}

absl::Status Permanent(absl::Status status) {
  status.SetPayload(kPermanentMark, absl::Cord());
  return status;
}

RetryReport internal::RunLoop(const Policy& policy, const RetryOptions& options,
                              Retrier::Function function) {
  return RunLoop(policy, options, function,
                 [] { return RetryableByDefault(); });
}

RetryReport internal::RunLoop(const Policy& policy, const RetryOptions& options,
                              Retrier::Function function,
                              absl::FunctionRef<AttemptOutcome()> classify) {
  const Timeline timeline(options, options.timeout);
  const absl::Time deadline =
      options.timeout == absl::InfiniteDuration()
          ? options.deadline
          : std::min(options.deadline, options.clock->Now() + options.timeout);
  if (const std::optional<StopReason> reason = timeline.ReasonNotToBegin()) {
    return {reason == StopReason::kCancelled
                ? absl::CancelledError("cancelled before the first attempt")
                : absl::DeadlineExceededError(
                      "the deadline passed before the first attempt"),
            0, *reason};
  }
  RetryCounters counters(timeline.Now());
  CallBudget budget(
      options.budget ? &BudgetAccount::Of(*options.budget) : nullptr,
      counters.start);
  for (;;) {
    SaturatingIncrement(counters.tries);
    const int attempt = counters.tries;
    absl::Status status = function({attempt, deadline, options.cancellation});
    if (status.ok()) {
      policy.Observe(Outcome::kSuccess);
      budget.RecordSuccess();
      return {status, attempt, StopReason::kSucceeded};
    }
    const bool marked_permanent = status.ErasePayload(kPermanentMark);
    AttemptOutcome outcome = classify();
    outcome.error = status;
    outcome.retryable = !marked_permanent && IsRetryable(outcome, options);
    const Decision decision =
        timeline.AfterFailure(std::move(outcome), policy, counters, budget);
    if (!decision.stop_reason() && options.on_retry) {
      options.on_retry({status, decision.delay(), attempt});
    }
    if (auto reason = timeline.SleepThrough(decision).stop_reason()) {
      return {std::move(status), attempt, *reason};
    }
  }
}

std::unique_ptr<Retrier> NewRetrier(Policy policy, RetryOptions options) {
  return std::make_unique<PolicyRetrier>(std::move(policy), std::move(options));
}

Decision Wait(const Policy& policy, int attempts, const WaitOptions& options) {
  const Timeline timeline(options);
  RetryCounters counters(timeline.Now());
  counters.tries = std::max(attempts, 1);
  counters.step = counters.tries - 1;
  counters.failures_by_code.fill(counters.step);
  return timeline.SleepThrough(
      timeline.AfterError(absl::UnavailableError(""), policy, counters));
}

struct Cursor::State {
  State(Policy policy, const WaitOptions& options)
      : policy(std::move(policy)), options(options) {}

  const Policy policy;
  const WaitOptions options;
  const Timeline timeline{options};
  RetryCounters counters{timeline.Now()};
};

Cursor::Cursor(Policy policy, const WaitOptions& options)
    : state_(std::make_unique<State>(std::move(policy), options)) {}
Cursor::Cursor(Cursor&&) noexcept = default;
Cursor& Cursor::operator=(Cursor&&) noexcept = default;
Cursor::~Cursor() = default;

Decision Cursor::Next(const absl::Status& error) {
  internal::SaturatingIncrement(state_->counters.tries);
  return state_->timeline.AfterError(error, state_->policy, state_->counters);
}

void Cursor::Reset() {
  state_->counters = RetryCounters(state_->timeline.Now());
}

}  // namespace grpc_retry
