#include "interceptor/src/call/pending_attempt.h"

#include <algorithm>
#include <utility>

#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {

absl::Duration PendingAttempt::RandomPause(Scheduler& scheduler) {
  return absl::Seconds(1) * Between(0.1, 1, scheduler.random());
}

PendingAttempt::~PendingAttempt() { StopWaiting(); }

template <typename Handle>
auto PendingAttempt::AsPostedEvent(Handle handle) {
  return [post = core_.scheduler.NewPoster(), self = weak_from_this(),
          event = core_.AsEvent(handle)] {
    post([self, event] {
      if (!self.expired()) event();
    });
  };
}

void PendingAttempt::StartNow() {
  due_ = core_.Now();
  if (!is_first()) WatchKillSwitch();
  Proceed();
}

// A timer is set even for no delay. The failure may have come through other
// interceptors, and a new attempt here would enter them a second time.
void PendingAttempt::StartAt(Instant due) {
  if (!is_first()) WatchKillSwitch();
  AskAgainAt(due);
}

void PendingAttempt::AskAgainAt(Instant due) {
  due_ = due;
  WaitUntilDue();
}

// The retry goes through a timer, as the caller may be holding its own locks.
void PendingAttempt::OnCallerActed() {
  if (wait_ == Wait::kReader && !WaitForReader()) WaitUntilDue();
}

void PendingAttempt::Proceed() {
  // The kill switch has posted an event, which drops the attempt.
  if (!is_first() && !core_.retry->retry_switch().is_on()) return;
  if (due_ > core_.Now()) return WaitUntilDue();
  // Since the gate let this attempt go, it has waited for its hook, and perhaps
  // for a server's delay. The connection may have been lost meanwhile.
  if (permit_ &&
      core_.transport.Connect(permit_->route) != Connectivity::kConnected) {
    permit_.reset();
  }
  if (!permit_ && (WaitForReader() || WaitForBudget() || WaitAtGate())) {
    return;
  }
  if (!WaitForHook()) listener_.OnReady(kind_, permit_.value_or(Permit()));
}

void PendingAttempt::WaitUntilDue() {
  StopWaiting();
  core_.transport.ExpectAttempt();
  timer_ = core_.RunAt(due_, [this] { Proceed(); });
}

// An attempt that nobody reads would only be spent. One with writes to deliver
// goes ahead, as the caller may not read until they have had their effect.
bool PendingAttempt::WaitForReader() {
  const ReplayBuffer* const writes = core_.stream.writes();
  const bool waits =
      !core_.HasRoom() && (writes == nullptr || !writes->has_backlog());
  if (waits == (wait_ == Wait::kReader)) return waits;
  StopWaiting();
  if (waits) {
    wait_ = Wait::kReader;
    waiting_since_ = core_.Now();
  }
  return waits;
}

bool PendingAttempt::WaitForBudget() {
  if (core_.retry->budget().TryPayDebt(core_.Now())) return false;
  wait_ = Wait::kBudget;
  timer_ = core_.RunAt(core_.Now() + RandomPause(core_.scheduler),
                       [this] { Proceed(); });
  return true;
}

bool PendingAttempt::WaitAtGate() {
  const Gate gate = core_.gate();
  if (core_.pinned_target != nullptr) {
    const absl::StatusOr<RouteId> pin =
        gate.Resolve(*core_.pinned_target, core_.Now());
    if (!pin.ok()) {
      Refuse(Obstacle::kBadTarget, pin.status());
      return true;
    }
    core_.itinerary.pin = *pin;
  }
  if (!gate.exists()) return false;
  if (is_first() && place_ == nullptr && gate.is_clear() &&
      !gate.has_targets() &&
      core_.transport.Connect(RouteId::kOwn) == Connectivity::kConnected) {
    return false;
  }
  const Admission admission = AskGate();
  switch (admission.verdict) {
    case Admission::Verdict::kGo:
      permit_ = admission.permit;
      pays_at_gate_ = false;
      StopWaiting();
      return false;
    case Admission::Verdict::kDelay:
      AskAgainAt(admission.until);
      break;
    case Admission::Verdict::kHold:
    case Admission::Verdict::kHoldForConnection:
      Hold(admission);
      break;
    case Admission::Verdict::kRefuse:
      Refuse(admission.obstacle, admission.error);
      break;
  }
  return true;
}

// The refusal takes a further event, since a callback caller may be on this
// stack, and may make its next call from its callback.
void PendingAttempt::Refuse(Obstacle obstacle, const absl::Status& error) {
  StopWaiting();
  timer_ = core_.RunAt(core_.Now(), [this, obstacle, error] {
    listener_.OnBlocked(obstacle, error);
  });
}

Admission PendingAttempt::AskGate() {
  const Gate gate = core_.gate();
  RetryState& retry = *core_.retry;
  if (place_ == nullptr) {
    place_ = std::make_unique<Gate::Place>(
        gate, AsPostedEvent([this] {
          if (wait_ == Wait::kGate || wait_ == Wait::kConnection) Proceed();
        }),
        core_.held_since);
  }
  CountTimeConnecting();
  Candidate call = core_.AsCandidate();
  call.is_hedge = kind_ == AttemptKind::kHedge;
  call.is_repeatable = retry.repeatability() == Repeatability::kRepeatable;
  if ((gate.holds() || gate.steers()) && (!is_first() || call.is_repeatable)) {
    call.tries_left = TriesLeft(retry.counters(), core_.rule().policy,
                                core_.Now(), core_.scheduler.random());
  }
  if (pays_at_gate_) {
    call.pay = [this] {
      return core_.retry->budget().TryPayForRetry(core_.Now());
    };
  }
  return gate.Admit(std::move(call), *place_, core_.transport, core_.scheduler);
}

void PendingAttempt::Hold(const Admission& admission) {
  if (!kill_switch_) WatchKillSwitch();
  Instant until = admission.until;
  if (admission.verdict == Admission::Verdict::kHold) {
    wait_ = Wait::kGate;
    connection_.reset();
  } else {
    wait_ = Wait::kConnection;
    waiting_since_ = core_.Now();
    if (connection_ == nullptr || core_.gate().has_targets()) {
      connection_ = core_.WhenAnyConnects(
          core_.gate().ToWatch(core_.itinerary, admission.permit.route),
          core_.AsEvent([this] {
            connection_.reset();
            Proceed();
          }));
    }
    if (connection_ == nullptr) until = core_.Now();
  }
  timer_ = core_.RunAt(until, [this] { Proceed(); });
}

bool PendingAttempt::WaitForHook() {
  if (!core_.rule().before_retry || is_first() ||
      std::exchange(hook_was_asked_, true)) {
    return false;
  }
  wait_ = Wait::kHook;
  HookState state{core_.retry->attempts() + 1,
                  {},
                  {},
                  core_.request.metadata,
                  core_.request.credentials};
  if (core_.last_failure != nullptr) state.last_status = *core_.last_failure;
  if (core_.last_trailers != nullptr)
    state.last_trailers = *core_.last_trailers;
  core_.rule().before_retry(
      NewHookedAttempt(std::move(state), core_.scheduler.NewPoster(),
                       [self = weak_from_this(),
                        event = core_.AsEvent([this](const HookState& edited) {
                          AfterHook(edited);
                        })](const HookState& edited) {
                         if (!self.expired()) event(edited);
                       }));
  return true;
}

void PendingAttempt::AfterHook(const HookState& edited) {
  if (edited.given_up) {
    if (!edited.given_up->ok()) {
      core_.last_failure = std::make_unique<grpc::Status>(*edited.given_up);
    }
    return listener_.OnBlocked(Obstacle::kHook, absl::OkStatus());
  }
  core_.request.metadata = edited.metadata;
  core_.request.credentials = edited.credentials;
  Proceed();
}

void PendingAttempt::StopWaiting() {
  CountTimeConnecting();
  if (std::exchange(wait_, Wait::kDelay) == Wait::kReader) {
    // The time that a slow reader takes does not count against the policy.
    Instant& start = core_.retry->counters().start;
    start = start + (core_.Now() - waiting_since_);
  }
  timer_.reset();
  connection_.reset();
  place_.reset();
}

void PendingAttempt::CountTimeConnecting() {
  if (wait_ != Wait::kConnection) return;
  const Instant now = core_.Now();
  core_.time_connecting += now - std::exchange(waiting_since_, now);
}

// The kill switch drops a retry. A first attempt that is held asks again, and
// is then held no longer.
void PendingAttempt::WatchKillSwitch() {
  kill_switch_.emplace(
      core_.retry->retry_switch(), AsPostedEvent([this] {
        if (!is_first()) {
          listener_.OnBlocked(Obstacle::kKillSwitch, absl::OkStatus());
        } else if (wait_ == Wait::kGate || wait_ == Wait::kConnection) {
          Proceed();
        }
      }));
}

}  // namespace grpc_retry::internal
