// What a call did, as it happens.
#ifndef GRPC_RETRY_OBSERVER_H_
#define GRPC_RETRY_OBSERVER_H_

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grpc_retry/health.h"
#include "grpc_retry/policy.h"
#include "grpcpp/support/status.h"

namespace grpc_retry {
namespace internal {
struct Audience;
class Tallies;
class Tracer;
}  // namespace internal

// Each event of a call has its `call_id`, which is unique in the process, and
// its channel's `target` in canonical form, such as "dns:///store:443". On a
// channel with several targets it is the attempt's, or the call's last one.

// An attempt that has started, or that is being held before its start.
struct AttemptStart {
  int number = 0;
  bool hedge = false;
  uint64_t call_id = 0;
  absl::string_view target{};  // It lasts only as long as the event.
  bool reopens = false;        // Under Rule::reopen.
};

// An attempt that has ended.
struct AttemptRecord {
  int number = 0;      // From 1, in the order that attempts start.
  bool hedge = false;  // It started because another was slow.
  grpc::Status status;
  absl::Duration start;  // Since the call began.
  absl::Duration duration;
  // The delay chosen after it, if another attempt was to follow.
  std::optional<absl::Duration> delay;
  // Such as "ipv4:10.0.0.7:443". It is empty where gRPC does not know.
  std::string peer{};
  std::string target{};
  uint64_t call_id = 0;
  bool rejected = false;  // Its status is OK, and Rule::check_reply said no.
  bool is_own_target = true;  // `target` is the channel's own.
  bool reopens = false;       // Under Rule::reopen.
  bool injected = false;      // The test kit gave it a fault.
  std::string redirect{};     // The target that Advice::Redirect named, if any.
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
  std::string peer{};  // Of the last attempt that the call waited for.
  std::string target{};
  uint64_t call_id = 0;
  // False only if no handler can have acted on the call: each of its attempts
  // was never sent, or was refused with a pushback.
  bool may_have_run = true;
  // Under Rule::reopen. The second counts those that a full buffer dropped, or
  // that were still waiting when the call ended.
  int reopenings = 0;
  int64_t dropped_writes = 0;
  // The rule that applied, and where it came from, in words. Such as "the
  // preset", or "methodConfig[2] of /etc/app/retry.json, amended in code".
  std::string rule{};
  std::string idempotency_key{};  // That header, if the call sent one.
};

// A new state of a channel, or of one of its methods.
struct HealthChange {
  std::string method;  // Empty for the channel.
  Health health = Health::kHealthy;
  grpc::Status last_error;  // OK if it is well again, or no attempt has failed.
  std::string target{};
};

// Each prints one line, with control characters escaped. The line of a call
// that has failed names its rule, and ends with its StopReasonHint.
std::ostream& operator<<(std::ostream& out, const AttemptRecord& attempt);
std::ostream& operator<<(std::ostream& out, const CallSummary& call);
std::ostream& operator<<(std::ostream& out, const HealthChange& change);

// Told of every call that has a rule, or is under a breaker, steering,
// throttling or a tracer. Its methods run on shared threads, for many calls at
// once, and must not block. One call's events come one at a time, and all
// before the caller gets its status. `method` is such as "/pkg.Store/Get".
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void OnAttemptStart(absl::string_view /*method*/,
                              const AttemptStart& /*attempt*/) {}
  // The call has begun to wait for a circuit breaker or for a connection.
  virtual void OnCallHeld(absl::string_view /*method*/,
                          const AttemptStart& /*next*/) {}
  virtual void OnAttemptEnd(absl::string_view /*method*/,
                            const AttemptRecord& /*attempt*/) {}
  // A write that was waiting under Rule::reopen will never be sent.
  virtual void OnWriteDropped(absl::string_view /*method*/,
                              const AttemptStart& /*next*/) {}
  virtual void OnCallEnd(absl::string_view /*method*/,
                         const CallSummary& /*call*/) {}
  // A channel's changes come once each, in order and one at a time.
  virtual void OnHealthChange(const HealthChange& /*change*/) {}

 private:
  friend struct internal::Audience;
  // Counters are kept directly, which costs a call less than any event.
  virtual internal::Tallies* InternalTallies() { return nullptr; }
  virtual internal::Tracer* InternalTracer() { return nullptr; }
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_OBSERVER_H_
