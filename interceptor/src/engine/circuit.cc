#include "interceptor/src/engine/circuit.h"

#include <algorithm>

namespace grpc_retry::internal {
namespace {

// An overloaded server fails many attempts in a row, but not for this long.
constexpr absl::Duration kShortestOutage = absl::Milliseconds(100);

constexpr char kCircuitIsOpen[] = "its circuit breaker is open";

// A call that has failed spreads the tries that it has left over the time that
// it may wait. Each pause is twice the one before, and the last ends with that
// time.
absl::Duration PauseBeforeProbe(const Candidate& call, absl::Duration time) {
  if (call.attempts == 0) return absl::ZeroDuration();
  return time / ((1 << call.tries_left) - 1);
}

Instant LatestFor(const Candidate& call, const Waiter& waiter,
                  const CircuitBreaker& breaker, Instant now) {
  return std::min(call.latest,
                  std::min(waiter.held_since, now) + breaker.hold_for);
}

}  // namespace

Health Circuit::health(const Protections& protections, Instant now) const {
  if (!protections.breaker) return Health::kHealthy;
  if (is_open() && !IsForgotten(*protections.breaker, now)) {
    return now < outage_start_ + protections.breaker->hold_for
               ? Health::kHolding
               : Health::kFailing;
  }
  return is_recovering_ && !line_.empty() ? Health::kRecovering
                                          : Health::kHealthy;
}

void Circuit::Record(const Evidence& evidence, Sign sign,
                     const Protections& protections) {
  const Instant now = evidence.end;
  // An attempt that began before the latest change is old news. To the preset,
  // though, any answer shows that the server is there.
  const bool is_old = evidence.start < changed_at_;
  if (sign == Sign::kGood && !(is_old && protections.is_strict())) {
    Close(evidence.permit.route, now);
    return AddSuccess(protections, now);
  }
  if (sign != Sign::kBad || is_old) return;
  Forget(*protections.breaker, now);
  last_error_ = evidence.outcome.error;
  if (!protections.is_strict() && evidence.permit.route != RouteId::kSpare) {
    last_failed_start_ = std::max(last_failed_start_, evidence.start);
  }
  if (is_open()) return;
  // The preset counts calls, so that one call's retries cannot speak for all.
  if (protections.is_strict() || evidence.is_calls_first) {
    record_.AddFailure(evidence.start, now, protections.breaker->window);
  }
  if (ShouldOpen(evidence, protections)) Open(now);
}

bool Circuit::ShouldOpen(const Evidence& evidence,
                         const Protections& protections) const {
  const CircuitBreaker& breaker = *protections.breaker;
  if (protections.is_strict()) {
    const TrackRecord::Totals recent =
        record_.Recent(evidence.end, breaker.window);
    if (recent.attempts >= breaker.minimum_attempts &&
        recent.failure_ratio() >= breaker.failure_ratio) {
      return true;
    }
    if (!protections.holds()) return false;
  }
  // A proxy that twice has no server says as much as many failures do.
  const bool is_second = record_.streak() > (evidence.is_calls_first ? 1 : 0);
  return record_.HasStreak(breaker.minimum_attempts, kShortestOutage) ||
         (protections.holds() && evidence.outcome.cause == Cause::kProxy &&
          is_second);
}

void Circuit::Observe(const Candidate& call, const Protections& protections,
                      Instant now) {
  Forget(*protections.breaker, now);
  // With few calls, one would fail before there were enough attempts to judge.
  if (protections.is_strict() && protections.holds() && !is_open() &&
      call.attempts > 1 && call.tries_left == 1 && now < call.latest &&
      record_.streak() > 1 && !record_.HasSucceededSince(call.start)) {
    Open(now);
  }
}

// With no calls there were no probes, so nothing is known any more.
bool Circuit::IsForgotten(const CircuitBreaker& breaker, Instant now) const {
  return line_.empty() && now - last_heard_ > breaker.window + breaker.open_for;
}

void Circuit::Forget(const CircuitBreaker& breaker, Instant now) {
  if (IsForgotten(breaker, now)) {
    Close(RouteId::kOwn, now);
    record_.ForgetStreak();
  }
  last_heard_ = now;
}

void Circuit::Open(Instant now) {
  // A relapse belongs to the same outage.
  is_overloaded_ = is_recovering_ && !line_.empty();
  if (!is_overloaded_) outage_start_ = now;
  changed_at_ = last_probe_ = now;
  open_.store(true, std::memory_order_relaxed);
  record_.Clear();
  line_.WakeFirst();
}

void Circuit::Close(RouteId route, Instant now) {
  if (!is_open()) return;
  changed_at_ = now;
  open_.store(false, std::memory_order_relaxed);
  is_recovering_ = true;
  line_.StartRelease(now);
  // Each is to learn how long it may still wait.
  if (!is_overloaded_ || route == RouteId::kSpare) line_.WakeAll();
}

Admission Circuit::Admit(const Candidate& call, const RouteChoice& choice,
                         Waiter& waiter, const CircuitBreaker& breaker,
                         Instant now, HeldCalls& held) {
  Admission answer =
      is_open() ? HoldOrProbe(call, choice, waiter, breaker, now, held)
                : Release(call, choice.route, waiter, breaker, now, held);
  line_.NoteAnswer(waiter, answer, held);
  return answer;
}

// A probe is one of its call's attempts, so the calls that can best spare one
// come first.
bool Circuit::Join(const Candidate& call, Waiter& waiter,
                   const CircuitBreaker& breaker, Instant now,
                   HeldCalls& held) {
  is_overloaded_ |= call.pay != nullptr;
  const int64_t priority =
      call.attempts + (call.tries_left == 1 ? int64_t{1} << 32 : 0);
  return line_.Has(waiter) ||
         line_.Join(waiter, priority, call.bytes, breaker, now, held);
}

Admission Circuit::Release(const Candidate& call, RouteId route, Waiter& waiter,
                           const CircuitBreaker& breaker, Instant now,
                           HeldCalls& held) {
  if (!line_.Has(waiter) && (!call.pay || (line_.empty() && call.pay()))) {
    return Admission::Go();
  }
  if (line_.empty()) {
    is_recovering_ = is_overloaded_ = false;
    line_.StartRelease(now);
  }
  Instant latest = LatestFor(call, waiter, breaker, now);
  // After a restart, the pace may cost a call only half of the time that it had
  // left. A server that was overloaded cannot take the calls any faster.
  if (!call.pay && (!is_overloaded_ || route == RouteId::kSpare)) {
    latest = std::min(latest, changed_at_ + (call.latest - changed_at_) / 2);
    if (now >= latest) return Admission::Go();
  }
  if (now >= latest) {
    return Admission::Refuse(
        is_recovering_ ? Obstacle::kCircuitOpen : Obstacle::kNoBudget,
        kCircuitIsOpen);
  }
  if (!Join(call, waiter, breaker, now, held)) {
    return Admission::Refuse(Obstacle::kTooManyHeld, kCircuitIsOpen);
  }
  return line_.TakeTurn(waiter, call.pay, latest, now);
}

Admission Circuit::HoldOrProbe(const Candidate& call, const RouteChoice& choice,
                               Waiter& waiter, const CircuitBreaker& breaker,
                               Instant now, HeldCalls& held) {
  const Instant latest = std::min(LatestFor(call, waiter, breaker, now),
                                  outage_start_ + breaker.hold_for);
  // While other calls go on failing on the same route, they are the probes.
  const Instant last_tried = choice.route != RouteId::kSpare
                                 ? std::max(last_probe_, last_failed_start_)
                                 : last_probe_;
  if (!line_.Has(waiter)) {
    waiter.probe_pause = PauseBeforeProbe(call, latest - now);
  }
  const bool waits = now < latest && Join(call, waiter, breaker, now, held);
  if (waits && !line_.IsFirst(waiter)) return Admission::Hold(latest);
  const Instant turn =
      waits ? std::max(
                  last_tried + std::max(breaker.open_for, waiter.probe_pause),
                  choice.not_before)
            : last_tried + breaker.open_for;
  if (now >= turn) {
    last_probe_ = now;
    return Admission::Go(Permit::Kind::kProbe);
  }
  if (waits) return Admission::Hold(std::min({turn, latest, choice.until}));
  return Admission::Refuse(
      now < latest ? Obstacle::kTooManyHeld : Obstacle::kCircuitOpen,
      kCircuitIsOpen);
}

}  // namespace grpc_retry::internal
