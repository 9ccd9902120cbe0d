#include "interceptor/src/call/retry_state.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "interceptor/src/call/server_hint.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

// gRPC counts whole milliseconds, on a clock of its own.
constexpr absl::Duration kDeadlineSlack = absl::Milliseconds(5);

// Only its text tells a reset stream from a handler's own INTERNAL.
bool IsTransportFailure(const grpc::Status& status) {
  return status.error_code() == grpc::CANCELLED ||
         (status.error_code() == grpc::INTERNAL &&
          absl::StrContains(status.error_message(), "Received RST_STREAM"));
}

}  // namespace

[[gnu::hot]] RetryState::RetryState(CallConfig&& config,
                                    Instant callers_deadline, Instant start)
    : config_(std::move(config)),
      start_(start),
      engine_(rule().policy, start_,
              {rule().timeout == absl::InfiniteDuration()
                   ? callers_deadline
                   : std::min(callers_deadline, start_ + rule().timeout),
               rule().max_server_delay,
               config_.channel != nullptr ? config_.channel->account.get()
                                          : nullptr,
               kDeadlineSlack}) {}

[[gnu::hot]] int RetryState::CountAttempt() {
  engine_.CountAttempt();
  SaturatingIncrement(attempts_);
  return attempts_;
}

[[gnu::hot]] void RetryState::OnFirstAttemptSucceeded(
    absl::FunctionRef<Instant()> now) {
  if (rule().hedging) OnAnswer(now());
  OnSuccess();
}

Decision RetryState::OnFailure(const AttemptResult& result,
                               const Circumstances& circumstances,
                               Scheduler& scheduler) {
  const absl::Status status(
      static_cast<absl::StatusCode>(result.status.error_code()),
      result.status.error_message());
  const ServerHint hint = ReadServerHint(result.status, result.trailers);
  const bool transport_failed =
      config_.channel != nullptr &&
      config_.channel->settings->retry_transport_failures &&
      circumstances.barrier != StopReason::kCancelled && !result.parent_ended &&
      IsTransportFailure(result.status);
  FailedAttempt failed{status,
                       circumstances.timed_out || transport_failed
                           ? Outcome::kRetryable
                           : Classify(result, hint),
                       hint, circumstances.barrier};
  if (result.parent_ended && absl::IsCancelled(status)) {
    failed.barrier = StopReason::kCancelled;
  } else if (result.parent_ended && failed.outcome == Outcome::kPermanent) {
    // A timeout that gRPC got from DNS or xDS looks the same as the parent's
    // deadline, so a rule that retries this code still does.
    failed.barrier = StopReason::kDeadline;
  } else if (!failed.barrier && rule().at_most_once && !result.never_sent &&
             (hint.kind == ServerHint::Kind::kNone ||
              hint.kind == ServerHint::Kind::kRetryInfo ||
              circumstances.timed_out)) {
    // A handler that has written may pass on another server's RetryInfo.
    // A timeout hides the server's status, which may not have been retryable.
    failed.barrier = StopReason::kAtMostOnce;
  }

  const Instant now = scheduler.Now();
  if (circumstances.pending_due) {
    return engine_.Reconsider(failed, *circumstances.pending_due, now);
  }
  const Decision decision = engine_.Decide(failed, now, scheduler.random());
  if (decision.stop_reason()) return decision;
  if (!scheduler.Attach()) return Decision::Stop(StopReason::kNoThread);
  // The budget comes last, so that it pays for nothing that is refused anyway.
  return engine_.Pay(now) ? decision : Decision::Stop(StopReason::kOutOfBudget);
}

Outcome RetryState::Classify(const AttemptResult& result,
                             const ServerHint& hint) const {
  const grpc::StatusCode code = result.status.error_code();
  bool retryable = rule().codes.Contains(code);
  if (rule().retry_if) {
    retryable = rule().retry_if(result.status, result.trailers);
  } else if (hint.has_delay()) {
    retryable = rule().codes.ContainsWithDelay(code);
  }
  return retryable ? Outcome::kRetryable : Outcome::kPermanent;
}

absl::Duration RetryState::HedgeDelay() const {
  const std::optional<Hedging>& hedging = rule().hedging;
  if (!hedging || rule().at_most_once || attempts_ >= hedging->max_attempts) {
    return absl::InfiniteDuration();
  }
  const HedgeTuner* const adaptive = tuner();
  return adaptive != nullptr ? adaptive->delay() : hedging->delay;
}

bool RetryState::MayHedge(Scheduler& scheduler) {
  const Instant now = scheduler.Now();
  HedgeTuner* const adaptive = tuner();
  return engine_.MayHedge(now, scheduler.random()) &&
         (adaptive == nullptr || adaptive->TrySpend()) && engine_.Pay(now);
}

// A call that a hedge answered still took longer than the delay, so it stays on
// the same side of the percentile as the attempt that was cut short.
[[gnu::hot]] void RetryState::OnAnswer(Instant now) {
  if (HedgeTuner* const adaptive = tuner()) {
    adaptive->Record(now - start_, *rule().hedging->max_extra_load);
  }
}

[[gnu::hot]] HedgeTuner* RetryState::tuner() const {
  if (!rule().hedging || !rule().hedging->max_extra_load) return nullptr;
  return &config_.channel->state->TunerFor(config_.method());
}

}  // namespace grpc_retry::internal
