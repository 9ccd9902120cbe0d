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
    bool timed_out;  // By the rule's attempt timeout or idle timeout.
    Progress progress;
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
  Census::Entry& census() { return census_; }
  int attempts() const { return attempts_; }

  // Returns the attempt's number.
  int CountAttempt();
  void OnSuccess() { engine_.RecordSuccess(); }
  // For a call that never needed its machine, in place of all other events.
  void OnFirstAttemptSucceeded(absl::FunctionRef<Instant()> now);
  Decision OnFailure(const AttemptResult& result,
                     const Circumstances& circumstances, Scheduler& scheduler);
  // For a stream that is to be resumed, although the server ended it with OK.
  Decision OnEarlyOk(const Circumstances& circumstances, Scheduler& scheduler);

  // A stream that has ever made progress outlasts the channel's troubles for as
  // long as its policy allows. It waits for the budget, and the gate's refusal
  // costs it only a try.
  bool has_progressed() const { return has_progressed_; }
  // Pays for the pending retry, if that is still owed. Returns false if the
  // stream must wait.
  bool SettleDebt(Instant now);
  Decision OnRefusal(const absl::Status& error, Scheduler& scheduler);
  // The latest retry has stayed up. The budget counts it as a call, in place of
  // a retry, so that each stream that comes back makes room for more.
  void OnSteady(Instant now);
  void ForgiveTime(absl::Duration time) { engine_.ForgiveTime(time); }

  // Not for a call that only a scope is watching, which makes one attempt.
  RetrySwitch& retry_switch() const {
    return *config_.channel->state->setup.retries;
  }
  // Why no further attempt may start, whatever the rule says. `progress` is the
  // latest attempt's.
  std::optional<StopReason> Veto(Progress progress) const;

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
  Decision Decide(const FailedAttempt& failed,
                  const Circumstances& circumstances, Scheduler& scheduler);
  bool Pay(Instant now);
  // Returns whether the latest retry had cost the budget anything.
  bool Refund();
  Outcome Classify(const AttemptResult& result, const ServerHint& hint) const;
  // Null unless the hedging delay is adaptive.
  HedgeTuner* tuner() const;

  CallConfig config_;
  MethodHealth* health_;
  Census::Entry census_;
  Instant start_;
  int attempts_ = 0;
  bool proxy_answered_ = false;  // The latest failure.
  bool has_progressed_ = false;
  // What the latest retry has cost the budget, and since when.
  enum class Charge : char { kNone, kOwed, kPaid };
  Charge charge_ = Charge::kNone;
  Instant charged_;
  Engine engine_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_RETRY_STATE_H_
