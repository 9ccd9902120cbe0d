#include "interceptor/src/engine/engine.h"

#include <algorithm>

#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {

[[gnu::hot]] Engine::Engine(const Policy& policy, absl::Time start,
                            const Limits& limits)
    : policy_(&policy), limits_(limits), start_(start) {
  if (limits_.account != nullptr) limits_.account->RecordCall(start);
}

void Engine::SkipTo(int attempts) {
  attempts_ = std::max(attempts, 1);
  step_ = attempts_ - 1;
}

[[gnu::hot]] void Engine::CountAttempt() { SaturatingIncrement(attempts_); }

void Engine::Restart(absl::Time now) {
  start_ = now;
  SkipTo(1);
  previous_delay_ = absl::ZeroDuration();
  refusal_.reset();
}

[[gnu::hot]] void Engine::RecordSuccess() {
  policy_->Observe(Outcome::kSuccess);
  if (limits_.account != nullptr) limits_.account->RecordSuccess();
}

Decision Engine::Decide(const FailedAttempt& failed, absl::Time now,
                        absl::BitGenRef random) {
  const ServerHint& hint = failed.hint;
  const bool server_chose = hint.kind == ServerHint::Kind::kDelay;

  // The last attempt's failure is evidence of overload too.
  policy_->Observe(failed.outcome);
  if (limits_.account != nullptr && (failed.outcome == Outcome::kRetryable ||
                                     hint.kind == ServerHint::Kind::kStop)) {
    limits_.account->RecordFailure();
  }
  if (hint.kind == ServerHint::Kind::kStop) {
    refusal_ = StopReason::kServerRefused;
  } else if (server_chose && hint.delay > limits_.max_server_delay) {
    refusal_ = StopReason::kServerDelayTooLong;
  }

  if (auto reason = ReasonToEnd(failed, now)) return Decision::Stop(*reason);
  Decision decision = AskPolicy(failed.status, now, random);
  if (server_chose) decision = decision.WithDelay(hint.delay);
  decision = Afford(decision, now);

  if (server_chose) {
    step_ = 0;
    previous_delay_ = absl::ZeroDuration();
  } else {
    SaturatingIncrement(step_);
    previous_delay_ = decision.delay();
  }
  return decision;
}

bool Engine::MayHedge(absl::Time now, absl::BitGenRef random) {
  if (refusal_) return false;
  const absl::Status slow = absl::DeadlineExceededError("");
  const Decision at_once =
      AskPolicy(slow, now, random).WithDelay(absl::ZeroDuration());
  return !Afford(at_once, now).stop_reason();
}

std::optional<StopReason> Engine::ReasonToEnd(const FailedAttempt& failed,
                                              absl::Time now) const {
  // A cancel or the deadline causes the status, so it is the better reason.
  if (failed.barrier == StopReason::kCancelled) return failed.barrier;
  if (absl::IsDeadlineExceeded(failed.status) &&
      now + limits_.deadline_slack >= limits_.deadline) {
    return StopReason::kDeadline;
  }
  if (failed.outcome == Outcome::kPermanent) return StopReason::kPermanent;
  return failed.barrier ? failed.barrier : refusal_;
}

Decision Engine::AskPolicy(const absl::Status& status, absl::Time now,
                           absl::BitGenRef random) const {
  const absl::Duration elapsed = std::max(now - start_, absl::ZeroDuration());
  return policy_->Decide(
      {attempts_, step_, elapsed, previous_delay_, status, random});
}

// The budget comes last, so that it pays only for attempts that are made.
Decision Engine::Afford(const Decision& decision, absl::Time now) {
  if (decision.stop_reason()) return decision;
  const absl::Time next = now + decision.delay();
  if (next >= limits_.deadline) return Decision::Stop(StopReason::kDeadline);
  if (next - start_ > decision.time_limit()) {
    return Decision::Stop(StopReason::kOutOfTime);
  }
  if (limits_.account != nullptr && !limits_.account->TrySpend(now)) {
    return Decision::Stop(StopReason::kOutOfBudget);
  }
  return decision;
}

}  // namespace grpc_retry::internal
