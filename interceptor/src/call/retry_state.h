#ifndef GRPC_RETRY_SRC_CALL_RETRY_STATE_H_
#define GRPC_RETRY_SRC_CALL_RETRY_STATE_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "interceptor/src/call/call_config.h"
#include "interceptor/src/call/gate.h"
#include "interceptor/src/call/scheduler.h"
#include "interceptor/src/call/transport.h"
#include "interceptor/src/engine/engine.h"

namespace grpc_retry::internal {

// Applies one call's rule: it classifies each failure, and asks the engine
// whether a retry or a hedge may follow. What it allows, it has paid for.
class RetryState {
 public:
  // What the call knows of a failure, beyond the attempt's result.
  struct Circumstances {
    bool timed_out;                      // By the rule's attempt timeout.
    std::optional<StopReason> barrier;   // Why the call cannot be sent again.
    std::optional<Instant> pending_due;  // If an attempt is pending already.
    Permit permit;
    Gate::Outlook outlook;
  };

  RetryState(CallConfig&& config, Instant callers_deadline, Instant start);

  const CallConfig& config() const { return config_; }
  const Rule& rule() const { return *config_.rule; }
  Gate gate() const { return {config_, health_}; }
  Instant start() const { return start_; }
  // The caller's deadline or the rule's timeout, whichever comes first.
  Instant deadline() const { return engine_.deadline(); }
  int attempts() const { return attempts_; }

  // Returns the attempt's number.
  int CountAttempt();
  void OnSuccess() { engine_.RecordSuccess(); }
  // For a call that never needed its machine, in place of all other events.
  void OnFirstAttemptSucceeded(absl::FunctionRef<Instant()> now);
  Decision OnFailure(const AttemptResult& result,
                     const Circumstances& circumstances, Scheduler& scheduler);
  // A resumed stream made progress, which restarts the policy's limits.
  void OnProgress(Instant now) { engine_.Restart(now); }

  // What the gate needs to know of the call before its next attempt.
  Applicant Apply(const Request& request, Scheduler& scheduler) const;
  // A wait ends by then, so that an attempt can still fetch the real error.
  Instant end_of_waiting() const;

  // The time from the latest attempt's start to a hedge. Infinite if no hedge
  // is to follow.
  absl::Duration HedgeDelay() const;
  bool MayHedge(Scheduler& scheduler);
  // An attempt has answered. An adaptive delay learns from how long that took.
  void OnAnswer(Instant now);

 private:
  Outcome Classify(const AttemptResult& result, const ServerHint& hint) const;
  // Null unless the hedging delay is adaptive.
  HedgeTuner* tuner() const;

  CallConfig config_;
  MethodHealth* health_;
  Instant start_;
  int attempts_ = 0;
  bool proxy_answered_ = false;  // The latest failure.
  Engine engine_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_RETRY_STATE_H_
