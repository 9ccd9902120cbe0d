#include "interceptor/src/engine/decision.h"

#include <algorithm>
#include <cmath>

#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

// A server may send a code that gRPC does not define. It counts as UNKNOWN.
size_t IndexOf(const absl::Status& error) {
  return static_cast<size_t>(error.code());
}

void CountCode(const absl::Status& error, RetryCounters& counters) {
  uint16_t& count = counters.failures_by_code[IndexOf(error)];
  if (count < UINT16_MAX) ++count;
}

// A count that has stopped must still pass any MaxTries.
int FailuresLike(const absl::Status& error, const RetryCounters& counters) {
  const int count = counters.failures_by_code[IndexOf(error)];
  return std::max(count < UINT16_MAX ? count : counters.tries, 1);
}

void RestartBackoff(RetryCounters& counters) {
  counters.step = 0;
  counters.previous_delay = absl::ZeroDuration();
}

// A stream that made progress counts its latest attempt as the first.
void CountProgress(Progress progress, Instant now, RetryCounters& counters) {
  if (progress == Progress::kNone) return;
  counters.has_progressed = true;
  counters.start = now;
  counters.tries = 1;
  counters.failures_by_code = {};
  counters.servers_veto.reset();
  counters.not_before = RetryCounters::kAnyTime;
  if (progress == Progress::kHeartbeat) {
    return SaturatingIncrement(counters.heartbeats);
  }
  RestartBackoff(counters);
  counters.heartbeats = 0;
  counters.retry_infos = 0;
}

void CountFailure(const AttemptOutcome& outcome, const CallFacts& call,
                  Instant now, RetryCounters& counters) {
  CountProgress(outcome.progress, now, counters);
  CountCode(outcome.error, counters);
  counters.ended_ok = outcome.cause == Cause::kEarlyOk;
  if (outcome.hint.kind == ServerHint::Kind::kStop) {
    counters.servers_veto = StopReason::kServerRefused;
  } else if (outcome.hint.has_delay() &&
             outcome.hint.delay > call.max_server_delay) {
    counters.servers_veto = StopReason::kServerDelayTooLong;
  }
}

// A stream that the server ended with OK keeps that OK, whatever stops its
// resumption.
NextStep Stop(StopReason reason, const RetryCounters& counters) {
  return {counters.ended_ok ? StopReason::kSucceeded : reason};
}

bool MetDeadline(const AttemptOutcome& outcome, const CallFacts& call,
                 Instant now) {
  const bool no_time_left = now + call.deadline_slack >= call.deadline;
  // A timeout that gRPC got from DNS or xDS looks the same as a parent's
  // deadline, so a rule that retries this code still does while time is left.
  return (outcome.cause == Cause::kDeadline &&
          (no_time_left || !outcome.retryable)) ||
         (outcome.cause == Cause::kAttemptTimeout && no_time_left);
}

// The reasons that hold whatever the policy says.
std::optional<StopReason> ReasonNotToResend(const AttemptOutcome& outcome,
                                            const CallFacts& call,
                                            const RetryCounters& counters,
                                            Instant now) {
  if (outcome.cause == Cause::kCancelled) return StopReason::kCancelled;
  if (MetDeadline(outcome, call, now)) return StopReason::kDeadline;
  if (!outcome.retryable) return StopReason::kPermanent;
  if (call.commit == Commit::kAnswered) return StopReason::kCommitted;
  if (call.commit == Commit::kBufferFull) return StopReason::kBufferFull;
  if (!call.retries_enabled) return StopReason::kRetriesDisabled;
  // Built-in retry never sends a stream again once it has been answered.
  if (call.retried_by_grpc && outcome.progress == Progress::kNone) {
    return StopReason::kRetriedByGrpc;
  }
  if (counters.servers_veto) return counters.servers_veto;
  if (outcome.delivery != Delivery::kMayHaveRun) return std::nullopt;
  switch (call.repeatability) {
    case Repeatability::kAtMostOnce:
      return StopReason::kAtMostOnce;
    case Repeatability::kUndeclared:
      return StopReason::kNotIdempotent;
    case Repeatability::kRepeatable:
      break;
  }
  return std::nullopt;
}

// Whether a server's delay takes the place of the policy's, and restarts the
// backoff. Past a few retries the policy's delay is a floor, or else a server
// that keeps asking for no delay would be flooded.
bool ServerChoosesDelay(const ServerHint& hint, const RetryCounters& counters) {
  constexpr int kRetriesOfA6 = 4;
  return hint.has_delay() &&
         counters.tries <= kRetriesOfA6 - counters.heartbeats;
}

// Many calls may get the same RetryInfo, so its delay grows with each repeat
// and is spread upward.
absl::Duration ServersDelay(const ServerHint& hint, const CallFacts& call,
                            RetryCounters& counters, absl::BitGenRef random) {
  if (hint.kind != ServerHint::Kind::kRetryInfo) {
    counters.retry_infos = 0;
    return hint.delay;
  }
  const double growth = std::pow(1.5, std::min(counters.retry_infos, 100));
  SaturatingIncrement(counters.retry_infos);
  return std::min(hint.delay * growth, call.max_server_delay) *
         Between(1, 1.25, random);
}

Decision AskPolicy(const Policy& policy, const absl::Status& error,
                   const RetryCounters& counters, Instant now,
                   absl::BitGenRef random) {
  const absl::Duration elapsed =
      std::max(now - counters.start, absl::ZeroDuration());
  return policy.Decide({counters.tries, counters.step, elapsed,
                        counters.previous_delay, error, random,
                        FailuresLike(error, counters)});
}

void CountDelay(absl::Duration delay, RetryCounters& counters) {
  SaturatingIncrement(counters.step);
  counters.previous_delay = delay;
}

// The policy's answer, with the server's delay worked in.
Decision ChooseDelay(const AttemptOutcome& outcome, const CallFacts& call,
                     RetryCounters& counters, const Policy& policy, Instant now,
                     absl::BitGenRef random) {
  const Decision own = AskPolicy(policy, outcome.error, counters, now, random);
  counters.time_limit = own.time_limit();
  absl::Duration delay = ServersDelay(outcome.hint, call, counters, random);
  if (!ServerChoosesDelay(outcome.hint, counters) && !own.stop_reason()) {
    CountDelay(own.delay(), counters);
    delay = std::max(delay, own.delay());
  }
  return own.WithDelay(std::max(delay, counters.not_before - now));
}

std::optional<StopReason> TooLate(Instant start, const CallFacts& call,
                                  Instant latest_attempt) {
  if (start >= call.deadline) return StopReason::kDeadline;
  if (start > latest_attempt) return StopReason::kOutOfTime;
  return std::nullopt;
}

// The attempt that is waiting stands, unless the server postpones it.
NextStep KeepPendingAttempt(const AttemptOutcome& outcome,
                            const CallFacts& call,
                            const RetryCounters& counters, const Policy& policy,
                            Instant now, absl::BitGenRef random) {
  const absl::Duration planned =
      std::max(*call.pending_due - now, absl::ZeroDuration());
  const absl::Duration delay = outcome.hint.delay;
  if (delay <= planned) return {std::nullopt, planned};
  // If that attempt is a hedge, we do not yet know the policy's time limit.
  const Decision own = AskPolicy(policy, outcome.error, counters, now, random);
  const Instant latest = own.stop_reason() == StopReason::kOutOfTime
                             ? now
                             : counters.start + own.time_limit();
  const auto late = TooLate(now + delay, call, latest);
  return late ? Stop(*late, counters) : NextStep{std::nullopt, delay};
}

Cost CostOfRetry(RetryGate gate, const RetryCounters& counters) {
  if (gate == RetryGate::kOpen || gate == RetryGate::kThrottled) {
    return Cost::kTryAndBudget;
  }
  return gate == RetryGate::kPacing && !counters.has_progressed
             ? Cost::kTryAndBudgetLater
             : Cost::kTry;
}

StopReason ReasonFor(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::kCancel:
      return StopReason::kCancelled;
    case Obstacle::kDeadline:
      return StopReason::kDeadline;
    case Obstacle::kKillSwitch:
      return StopReason::kRetriesDisabled;
    case Obstacle::kHook:
      return StopReason::kGivenUp;
    case Obstacle::kBadTarget:
      return StopReason::kBadTarget;
    case Obstacle::kCannotResume:
      return StopReason::kCommitted;
    case Obstacle::kCircuitOpen:
      return StopReason::kCircuitOpen;
    case Obstacle::kTooManyHeld:
      return StopReason::kTooManyHeld;
    case Obstacle::kThrottle:
      return StopReason::kThrottled;
    case Obstacle::kNoThread:
      return StopReason::kNoThread;
    case Obstacle::kNoBudget:
      break;
  }
  return StopReason::kOutOfBudget;
}

// The channel has turned a stream's attempt away. That costs the stream a try,
// and it asks again after its policy's delay.
NextStep AskAgainLater(Obstacle obstacle, const CallFacts& call,
                       RetryCounters& counters, const Policy& policy,
                       Instant now, absl::BitGenRef random) {
  const absl::Status error =
      absl::UnavailableError(StopReasonName(ReasonFor(obstacle)));
  SaturatingIncrement(counters.tries);
  CountCode(error, counters);
  const Decision decision = AskPolicy(policy, error, counters, now, random);
  counters.time_limit = decision.time_limit();
  CountDelay(decision.delay(), counters);
  if (decision.stop_reason() ||
      TooLate(now + decision.delay(), call, counters.latest_attempt())) {
    return Stop(ReasonFor(obstacle), counters);
  }
  return {std::nullopt, decision.delay()};
}

}  // namespace

NextStep Decide(const AttemptOutcome& outcome, const CallFacts& call,
                RetryCounters& counters, const Policy& policy, Instant now,
                absl::BitGenRef random) {
  if (outcome.cause == Cause::kOk) return {StopReason::kSucceeded};
  // The attempt never left this process, so the same try is made again.
  if (call.gate == RetryGate::kReconnecting && !call.commit &&
      outcome.cause == Cause::kNoConnection &&
      outcome.delivery == Delivery::kNeverSent) {
    --counters.tries;
    return {std::nullopt, absl::ZeroDuration(), Cost::kFree};
  }
  CountFailure(outcome, call, now, counters);
  if (const auto reason = ReasonNotToResend(outcome, call, counters, now)) {
    return Stop(*reason, counters);
  }

  const ServerHint& hint = outcome.hint;
  if (hint.has_delay()) {
    counters.not_before = std::max(counters.not_before, now + hint.delay);
  }
  if (call.has_new_target && !call.pending_due) {
    --counters.tries;
    --counters.failures_by_code[IndexOf(outcome.error)];
    const auto late =
        TooLate(now + hint.delay, call, counters.latest_attempt());
    return late ? Stop(*late, counters) : NextStep{std::nullopt, hint.delay};
  }
  if (ServerChoosesDelay(hint, counters)) RestartBackoff(counters);
  if (call.pending_due) {
    return KeepPendingAttempt(outcome, call, counters, policy, now, random);
  }

  const Decision decision =
      ChooseDelay(outcome, call, counters, policy, now, random);
  if (decision.stop_reason()) return Stop(*decision.stop_reason(), counters);
  const absl::Duration delay = decision.delay();
  if (const auto late = TooLate(now + delay, call, counters.latest_attempt())) {
    return Stop(*late, counters);
  }

  if (call.gate == RetryGate::kFailing && !counters.has_progressed) {
    return Stop(StopReason::kCircuitOpen, counters);
  }
  if (call.gate == RetryGate::kThrottled && !counters.has_progressed) {
    return Stop(StopReason::kThrottled, counters);
  }
  return {std::nullopt, delay, CostOfRetry(call.gate, counters)};
}

NextStep DecideBlocked(Obstacle obstacle, const NextStep& planned,
                       const CallFacts& call, RetryCounters& counters,
                       const Policy& policy, Instant now,
                       absl::BitGenRef random) {
  switch (obstacle) {
    case Obstacle::kCancel:
    case Obstacle::kDeadline:
    case Obstacle::kHook:
    case Obstacle::kBadTarget:
      return {ReasonFor(obstacle)};
    case Obstacle::kNoBudget:
      if (!counters.has_progressed) break;
      return {std::nullopt, planned.delay, Cost::kTryAndDebt};
    case Obstacle::kCircuitOpen:
    case Obstacle::kTooManyHeld:
    case Obstacle::kThrottle:
      if (!counters.has_progressed) break;
      return AskAgainLater(obstacle, call, counters, policy, now, random);
    case Obstacle::kKillSwitch:
    case Obstacle::kCannotResume:
    case Obstacle::kNoThread:
      break;
  }
  return Stop(ReasonFor(obstacle), counters);
}

bool AllowsHedge(const CallFacts& call, const RetryCounters& counters,
                 const Policy& policy, Instant now, absl::BitGenRef random) {
  if (call.repeatability != Repeatability::kRepeatable ||
      !call.retries_enabled || call.retried_by_grpc ||
      call.gate == RetryGate::kThrottled || counters.servers_veto) {
    return false;
  }
  const Decision decision =
      AskPolicy(policy, absl::DeadlineExceededError(""), counters, now, random);
  return !decision.stop_reason() &&
         !TooLate(now, call, counters.start + decision.time_limit());
}

int TriesLeft(const RetryCounters& counters, const Policy& policy, Instant now,
              absl::BitGenRef random) {
  const absl::Status error = absl::UnavailableError("");
  RetryCounters later = counters;
  int left = 1;
  for (; left < kPlentyOfTries; ++left) {
    SaturatingIncrement(later.tries);
    CountCode(error, later);
    if (AskPolicy(policy, error, later, now, random).stop_reason()) break;
  }
  return left;
}

void ObserveFailure(const Policy& policy, const AttemptOutcome& outcome) {
  if (outcome.progress == Progress::kFull) policy.Observe(Outcome::kSuccess);
  policy.Observe(outcome.retryable ? Outcome::kRetryable : Outcome::kPermanent);
}

bool GaveUp(StopReason reason, int attempts) {
  switch (reason) {
    case StopReason::kServerRefused:
    case StopReason::kServerDelayTooLong:
    case StopReason::kOutOfBudget:
    case StopReason::kCircuitOpen:
    case StopReason::kTooManyHeld:
    case StopReason::kThrottled:
    case StopReason::kRetriedByGrpc:
      return true;
    case StopReason::kOutOfTries:
    case StopReason::kOutOfTime:
    case StopReason::kDeadline:
      return attempts > 1;
    default:
      return false;
  }
}

}  // namespace grpc_retry::internal
