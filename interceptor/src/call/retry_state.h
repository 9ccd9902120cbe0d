#ifndef GRPC_RETRY_SRC_CALL_RETRY_STATE_H_
#define GRPC_RETRY_SRC_CALL_RETRY_STATE_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "interceptor/src/call/call_config.h"
#include "interceptor/src/call/gate.h"
#include "interceptor/src/call/scheduler.h"
#include "interceptor/src/call/transport.h"
#include "interceptor/src/engine/call_budget.h"
#include "interceptor/src/engine/decision.h"

namespace grpc_retry::internal {

// One call's rule, its deadline, and how much of its policy and its budget it
// has used. A unary call that succeeds at once needs nothing more than this.
class RetryState {
 public:
  RetryState(CallConfig&& config, CallKind kind, Instant callers_deadline,
             Instant start);

  const CallConfig& config() const { return config_; }
  const Rule& rule() const { return *config_.rule; }
  CallKind kind() const { return kind_; }
  Gate gate() const { return {config_, health_}; }
  // As Gate::FirstPermit, when the call began.
  const std::optional<Permit>& first_permit() const { return first_permit_; }
  Census::Entry& census() { return census_; }
  RetryCounters& counters() { return counters_; }
  const RetryCounters& counters() const { return counters_; }
  CallBudget& budget() { return budget_; }
  // Not for a call that only a scope is watching, which makes one attempt.
  RetrySwitch& retry_switch() const {
    return *config_.channel->state->setup.retries;
  }

  Instant start() const { return start_; }
  // A caller may prepare a call long before it sends it. An attempt's timers
  // count from the sending, which is start() unless NoteSending says otherwise.
  Instant sent() const { return sent_; }
  void NoteSending(Instant now) { sent_ = now; }
  // The caller's deadline or the rule's timeout, whichever comes first.
  Instant deadline() const { return deadline_; }
  // A wait ends by then, so that an attempt can still fetch the real error.
  Instant end_of_waiting() const;

  Repeatability repeatability() const;
  // Whether gRPC applies a retry policy of its own inside each attempt.
  bool GrpcRetries() const;
  // Those facts for a decision that the options and the deadline give.
  CallFacts Facts() const;

  int attempts() const { return attempts_; }
  // Returns the attempt's number.
  int CountAttempt();
  // The latest attempt never left this process, and the next takes its number.
  void UncountAttempt() { --attempts_; }
  void RecordSuccess();
  void RecordFailure(const AttemptOutcome& outcome, Instant now);
  // For a call that never needed its machine, in place of all other events.
  void OnFirstAttemptSucceeded(absl::FunctionRef<Instant()> now);

  // Whether the rule hedges, and this call is one that can be hedged.
  bool hedges() const;
  bool checks_replies() const {
    return rule().check_reply && kind_ == CallKind::kUnary;
  }
  bool sends_attempt_timeout() const {
    return rule().send_attempt_timeout && kind_ == CallKind::kUnary &&
           rule().attempt_timeout != absl::InfiniteDuration();
  }
  // Whether its attempts have timers: a timeout of either kind, or a hedge.
  bool is_timed() const;
  // The time from the latest attempt's start to a hedge. Infinite if no hedge
  // is to follow.
  absl::Duration HedgeDelay() const;
  // Pays for a hedge that is due, if one is allowed. kRationed means that only
  // an adaptive delay's limit on extra load stands in its way.
  enum class HedgeFare { kPaid, kRationed, kRefused };
  HedgeFare PayForHedge(Scheduler& scheduler);
  // An attempt has answered. An adaptive delay learns from how long that took.
  void OnAnswer(Instant now);

 private:
  // Null unless the hedging delay is adaptive.
  HedgeTuner* tuner() const;

  CallConfig config_;
  MethodHealth* health_;
  std::optional<Permit> first_permit_;
  Census::Entry census_;
  CallKind kind_;
  int attempts_ = 0;
  Instant start_;
  Instant sent_ = start_;
  Instant deadline_;
  // It is looked up on first use, which a healthy call seldom reaches.
  mutable std::optional<Repeatability> repeatability_;
  RetryCounters counters_;
  CallBudget budget_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_RETRY_STATE_H_
