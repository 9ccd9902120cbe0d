// The part of Call that takes a pending attempt to its start.
#include <algorithm>
#include <utility>

#include "interceptor/src/call/call.h"
#include "interceptor/src/call/hooked_attempt.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

// How long a stream that was turned away waits before it asks again. It is
// random, so that streams that broke together come back apart.
absl::Duration Pause(Scheduler& scheduler) {
  return absl::Seconds(1) * Between(0.1, 1, scheduler.random());
}

}  // namespace

void Call::Plan(AttemptKind kind, Instant due) {
  pending_ = std::make_unique<PendingAttempt>(PendingAttempt{kind, due});
  state_ = State::kBackoff;
  next_step_.reset();
  if (retry_->attempts() > 0) WatchKillSwitch();
}

void Call::WatchKillSwitch() {
  const auto give_up = [this, attempts = retry_->attempts()] {
    if (pending_ == nullptr || retry_->attempts() != attempts) return;
    DropPending();
    if (AnyMayAnswer()) return Settle();
    // With no failure, the server had ended a stream with OK.
    last_failure_ != nullptr
        ? Conclude(ReplyOf(*last_failure_), StopReason::kRetriesDisabled)
        : Conclude(ReplyOf(grpc::Status::OK), StopReason::kSucceeded);
    Settle();
  };
  pending_->kill_switch = std::make_unique<RetrySwitch::Watch>(
      retry_->retry_switch(),
      [give_up, post = scheduler_.NewPoster()] { post(give_up); });
}

// Takes the pending attempt as far as it can go: through its delay, the waits
// for the reader, the budget and the connection, the gate and the hook.
void Call::Proceed() {
  // The kill switch has posted an event, which drops the attempt.
  if (pending_->kill_switch != nullptr && !retry_->retry_switch().is_on())
    return;
  if (pending_->due > scheduler_.Now()) return WaitUntilDue();
  if (!pending_->permit && (WaitForReader() || WaitForBudget() ||
                            WaitForConnection() || !PassGate())) {
    return;
  }
  if (rule().before_retry && retry_->attempts() > 0 &&
      !std::exchange(pending_->hook_was_asked, true)) {
    return AskHook();
  }
  StartPending();
}

void Call::WaitUntilDue() {
  LeaveGate();
  state_ = State::kBackoff;
  transport_.ExpectAttempt();
  next_step_ = scheduler_.RunAt(pending_->due, [this] {
    Proceed();
    Settle();
  });
}

// An attempt that nobody reads would only be spent. One with writes to deliver
// goes ahead, as the caller may not read until they have had their effect.
bool Call::WaitForReader() {
  const bool waits =
      !HasRoom() && (writes_ == nullptr || !writes_->has_backlog());
  if (waits == (state_ == State::kReaderPaused)) return waits;
  if (waits) {
    state_ = State::kReaderPaused;
    pending_->waiting_since = scheduler_.Now();
  } else {
    state_ = State::kBackoff;
    retry_->ForgiveTime(scheduler_.Now() - pending_->waiting_since);
  }
  return waits;
}

bool Call::WaitForBudget() {
  if (retry_->SettleDebt(scheduler_.Now())) return false;
  state_ = State::kOverBudget;
  next_step_ = scheduler_.RunAt(scheduler_.Now() + Pause(scheduler_), [this] {
    Proceed();
    Settle();
  });
  return true;
}

// Returns false if the attempt need not wait, or may wait no longer.
bool Call::WaitForConnection() {
  if (request_.wait_for_ready == false || state_ == State::kHeld ||
      time_connecting_ >= rule().wait_for_connection) {
    return false;
  }
  const Instant now = scheduler_.Now();
  const Instant limit =
      std::min(now + (rule().wait_for_connection - time_connecting_),
               retry_->end_of_waiting());
  if (limit <= now) return false;
  const auto go_on = [this] {
    StopWaitingForConnection();
    Proceed();
    Settle();
  };
  pending_->connection = transport_.WhenConnected(go_on);
  if (pending_->connection == nullptr) return false;
  state_ = State::kConnecting;
  pending_->waiting_since = now;
  next_step_ = scheduler_.RunAt(limit, go_on);
  return true;
}

void Call::StopWaitingForConnection() {
  time_connecting_ += scheduler_.Now() - pending_->waiting_since;
  pending_->connection.reset();
  next_step_.reset();
}

// Returns false if the attempt is held or refused.
bool Call::PassGate() {
  if (!gate().exists()) return true;
  if (pending_->kind == AttemptKind::kHedge) {
    // The attempt that it follows has passed the breaker.
    pending_->permit.emplace().path = gate().Steer(
        Steering::Purpose::kLaterAttempt, transport_, scheduler_.Now());
    return true;
  }
  if (retry_->attempts() == 0 && state_ != State::kHeld && gate().is_clear() &&
      transport_.Connect() == Connectivity::kConnected) {
    return true;
  }
  if (pending_->place == nullptr) {
    const auto wake = [this, post = scheduler_.NewPoster()] {
      post([this] {
        if (state_ != State::kHeld) return;
        Proceed();
        Settle();
      });
    };
    pending_->place = std::make_unique<Gate::Place>(gate(), wake, held_since_);
  }
  const Admission admission =
      gate().Admit(retry_->Apply(request_, scheduler_), *pending_->place,
                   transport_, scheduler_);
  if (admission.verdict == Admission::Verdict::kGo) {
    pending_->permit = admission.permit;
    LeaveGate();
    return true;
  }
  admission.verdict == Admission::Verdict::kRefuse ? Refuse(admission)
                                                   : Hold(admission);
  return false;
}

void Call::Hold(const Admission& admission) {
  state_ = State::kHeld;
  const auto ask_again = [this] {
    pending_->connection.reset();
    Proceed();
    Settle();
  };
  Instant until = admission.until;
  if (admission.verdict == Admission::Verdict::kHold) {
    pending_->connection.reset();
  } else if (pending_->connection == nullptr) {
    pending_->connection = transport_.WhenConnected(ask_again);
    if (pending_->connection == nullptr) until = scheduler_.Now();
  }
  next_step_ = scheduler_.RunAt(until, ask_again);
}

void Call::Refuse(const Admission& admission) {
  if (retry_->has_progressed()) {
    const Decision next = retry_->OnRefusal(admission.error, scheduler_);
    if (!next.stop_reason()) {
      pending_->due =
          std::min(scheduler_.Now() + std::max(next.delay(), Pause(scheduler_)),
                   retry_->deadline());
      return WaitUntilDue();
    }
  }
  // It takes a further event, since a callback caller may be on this stack, and
  // may make its next call from its callback.
  LeaveGate();
  state_ = State::kBackoff;
  next_step_ = scheduler_.RunAt(
      scheduler_.Now(),
      [this, reason = admission.reason, error = admission.error] {
        DropPending();
        if (!AnyMayAnswer()) Conclude(ReplyOf(ToGrpc(error)), reason);
        Settle();
      });
}

void Call::LeaveGate() {
  next_step_.reset();
  pending_->connection.reset();
  pending_->place.reset();
}

void Call::AskHook() {
  state_ = State::kInHook;
  const auto on_release = [this, asked = ++hooks_asked_](const Request& edit) {
    if (state_ != State::kInHook || asked != hooks_asked_) return;
    request_.metadata = edit.metadata;
    request_.credentials = edit.credentials;
    Proceed();
    Settle();
  };
  rule().before_retry(NewHookedAttempt(
      retry_->attempts() + 1,
      last_failure_ != nullptr ? *last_failure_ : grpc::Status::OK, request_,
      scheduler_.NewPoster(), on_release));
}

void Call::StartPending() {
  const AttemptKind kind = pending_->kind;
  const Permit permit = pending_->permit.value_or(Permit());
  DropPending();
  std::unique_ptr<Attempt> attempt = transport_.Start(
      request_, retry_->attempts() + 1, permit.path, retry_->deadline(), *this);
  Attempt& started = *attempt;
  Launch(started, std::move(attempt), kind, permit);
}

void Call::ScheduleHedge(Instant after) {
  const absl::Duration delay = retry_->HedgeDelay();
  if (delay == absl::InfiniteDuration() || !scheduler_.Attach()) return;
  next_step_ = scheduler_.RunAt(after + delay, [this] {
    if (!in_flight_.empty()) RecordSlowness(in_flight_.back());
    if (!retry_->MayHedge(scheduler_)) return;
    transport_.Open();
    Plan(AttemptKind::kHedge, scheduler_.Now());
    Proceed();
    Settle();
  });
}

// Forgets the pending attempt, or the next hedge.
void Call::DropPending() {
  next_step_.reset();
  if (pending_ == nullptr) return;
  if (state_ == State::kConnecting && pending_->connection != nullptr) {
    StopWaitingForConnection();
  }
  pending_.reset();
  state_ = State::kAttempting;
}

}  // namespace grpc_retry::internal
