#include "interceptor/src/engine/connection_health.h"

#include <algorithm>
#include <utility>

#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

// A target that has never been reached is more likely wrong than restarting.
// This is long enough for gRPC to try to connect twice.
constexpr absl::Duration kHoldBeforeFirstConnection = absl::Seconds(2);
// With no calls, we do not learn whether the channel has connected meanwhile.
constexpr absl::Duration kOutageMemory = absl::Minutes(1);

// How long the call may wait for the connection, if the channel's own hold
// lasts until `end_of_hold`.
Instant LimitOf(const Candidate& call, Instant held_since,
                const Protections& protections, Instant end_of_hold) {
  if (!protections.holds() || !call.minds_connection) return call.patient_until;
  return std::max(call.patient_until,
                  std::min({call.latest, end_of_hold,
                            held_since + protections.breaker->hold_for}));
}

}  // namespace

Health ConnectionHealth::health(const Protections& protections,
                                Instant now) const {
  if (IsDown(protections) && !IsForgotten(now)) {
    return now < EndOfHold(protections) ? Health::kHolding : Health::kFailing;
  }
  return protections.breaker && is_recovering_ && !line_.empty()
             ? Health::kRecovering
             : Health::kHealthy;
}

void ConnectionHealth::Observe(Connectivity connection, Instant now) {
  if (connection != Connectivity::kConnected) {
    if (IsForgotten(now)) failures_ = 0;
    last_seen_down_ = now;
    return;
  }
  if (std::exchange(is_awaited_, false)) {
    is_recovering_ = failures_ > 0;
    connected_at_ = now;
    line_.StartRelease(now);
  }
  failures_ = 0;
  has_connected_ = true;
  calm_.store(true, std::memory_order_relaxed);
}

void ConnectionHealth::Record(const Evidence& evidence) {
  // A queue's caller may poll for an answer long after the connection was lost.
  if (evidence.connection == Connectivity::kConnected && failures_ > 0 &&
      evidence.start < outage_start_) {
    has_connected_ = true;
    return;
  }
  Observe(evidence.connection, evidence.end);
  if (evidence.connection != Connectivity::kFailed) return;
  if (failures_ == 0) {
    outage_start_ = evidence.end;
    grpcs_error_.clear();
  }
  SaturatingIncrement(failures_);
  calm_.store(false, std::memory_order_relaxed);
  last_error_ = evidence.outcome.error;
  if (evidence.outcome.cause == Cause::kNoConnection) {
    grpcs_error_ = absl::StrCat(": ", last_error_.message());
  }
}

Admission ConnectionHealth::Admit(const Candidate& call, Waiter& waiter,
                                  const Protections& protections, Instant now,
                                  HeldCalls& held) {
  Admission answer = call.connection == Connectivity::kConnected
                         ? Release(call, waiter, protections, now)
                         : Hold(call, waiter, protections, now, held);
  line_.NoteAnswer(waiter, answer, held);
  return answer;
}

RetryGate ConnectionHealth::GateFor(const Candidate& call, Instant held_since,
                                    const Evidence& evidence,
                                    const Protections& protections) const {
  const Instant now = evidence.end;
  if (!protections.breaker || !call.minds_connection) return RetryGate::kOpen;
  if (IsDown(protections)) {
    const Instant end_of_hold = EndOfHold(protections);
    if (protections.holds() && evidence.outcome.cause == Cause::kNoConnection &&
        now < LimitOf(call, held_since, protections, end_of_hold)) {
      return RetryGate::kReconnecting;
    }
    if (now >= std::max(end_of_hold, call.patient_until)) {
      return RetryGate::kFailing;
    }
  }
  return protections.holds() ? RetryGate::kHolding : RetryGate::kOpen;
}

// A breaker that holds no calls ends their retries at once, so it wants more
// proof.
bool ConnectionHealth::IsDown(const Protections& protections) const {
  return protections.breaker &&
         failures_ >=
             (protections.holds() ? 1 : protections.breaker->minimum_attempts);
}

bool ConnectionHealth::IsForgotten(Instant now) const {
  return line_.empty() && now > last_seen_down_ + kOutageMemory;
}

Instant ConnectionHealth::EndOfHold(const Protections& protections) const {
  if (!protections.breaker) return outage_start_;
  const absl::Duration hold = protections.breaker->hold_for;
  return outage_start_ + (has_connected_ || protections.is_strict()
                              ? hold
                              : std::min(hold, kHoldBeforeFirstConnection));
}

Admission ConnectionHealth::Release(const Candidate& call, const Waiter& waiter,
                                    const Protections& protections,
                                    Instant now) {
  // A bare channel would have queued a call that met only a slow connection, or
  // that has wait-for-ready. So such a call is not paced.
  if (!line_.Has(waiter) || !is_recovering_ || !call.minds_connection) {
    return Admission::Go();
  }
  // The pace may cost a call only half of the time that it had left.
  const Instant latest =
      std::min(LimitOf(call, waiter.held_since, protections, Instant::Never()),
               connected_at_ + (call.latest - connected_at_) / 2);
  return now < latest ? line_.TakeTurn(waiter, nullptr, latest, now)
                      : Admission::Go();
}

Admission ConnectionHealth::Hold(const Candidate& call, Waiter& waiter,
                                 const Protections& protections, Instant now,
                                 HeldCalls& held) {
  Admission go = Admission::Go();
  go.permit.connecting =
      call.has_targets || (protections.holds() && call.minds_connection);
  // Until an attempt has failed to connect, calls go as on a bare channel.
  if (go.permit.connecting && failures_ == 0) return go;
  const Instant limit = LimitOf(call, std::min(waiter.held_since, now),
                                protections, EndOfHold(protections));
  if (now >= limit) return go;
  if (line_.Has(waiter) ||
      line_.Join(waiter, /*priority=*/0, call.bytes,
                 protections.breaker.value_or(CircuitBreaker()), now, held)) {
    is_awaited_ = true;
    is_recovering_ = false;
    return Admission::Hold(limit, Admission::Verdict::kHoldForConnection);
  }
  if (call.connection == Connectivity::kConnecting || !call.minds_connection) {
    return go;
  }
  return Admission::Refuse(
      Obstacle::kTooManyHeld,
      "too many calls are waiting for a connection" + grpcs_error_);
}

}  // namespace grpc_retry::internal
