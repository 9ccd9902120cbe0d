#include "interceptor/src/engine/loop_run.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/cord.h"

namespace grpc_retry {
namespace {

constexpr absl::string_view kPermanentMark = "grpc_retry.v1/Permanent";
constexpr absl::string_view kNotYetMark = "grpc_retry.v1/NotYet";

bool IsRetryable(const internal::AttemptOutcome& outcome,
                 const RetryOptions& options) {
  if (options.retry_if) return options.retry_if(outcome.error);
  return options.codes.empty()
             ? outcome.retryable
             : absl::c_linear_search(options.codes, outcome.error.code());
}

}  // namespace

absl::Status Permanent(absl::Status status) {
  status.SetPayload(kPermanentMark, absl::Cord());
  return status;
}

absl::Status NotYet() {
  absl::Status status = absl::DeadlineExceededError("it is not done yet");
  status.SetPayload(kNotYetMark, absl::Cord());
  return status;
}

namespace internal {

LoopRun::LoopRun(const Policy& policy, const WaitOptions& wait,
                 absl::Duration timeout, const RetryOptions& options)
    : policy_(policy),
      options_(options),
      timeline_(wait, timeout),
      deadline_(timeout == absl::InfiniteDuration()
                    ? wait.deadline
                    : std::min(wait.deadline, wait.clock->Now() + timeout)),
      counters_(timeline_.Now()),
      budget_(options.budget && !timeline_.ReasonNotToBegin()
                  ? &BudgetAccount::Of(*options.budget)
                  : nullptr,
              counters_.start) {}

std::optional<RetryReport> LoopRun::EndBeforeFirstAttempt() const {
  const std::optional<StopReason> reason = timeline_.ReasonNotToBegin();
  if (!reason) return std::nullopt;
  return RetryReport{
      reason == StopReason::kCancelled
          ? absl::CancelledError("cancelled before the first attempt")
          : absl::DeadlineExceededError(
                "the deadline passed before the first attempt"),
      0, *reason};
}

AttemptContext LoopRun::BeginAttempt() {
  SaturatingIncrement(counters_.tries);
  return {counters_.tries, deadline_, timeline_.options().cancellation};
}

Decision LoopRun::EndAttempt(absl::Status status,
                             absl::FunctionRef<AttemptOutcome()> classify) {
  status_ = std::move(status);
  if (status_.ok()) {
    policy_.Observe(Outcome::kSuccess);
    budget_.RecordSuccess();
    return Decision::Stop(StopReason::kSucceeded);
  }
  const bool is_permanent = status_.ErasePayload(kPermanentMark);
  const bool is_polling = status_.ErasePayload(kNotYetMark);
  AttemptOutcome outcome =
      is_polling ? AttemptOutcome{Cause::kNotYet} : classify();
  outcome.error = status_;
  outcome.retryable =
      !is_permanent && (is_polling || IsRetryable(outcome, options_));
  const Decision decision =
      timeline_.AfterFailure(std::move(outcome), policy_, counters_, budget_);
  if (!decision.stop_reason() && !is_polling && options_.on_retry) {
    options_.on_retry({status_, decision.delay(), counters_.tries});
  }
  return decision;
}

}  // namespace internal
}  // namespace grpc_retry
