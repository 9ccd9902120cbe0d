#include <ostream>

#include "grpc_retry/policy.h"

namespace grpc_retry {
namespace {

struct Wording {
  absl::string_view name;
  absl::string_view hint;
};

Wording WordingOf(StopReason reason) {
  switch (reason) {
    case StopReason::kSucceeded:
      return {"succeeded", ""};
    case StopReason::kPermanent:
      return {"permanent",
              "The rule does not retry this status; if it should, add the code "
              "to the rule's codes."};
    case StopReason::kCancelled:
      return {"cancelled",
              "The caller or the parent call cancelled it, so look there for "
              "the cause."};
    case StopReason::kCommitted:
      return {"committed",
              "The caller had already got headers or a message; to continue a "
              "stream from there, give its rule a resume hook."};
    case StopReason::kBufferFull:
      return {"buffer_full",
              "The stream wrote more than is kept for replay; raise "
              "SetReplayLimits, or give its rule a resume hook."};
    case StopReason::kAtMostOnce:
      return {"at_most_once",
              "The attempt may have run, and the method is at-most-once; if it "
              "is safe to repeat, declare that and remove at_most_once."};
    case StopReason::kServerRefused:
      return {"server_refused",
              "The server's pushback forbade a retry, and only the server can "
              "change that."};
    case StopReason::kServerDelayTooLong:
      return {"server_delay_too_long",
              "The server asked for a longer delay than the rule allows; raise "
              "max_server_delay to wait for it."};
    case StopReason::kOutOfTries:
      return {
          "out_of_tries",
          "The policy allows no more attempts; raise MaxTries or maxAttempts."};
    case StopReason::kOutOfTime:
      return {"out_of_time",
              "The policy's time ran out; raise MaxElapsed or maxElapsed."};
    case StopReason::kDeadline:
      return {"deadline",
              "No time was left for another attempt; lengthen the deadline or "
              "the rule's timeout, or set an attempt_timeout."};
    case StopReason::kOutOfBudget:
      return {"out_of_budget",
              "So many calls are failing that the retry budget is empty; mend "
              "the server, or raise the budget."};
    case StopReason::kNoThread:
      return {
          "no_thread",
          "No thread could be started; raise the process's limit on threads."};
    case StopReason::kCircuitOpen:
      return {"circuit_open",
              "The target has been down for longer than calls wait for it; "
              "raise holdFor or wait_for_connection to wait longer."};
    case StopReason::kTooManyHeld:
      return {"too_many_held",
              "Too many calls are waiting for the target; raise maxHeldCalls "
              "or maxHeldBytes."};
    case StopReason::kThrottled:
      return {"throttled",
              "The server is rejecting most attempts; raise attemptsPerAccept "
              "to send it more."};
    case StopReason::kRetriesDisabled:
      return {"retries_disabled",
              "The kill switch is thrown; remove killSwitch from the config, "
              "or call SetRetriesEnabled(true)."};
    case StopReason::kRetriedByGrpc:
      return {"retried_by_grpc",
              "gRPC may retry this method itself; move its retryPolicy into "
              "the options, or under xDS use CreateChannel."};
    case StopReason::kNotIdempotent:
      return {"not_idempotent",
              "The attempt may have run; if the method is safe to repeat, "
              "declare that with SetIdempotent or in the config."};
    case StopReason::kNoRule:
      return {"no_rule",
              "The options have no rule for this method; give it one, or start "
              "from RecommendedOptions()."};
    case StopReason::kNoPolicy:
      return {"no_policy",
              "The method's rule has no policy; give its entry a retryPolicy, "
              "or the config a preset."};
    case StopReason::kGivenUp:
      return {
          "given_up",
          "The rule's before_retry hook gave up, so look there for the cause."};
    case StopReason::kBadTarget:
      return {"bad_target",
              "SetTarget named a target that is not allowed; add it to "
              "SetFailover or AllowTargets."};
  }
  return {"unknown", ""};
}

}  // namespace

absl::string_view StopReasonName(StopReason reason) {
  return WordingOf(reason).name;
}

absl::string_view StopReasonHint(StopReason reason) {
  return WordingOf(reason).hint;
}

std::ostream& operator<<(std::ostream& out, StopReason reason) {
  return out << StopReasonName(reason);
}

}  // namespace grpc_retry
