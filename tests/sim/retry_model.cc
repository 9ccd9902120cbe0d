#include "tests/sim/retry_model.h"

#include <algorithm>
#include <utility>

namespace grpc_retry::sim {

RetryModel::RetryModel(FakeScheduler& scheduler, const CallSetup& setup)
    : scheduler_(scheduler), setup_(setup), since_(setup.start) {
  scheduler_.UseOwnJitter();
  if (setup_.budget == nullptr) return;
  setup_.budget->OnCall(setup_.start);
  ++account_use_.calls;
}

void RetryModel::OnSuccess() {
  if (setup_.budget == nullptr || was_steady_) return;
  setup_.budget->OnSuccess();
  ++account_use_.successes;
}

Decision RetryModel::OnFailure(const Failed& failed) {
  const Instant now = scheduler_.Now();
  const Rule& rule = setup_.known->rule;
  const bool retryable = IsRetryable(failed);
  const absl::Duration pushback =
      absl::Milliseconds(failed.pushback_ms.value_or(0));
  const bool refused = pushback < absl::ZeroDuration();
  if (failed.progress != Progress::kNone) OnProgress(failed.progress);
  paid_.reset();
  debt_.reset();
  thousandths_taken_ = 0;
  was_steady_ = false;
  if (setup_.budget != nullptr && (retryable || refused) &&
      failed.progress != Progress::kFull) {
    thousandths_taken_ = setup_.budget->OnFailure();
    ++account_use_.failures;
  }
  if (refused) refusal_ = StopReason::kServerRefused;
  if (pushback > rule.max_server_delay) {
    refusal_ = StopReason::kServerDelayTooLong;
  }

  if (failed.barrier == StopReason::kCancelled) {
    return Decision::Stop(StopReason::kCancelled);
  }
  if (failed.barrier == StopReason::kDeadline ||
      (failed.code == grpc::DEADLINE_EXCEEDED &&
       now >= (retryable ? setup_.deadline - absl::Milliseconds(5)
                         : setup_.LatestWait()))) {
    return Decision::Stop(StopReason::kDeadline);
  }
  if (!retryable) return Decision::Stop(StopReason::kPermanent);
  if (failed.barrier) return Decision::Stop(*failed.barrier);
  if (refusal_) return Decision::Stop(*refusal_);
  const bool did_nothing =
      failed.unsent ||
      (failed.pushback_ms && !failed.timed_out && !failed.got_message);
  if (rule.at_most_once && !did_nothing) {
    return Decision::Stop(StopReason::kAtMostOnce);
  }

  if (failed.pushback_ms) {
    pushed_back_until_ = std::max(pushed_back_until_, now + pushback);
  }
  const bool exact = failed.pushback_ms && tries_ + heartbeats_ <= 4;
  if (exact) step_ = 0;
  const Instant earliest = std::max(now, pushed_back_until_);
  if (failed.pending_due) {
    // That attempt is paid for, and stands unless the server postpones it.
    const Instant due = std::max(now, *failed.pending_due);
    if (earliest <= due) return Decision::RetryAfter(due - now);
    if (const auto reason = TooLate(earliest)) return Decision::Stop(*reason);
    return Decision::RetryAfter(earliest - now);
  }

  if (const auto reason = LimitReached(now)) return Decision::Stop(*reason);
  const Instant due = exact ? earliest : std::max(earliest, now + NextDelay());
  if (const auto reason = TooLate(due)) return Decision::Stop(*reason);
  if (!scheduler_.can_attach()) return Decision::Stop(StopReason::kNoThread);
  if (Pay()) {
    paid_ = now;
  } else if (has_progressed_) {
    debt_ = {now, now};
  } else {
    return Decision::Stop(StopReason::kOutOfBudget);
  }
  return Decision::RetryAfter(due - now);
}

void RetryModel::OnProgress(Progress progress) {
  has_progressed_ = true;
  since_ = pushed_back_until_ = scheduler_.Now();
  tries_ = 1;
  refusal_.reset();
  ++heartbeats_;
  if (progress == Progress::kHeartbeat) return;
  step_ = heartbeats_ = 0;
  Refund();
  setup_.budget->OnCall(scheduler_.Now());
  ++account_use_.calls;
  OnSuccess();
}

bool RetryModel::PayDebt() {
  debt_.value().last_asked = scheduler_.Now();
  if (!Pay()) return false;
  debt_.reset();
  paid_ = scheduler_.Now();
  return true;
}

bool RetryModel::OnRetryStarts() {
  const std::optional<Debt> debt = std::exchange(debt_, std::nullopt);
  if (!debt) return true;
  paid_ = Instant::Never();
  return debt->last_asked >= debt->since + absl::Seconds(1);
}

bool RetryModel::OnRefund(Instant latest_start) {
  // The refund for an attempt's progress has been made already.
  if (std::exchange(expects_refund_, false)) return true;
  const bool allowed = paid_ && has_progressed_ &&
                       scheduler_.Now() == latest_start + absl::Seconds(1);
  Refund();
  expects_refund_ = false;
  setup_.budget->OnCall(scheduler_.Now());
  ++account_use_.calls;
  OnSuccess();
  was_steady_ = true;
  return allowed;
}

void RetryModel::Refund() {
  if (!paid_) return;
  setup_.budget->Refund(thousandths_taken_, *paid_);
  paid_.reset();
  expects_refund_ = true;
}

bool RetryModel::AllowsHedge(Instant when) const {
  return !refusal_ && !LimitReached(when) && !TooLate(when);
}

bool RetryModel::Pay() {
  ++account_use_.charges;
  return setup_.budget->TrySpend(scheduler_.Now());
}

bool RetryModel::IsRetryable(const Failed& failed) const {
  if (failed.timed_out || failed.code == grpc::UNAVAILABLE) return true;
  if (setup_.known->rule.retry_if) return failed.code == grpc::ABORTED;
  return failed.code == grpc::RESOURCE_EXHAUSTED &&
         failed.pushback_ms.value_or(-1) >= 0;
}

std::optional<StopReason> RetryModel::LimitReached(Instant now) const {
  if (tries_ >= setup_.known->max_tries) return StopReason::kOutOfTries;
  if (now - since_ >= setup_.known->max_elapsed) return StopReason::kOutOfTime;
  return std::nullopt;
}

std::optional<StopReason> RetryModel::TooLate(Instant due) const {
  if (due >= setup_.deadline) return StopReason::kDeadline;
  if (due - since_ > setup_.known->max_elapsed) return StopReason::kOutOfTime;
  return std::nullopt;
}

// The model decides just before the call does, so a copy of the generator gives
// it the call's jitter.
absl::Duration RetryModel::NextDelay() {
  Random preview = scheduler_.jitter();
  const absl::Status status;
  return setup_.known->delays.Decide({tries_, step_++, {}, {}, status, preview})
      .delay();
}

}  // namespace grpc_retry::sim
