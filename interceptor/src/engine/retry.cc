// The loops of retry.h, around the engine.
#include "grpc_retry/retry.h"

#include <algorithm>
#include <ostream>
#include <sstream>

#include "absl/algorithm/container.h"
#include "absl/strings/cord.h"
#include "absl/time/clock.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/engine/loop.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry {
namespace internal {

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

  Engine StartEngine(const Policy& policy,
                     BudgetAccount* account = nullptr) const {
    constexpr absl::Duration kLongestServerDelay = absl::Minutes(5);
    return {policy, Now(), {deadline_, kLongestServerDelay, account}};
  }

  Decision Decide(Engine& engine, const absl::Status& error, Outcome outcome,
                  const ServerHint& hint = {}) const {
    FailedAttempt failed{error, outcome, hint, std::nullopt};
    if (options_.cancellation.cancelled()) {
      failed.barrier = StopReason::kCancelled;
    }
    const Instant now = Now();
    const Decision decision = engine.Decide(
        failed, now, options_.random ? *options_.random : ThreadRandom());
    return decision.stop_reason() || engine.Pay(now)
               ? decision
               : Decision::Stop(StopReason::kOutOfBudget);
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

 private:
  bool IsReal() const { return options_.clock == &Clock::System(); }
  Instant Now() const {
    return IsReal() ? Instant::Now()
                    : Instant(options_.clock->Now() - absl::UnixEpoch());
  }

  const WaitOptions& options_;
  const Instant deadline_;
};

}  // namespace internal

namespace {

using internal::Engine;
using internal::Timeline;

constexpr absl::string_view kPermanentMark = "grpc_retry.v1/Permanent";

bool IsRetryable(const absl::Status& error, const RetryOptions& options,
                 const internal::Diagnosis& diagnosis) {
  if (options.retry_if) return options.retry_if(error);
  return options.codes.empty()
             ? diagnosis.retryable_by_default
             : absl::c_linear_search(options.codes, error.code());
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
  return RunLoop(policy, options, function, [] { return Diagnosis(); });
}

RetryReport internal::RunLoop(const Policy& policy, const RetryOptions& options,
                              Retrier::Function function,
                              absl::FunctionRef<Diagnosis()> diagnose) {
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
  Engine engine = timeline.StartEngine(
      policy, options.budget ? &BudgetAccount::Of(*options.budget) : nullptr);
  for (int attempt = 1;; SaturatingIncrement(attempt)) {
    engine.CountAttempt();
    absl::Status status = function({attempt, deadline, options.cancellation});
    if (status.ok()) {
      engine.RecordSuccess();
      return {status, attempt, StopReason::kSucceeded};
    }
    const Diagnosis diagnosis = diagnose();
    const bool retryable = !status.ErasePayload(kPermanentMark) &&
                           IsRetryable(status, options, diagnosis);
    const Decision decision = timeline.Decide(
        engine, status, retryable ? Outcome::kRetryable : Outcome::kPermanent,
        diagnosis.hint);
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
  Engine engine = timeline.StartEngine(policy);
  engine.SkipTo(attempts);
  return timeline.SleepThrough(
      timeline.Decide(engine, absl::UnavailableError(""), Outcome::kRetryable));
}

struct Cursor::State {
  State(Policy policy, const WaitOptions& options)
      : policy(std::move(policy)), options(options) {}

  const Policy policy;
  const WaitOptions options;
  const Timeline timeline{options};
  Engine engine = timeline.StartEngine(policy);
};

Cursor::Cursor(Policy policy, const WaitOptions& options)
    : state_(std::make_unique<State>(std::move(policy), options)) {}
Cursor::Cursor(Cursor&&) noexcept = default;
Cursor& Cursor::operator=(Cursor&&) noexcept = default;
Cursor::~Cursor() = default;

Decision Cursor::Next(const absl::Status& error) {
  state_->engine.CountAttempt();
  return state_->timeline.Decide(state_->engine, error, Outcome::kRetryable);
}

void Cursor::Reset() {
  state_->engine = state_->timeline.StartEngine(state_->policy);
}

}  // namespace grpc_retry
