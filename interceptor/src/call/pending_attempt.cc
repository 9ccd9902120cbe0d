#include "interceptor/src/call/pending_attempt.h"

#include <algorithm>
#include <utility>

#include "interceptor/src/call/hooked_attempt.h"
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
  WatchKillSwitch();
  Proceed();
}

// A timer is set even for no delay. The failure may have come through other
// interceptors, and a new attempt here would enter them a second time.
void PendingAttempt::StartAt(Instant due) {
  WatchKillSwitch();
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
  if (kill_switch_ && !core_.retry->retry_switch().is_on()) return;
  if (due_ > core_.Now()) return WaitUntilDue();
  if (!permit_ && (WaitForReader() || WaitForBudget() || WaitForConnection() ||
                   WaitAtGate())) {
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

bool PendingAttempt::WaitForConnection() {
  const absl::Duration left =
      core_.rule().wait_for_connection - core_.time_connecting;
  if (core_.request.wait_for_ready == false || wait_ == Wait::kGate ||
      left <= absl::ZeroDuration()) {
    return false;
  }
  const Instant now = core_.Now();
  const Instant limit = std::min(now + left, core_.retry->end_of_waiting());
  if (limit <= now) return false;
  const auto go_on = [this] {
    StopWaiting();
    Proceed();
  };
  connection_ = core_.transport.WhenConnected(core_.AsEvent(go_on));
  if (connection_ == nullptr) return false;
  wait_ = Wait::kConnection;
  waiting_since_ = now;
  timer_ = core_.RunAt(limit, go_on);
  return true;
}

bool PendingAttempt::WaitAtGate() {
  const Gate gate = core_.gate();
  if (!gate.exists()) return false;
  if (kind_ == AttemptKind::kHedge) {
    // The attempt that it follows has passed the breaker.
    permit_.emplace().path = gate.Steer(Steering::Purpose::kLaterAttempt,
                                        core_.transport, core_.Now());
    return false;
  }
  if (core_.retry->attempts() == 0 && wait_ != Wait::kGate && gate.is_clear() &&
      core_.transport.Connect() == Connectivity::kConnected) {
    return false;
  }
  if (place_ == nullptr) {
    place_ = std::make_unique<Gate::Place>(gate, AsPostedEvent([this] {
                                             if (wait_ == Wait::kGate)
                                               Proceed();
                                           }),
                                           core_.held_since);
  }
  const Admission admission =
      gate.Admit(core_.retry->Apply(core_.request, core_.scheduler), *place_,
                 core_.transport, core_.scheduler);
  if (admission.verdict == Admission::Verdict::kGo) {
    permit_ = admission.permit;
    StopWaiting();
    return false;
  }
  if (admission.verdict != Admission::Verdict::kRefuse) {
    Hold(admission);
    return true;
  }
  // The refusal takes a further event, since a callback caller may be on this
  // stack, and may make its next call from its callback.
  StopWaiting();
  timer_ = core_.RunAt(core_.Now(), [this, admission] {
    listener_.OnBlocked(admission.obstacle, admission.error);
  });
  return true;
}

void PendingAttempt::Hold(const Admission& admission) {
  wait_ = Wait::kGate;
  const auto ask_again = [this] {
    connection_.reset();
    Proceed();
  };
  Instant until = admission.until;
  if (admission.verdict == Admission::Verdict::kHold) {
    connection_.reset();
  } else if (connection_ == nullptr) {
    connection_ = core_.transport.WhenConnected(core_.AsEvent(ask_again));
    if (connection_ == nullptr) until = core_.Now();
  }
  timer_ = core_.RunAt(until, ask_again);
}

bool PendingAttempt::WaitForHook() {
  if (!core_.rule().before_retry || core_.retry->attempts() == 0 ||
      std::exchange(hook_was_asked_, true)) {
    return false;
  }
  wait_ = Wait::kHook;
  const auto go_on = core_.AsEvent([this](const Request& edited) {
    core_.request.metadata = edited.metadata;
    core_.request.credentials = edited.credentials;
    Proceed();
  });
  core_.rule().before_retry(NewHookedAttempt(
      core_.retry->attempts() + 1,
      core_.last_failure != nullptr ? *core_.last_failure : grpc::Status::OK,
      core_.request, core_.scheduler.NewPoster(),
      [self = weak_from_this(), go_on](const Request& edited) {
        if (!self.expired()) go_on(edited);
      }));
  return true;
}

void PendingAttempt::StopWaiting() {
  switch (std::exchange(wait_, Wait::kDelay)) {
    case Wait::kReader: {
      // The time that a slow reader takes does not count against the policy.
      Instant& start = core_.retry->counters().start;
      start = start + (core_.Now() - waiting_since_);
      break;
    }
    case Wait::kConnection:
      core_.time_connecting += core_.Now() - waiting_since_;
      break;
    default:
      break;
  }
  timer_.reset();
  connection_.reset();
  place_.reset();
}

void PendingAttempt::WatchKillSwitch() {
  if (core_.retry->attempts() == 0) return;
  kill_switch_.emplace(core_.retry->retry_switch(), AsPostedEvent([this] {
                         listener_.OnBlocked(Obstacle::kKillSwitch,
                                             absl::OkStatus());
                       }));
}

}  // namespace grpc_retry::internal
