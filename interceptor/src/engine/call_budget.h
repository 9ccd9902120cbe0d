#ifndef GRPC_RETRY_SRC_ENGINE_CALL_BUDGET_H_
#define GRPC_RETRY_SRC_ENGINE_CALL_BUDGET_H_

#include "interceptor/src/engine/budget_account.h"
#include "interceptor/src/engine/outcome.h"

namespace grpc_retry::internal {

// One call's dealings with its budget. It remembers what the latest retry cost,
// so that a stream is never given back more than it paid. Not thread-safe.
class CallBudget {
 public:
  // `account` must outlive this. If it is null, everything is allowed.
  CallBudget(BudgetAccount* account, Instant start) : account_(account) {
    if (account_ != nullptr) account_->RecordCall(start);
  }

  void RecordSuccess();
  void RecordFailure(const AttemptOutcome& outcome, Instant now);

  // Each pays for one attempt, if the budget has enough.
  bool TryPayForRetry(Instant now);
  bool TryPayForHedge(Instant now);

  // The budget had too little for a retry, which will wait until it has.
  void Owe(Instant now);
  // Returns whether the retry may go: it owes nothing, or has now been paid
  // for, or has waited long enough to go unpaid.
  bool TryPayDebt(Instant now);

  // A stream's retry has stayed up. The budget counts it as a call that
  // succeeded, in place of a retry, so each stream that comes back makes room
  // for more.
  void RecordSteadyRetry(Instant now);

 private:
  // How far the latest retry has got with the budget.
  enum class Stage : char { kNone, kOwed, kGranted, kSteady };

  BudgetAccount* const account_;
  Stage stage_ = Stage::kNone;
  BudgetAccount::Charge charge_;
  Instant owed_since_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_CALL_BUDGET_H_
