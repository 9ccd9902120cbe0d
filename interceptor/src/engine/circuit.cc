#include "interceptor/src/engine/circuit.h"

#include <algorithm>
#include <utility>

namespace grpc_retry::internal {
namespace {

// Held calls are let go as fast as the server answers this many at a time,
// which adds little to its queue. Slow answers cannot bring the pace below one
// call in each kSlowestPace.
constexpr int kReleasedAtOnce = 8;
constexpr absl::Duration kSlowestPace = absl::Milliseconds(20);

constexpr char kCircuitIsOpen[] =
    "grpc-retry did not send the call, because its circuit breaker is open";

// A call that has failed spreads the tries that it has left over the time that
// it may wait. Each pause is twice the one before, and the last ends with that
// time.
absl::Duration PauseBeforeProbe(const Applicant& call, absl::Duration time) {
  if (call.attempts == 0) return absl::ZeroDuration();
  return time / ((1 << call.tries_left) - 1);
}

}  // namespace

void Circuit::Open(const CircuitBreaker& breaker, Instant now) {
  if (is_open()) return;
  // A relapse belongs to the same outage.
  relapsed_ = health() == Health::kRecovering;
  if (!relapsed_) outage_start_ = now;
  changed_at_ = last_asked_ = last_let_through_ = now;
  Become(now < outage_start_ + breaker.hold_for ? Health::kHolding
                                                : Health::kFailing);
}

void Circuit::Close(Instant now) {
  if (!is_open()) return;
  changed_at_ = now;
  credits_ = kReleasedAtOnce;
  wake_all_ = !relapsed_;  // To learn how long each may still be held.
  Become(waiters_.empty() ? Health::kHealthy : Health::kRecovering);
}

void Circuit::CatchUp(const CircuitBreaker& breaker, Instant now) {
  if (!is_open()) return;
  if (waiters_.empty() &&
      now - last_asked_ > breaker.window + breaker.open_for) {
    // With no calls there were no probes, so nothing is known any more.
    Close(now);
  } else if (health() == Health::kHolding &&
             now >= outage_start_ + breaker.hold_for) {
    Become(Health::kFailing);
  }
}

void Circuit::ReturnCredit() {
  if (health() != Health::kRecovering) return;
  credits_ = std::min(credits_ + 1, kReleasedAtOnce);
  awake_.reset();
}

Admission Circuit::Admit(const Applicant& call, Waiter& waiter,
                         const CircuitBreaker& breaker, Instant now,
                         HeldCalls& held) {
  last_asked_ = now;
  Admission admission = Decide(call, waiter, breaker, now, held);
  if (admission.verdict == Admission::Verdict::kGo ||
      admission.verdict == Admission::Verdict::kRefuse) {
    Remove(waiter, held);
  } else if (IsFirst(waiter)) {
    awake_ = waiter.rank;
  }
  return admission;
}

void Circuit::Remove(Waiter& waiter, HeldCalls& held) {
  if (waiter.circuit != this) return;
  waiter.circuit = nullptr;
  waiters_.erase(waiter.rank);
  --held.count;
  if (waiters_.empty() && health() == Health::kRecovering) {
    Become(Health::kHealthy);
  }
}

void Circuit::Wake(HeldCalls& held) {
  if (std::exchange(wake_all_, false)) {
    for (const auto& [rank, waiter] : waiters_)
      held.to_wake.push_back(waiter->wake);
  }
  if (waiters_.empty() || awake_ == waiters_.begin()->first) return;
  awake_ = waiters_.begin()->first;
  held.to_wake.push_back(waiters_.begin()->second->wake);
}

Admission Circuit::Decide(const Applicant& call, Waiter& waiter,
                          const CircuitBreaker& breaker, Instant now,
                          HeldCalls& held) {
  Instant latest = std::min(call.latest, waiter.held_since + breaker.hold_for);
  if (!is_open()) {
    return waiter.circuit == this ? Release(call, waiter, latest, now)
                                  : Admission::Go();
  }
  latest = std::min(latest, outage_start_ + breaker.hold_for);
  const bool may_wait = health() == Health::kHolding && now < latest;
  if (may_wait && waiter.circuit != this) {
    if (waiter.circuit != nullptr) waiter.circuit->Remove(waiter, held);
    if (held.count < breaker.max_held_calls) {
      ++held.count;
      waiter.circuit = this;
      waiter.held_since = std::min(waiter.held_since, now);
      waiter.rank = {call.tries_left == 1, call.attempts, ++held.arrivals};
      waiter.probe_pause = PauseBeforeProbe(call, latest - now);
      waiters_.emplace(waiter.rank, &waiter);
    }
  }
  if (may_wait && waiter.circuit == this) {
    return HoldOrProbe(waiter, breaker.open_for, latest, now);
  }
  if (now >= last_let_through_ + breaker.open_for) {
    last_let_through_ = now;
    return Admission::Go(Permit::Kind::kProbe);
  }
  return Admission::Refuse(
      may_wait ? Obstacle::kTooManyHeld : Obstacle::kCircuitOpen,
      kCircuitIsOpen);
}

Admission Circuit::Release(const Applicant& call, const Waiter& waiter,
                           Instant latest, Instant now) {
  // The pace may cost a call only half of the time that it had left.
  if (!relapsed_)
    latest = std::min(latest, changed_at_ + (call.latest - changed_at_) / 2);
  if (now >= latest) {
    // A server that has relapsed cannot take the calls any faster.
    return relapsed_ && test_ == Test::kProbe
               ? Admission::Refuse(Obstacle::kCircuitOpen, kCircuitIsOpen)
               : Admission::Go();
  }
  if (!IsFirst(waiter)) return Admission::Hold(latest);
  const Instant turn = last_let_through_ + kSlowestPace;
  if (credits_ == 0 && now < turn) {
    return Admission::Hold(std::min(turn, latest));
  }
  last_let_through_ = now;
  if (credits_ == 0) return Admission::Go(Permit::Kind::kReleasedByTime);
  --credits_;
  return Admission::Go(Permit::Kind::kReleased);
}

Admission Circuit::HoldOrProbe(const Waiter& waiter, absl::Duration open_for,
                               Instant latest, Instant now) {
  if (!IsFirst(waiter)) return Admission::Hold(latest);
  if (test_ == Test::kWatchConnection) {
    return Admission::Hold(std::min(now + open_for, latest),
                           Admission::Verdict::kHoldForConnection);
  }
  const Instant turn =
      last_let_through_ + std::max(open_for, waiter.probe_pause);
  if (now < turn) return Admission::Hold(std::min(turn, latest));
  last_let_through_ = now;
  return Admission::Go(Permit::Kind::kProbe);
}

void Circuit::Become(Health health) {
  health_.store(health, std::memory_order_relaxed);
  awake_.reset();
}

}  // namespace grpc_retry::internal
