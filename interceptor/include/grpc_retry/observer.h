// What a call did, as it happens.
#ifndef GRPC_RETRY_OBSERVER_H_
#define GRPC_RETRY_OBSERVER_H_

#include <iosfwd>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grpc_retry/health.h"
#include "grpc_retry/policy.h"
#include "grpcpp/support/status.h"

namespace grpc_retry {

// An attempt that has ended.
struct AttemptRecord {
  int number = 0;      // From 1, in the order that attempts start.
  bool hedge = false;  // It started because another was slow.
  grpc::Status status;
  absl::Duration start;  // Since the call began.
  absl::Duration duration;
  // The delay chosen after it, if another attempt was to follow.
  std::optional<absl::Duration> delay;
};

// A call that has ended.
struct CallSummary {
  grpc::Status status;
  StopReason stop_reason = StopReason::kSucceeded;
  int attempts = 0;  // Hedges included.
  int hedges = 0;
  bool hedge_won = false;  // The call succeeded with a hedge's answer.
  absl::Duration duration;
  // The time after the first attempt during which none was running.
  absl::Duration time_in_backoff;
};

// A new state of a channel, or of one of its methods.
struct HealthChange {
  std::string method;  // Empty for the channel.
  Health health = Health::kHealthy;
  grpc::Status last_error;  // OK if it is well again, or no attempt has failed.
};

// Each prints one line, with control characters in the status escaped.
std::ostream& operator<<(std::ostream& out, const AttemptRecord& attempt);
std::ostream& operator<<(std::ostream& out, const CallSummary& call);
std::ostream& operator<<(std::ostream& out, const HealthChange& change);

// Told of every call that has a rule, or is under a breaker, steering or
// throttling. Its methods run on shared threads, for many calls at once, and
// must not block. One call's events come one at a time, and all before the
// caller gets its status. `method` is such as "/pkg.Store/Get".
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void OnAttemptEnd(absl::string_view /*method*/,
                            const AttemptRecord& /*attempt*/) {}
  virtual void OnCallEnd(absl::string_view /*method*/,
                         const CallSummary& /*call*/) {}
  // A channel's changes come once each, in order and one at a time.
  virtual void OnHealthChange(const HealthChange& /*change*/) {}
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_OBSERVER_H_
