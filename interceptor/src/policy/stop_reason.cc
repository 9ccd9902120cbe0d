#include <ostream>

#include "grpc_retry/policy.h"

namespace grpc_retry {

absl::string_view StopReasonName(StopReason reason) {
  switch (reason) {
    case StopReason::kSucceeded:
      return "succeeded";
    case StopReason::kPermanent:
      return "permanent";
    case StopReason::kCancelled:
      return "cancelled";
    case StopReason::kCommitted:
      return "committed";
    case StopReason::kBufferFull:
      return "buffer_full";
    case StopReason::kAtMostOnce:
      return "at_most_once";
    case StopReason::kServerRefused:
      return "server_refused";
    case StopReason::kServerDelayTooLong:
      return "server_delay_too_long";
    case StopReason::kOutOfTries:
      return "out_of_tries";
    case StopReason::kOutOfTime:
      return "out_of_time";
    case StopReason::kDeadline:
      return "deadline";
    case StopReason::kOutOfBudget:
      return "out_of_budget";
    case StopReason::kNoThread:
      return "no_thread";
    case StopReason::kCircuitOpen:
      return "circuit_open";
    case StopReason::kTooManyHeld:
      return "too_many_held";
    case StopReason::kThrottled:
      return "throttled";
    case StopReason::kRetriesDisabled:
      return "retries_disabled";
    case StopReason::kRetriedByGrpc:
      return "retried_by_grpc";
    case StopReason::kNotIdempotent:
      return "not_idempotent";
    case StopReason::kNoRule:
      return "no_rule";
    case StopReason::kNoPolicy:
      return "no_policy";
    case StopReason::kGivenUp:
      return "given_up";
    case StopReason::kBadTarget:
      return "bad_target";
  }
  return "unknown";
}

std::ostream& operator<<(std::ostream& out, StopReason reason) {
  return out << StopReasonName(reason);
}

}  // namespace grpc_retry
