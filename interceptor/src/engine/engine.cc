#include "interceptor/src/engine/engine.h"

#include <algorithm>
#include <cmath>

#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {

[[gnu::hot]] Engine::Engine(const Policy& policy, Instant start,
                            const Limits& limits)
    : policy_(&policy), limits_(limits), start_(start) {
  if (limits_.account != nullptr) limits_.account->RecordCall(start);
}

void Engine::SkipTo(int attempts) {
  attempts_ = std::max(attempts, 1);
  step_ = attempts_ - 1;
}

[[gnu::hot]] void Engine::CountAttempt() { SaturatingIncrement(attempts_); }

void Engine::Restart(Progress progress, Instant now) {
  start_ = now;
  attempts_ = 1;
  refusal_.reset();
  not_before_ = kAnyTime;
  if (progress == Progress::kHeartbeat) return SaturatingIncrement(heartbeats_);
  RestartBackoff();
  heartbeats_ = 0;
  retry_infos_ = 0;
  if (limits_.account != nullptr) limits_.account->RecordCall(now);
  RecordSuccess();
}

[[gnu::hot]] void Engine::RecordSuccess() {
  policy_->Observe(Outcome::kSuccess);
  if (limits_.account != nullptr) limits_.account->RecordSuccess();
}

Decision Engine::Decide(const FailedAttempt& failed, Instant now,
                        absl::BitGenRef random) {
  if (auto reason = RecordFailure(failed, now)) return Decision::Stop(*reason);
  Decision decision = AskPolicy(failed.status, now, random);
  const ServerHint& hint = failed.hint;
  const absl::Duration servers = DelayFor(hint, random);
  if (ServerChooses(hint)) {
    decision = decision.WithDelay(servers);
  } else if (!decision.stop_reason()) {
    SaturatingIncrement(step_);
    previous_delay_ = decision.delay();
    decision = decision.WithDelay(std::max(decision.delay(), servers));
  }
  return CheckTime(
      decision.WithDelay(std::max(decision.delay(), not_before_ - now)), now);
}

Decision Engine::Reconsider(const FailedAttempt& failed, Instant due,
                            Instant now) {
  if (auto reason = RecordFailure(failed, now)) return Decision::Stop(*reason);
  const Decision planned = Decision::RetryAfter(due - now);
  if (failed.hint.delay <= planned.delay()) return planned;
  return CheckTime(planned.WithDelay(failed.hint.delay), now);
}

Decision Engine::DecideAfterRefusal(const absl::Status& error, Instant now,
                                    absl::BitGenRef random) {
  CountAttempt();
  const Decision decision = AskPolicy(error, now, random);
  SaturatingIncrement(step_);
  previous_delay_ = decision.delay();
  return CheckTime(decision, now);
}

bool Engine::MayHedge(Instant now, absl::BitGenRef random) {
  if (refusal_) return false;
  const absl::Status slow = absl::DeadlineExceededError("");
  const Decision at_once =
      AskPolicy(slow, now, random).WithDelay(absl::ZeroDuration());
  return !CheckTime(at_once, now).stop_reason();
}

bool Engine::NextAttemptIsLast(Instant now, absl::BitGenRef random) const {
  int attempts = attempts_;
  SaturatingIncrement(attempts);
  const absl::Status status = absl::UnavailableError("");
  const absl::Duration elapsed = std::max(now - start_, absl::ZeroDuration());
  return policy_
      ->Decide({attempts, step_, elapsed, previous_delay_, status, random})
      .stop_reason()
      .has_value();
}

bool Engine::Pay(Instant now) {
  return limits_.account == nullptr || limits_.account->TrySpend(now);
}

std::optional<StopReason> Engine::RecordFailure(const FailedAttempt& failed,
                                                Instant now) {
  const ServerHint& hint = failed.hint;
  if (failed.progress != Progress::kNone) Restart(failed.progress, now);
  // The last attempt's failure is evidence of overload too.
  policy_->Observe(failed.outcome);
  if (limits_.account != nullptr && failed.progress != Progress::kFull &&
      (failed.outcome == Outcome::kRetryable ||
       hint.kind == ServerHint::Kind::kStop)) {
    limits_.account->RecordFailure();
  }
  if (hint.kind == ServerHint::Kind::kStop) {
    refusal_ = StopReason::kServerRefused;
  } else if (hint.has_delay() && hint.delay > limits_.max_server_delay) {
    refusal_ = StopReason::kServerDelayTooLong;
  }

  // A cancel or the deadline causes the status, so it is the better reason.
  if (failed.barrier == StopReason::kCancelled) return failed.barrier;
  if (failed.barrier == StopReason::kDeadline ||
      (absl::IsDeadlineExceeded(failed.status) &&
       now + limits_.deadline_slack >= limits_.deadline)) {
    return StopReason::kDeadline;
  }
  if (failed.outcome == Outcome::kPermanent) return StopReason::kPermanent;
  if (failed.barrier || refusal_) {
    return failed.barrier ? failed.barrier : refusal_;
  }
  if (hint.has_delay()) not_before_ = std::max(not_before_, now + hint.delay);
  if (ServerChooses(hint)) RestartBackoff();
  return std::nullopt;
}

bool Engine::ServerChooses(const ServerHint& hint) const {
  constexpr int kRetriesOfA6 = 4;
  return hint.has_delay() && attempts_ <= kRetriesOfA6 - heartbeats_;
}

// Many calls may get the same RetryInfo, so it grows and is spread upward.
absl::Duration Engine::DelayFor(const ServerHint& hint,
                                absl::BitGenRef random) {
  if (hint.kind != ServerHint::Kind::kRetryInfo) {
    retry_infos_ = 0;
    return hint.delay;
  }
  const double growth = std::pow(1.5, std::min(retry_infos_, 100));
  SaturatingIncrement(retry_infos_);
  const absl::Duration grown =
      std::min(hint.delay * growth, limits_.max_server_delay);
  return grown * Between(1, 1.25, random);
}

void Engine::RestartBackoff() {
  step_ = 0;
  previous_delay_ = absl::ZeroDuration();
}

Decision Engine::AskPolicy(const absl::Status& status, Instant now,
                           absl::BitGenRef random) {
  const absl::Duration elapsed = std::max(now - start_, absl::ZeroDuration());
  const Decision decision = policy_->Decide(
      {attempts_, step_, elapsed, previous_delay_, status, random});
  time_limit_ = decision.time_limit();
  return decision;
}

Decision Engine::CheckTime(const Decision& decision, Instant now) const {
  if (decision.stop_reason()) return decision;
  const Instant next = now + decision.delay();
  if (next >= limits_.deadline) return Decision::Stop(StopReason::kDeadline);
  if (next - start_ > time_limit_)
    return Decision::Stop(StopReason::kOutOfTime);
  return decision;
}

}  // namespace grpc_retry::internal
