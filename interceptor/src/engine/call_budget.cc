#include "interceptor/src/engine/call_budget.h"

#include <utility>

namespace grpc_retry::internal {

[[gnu::hot]] void CallBudget::RecordSuccess() {
  // An attempt that stayed up has been counted as a success already.
  if (account_ != nullptr && stage_ != Stage::kSteady) {
    account_->RecordSuccess();
  }
}

void CallBudget::RecordFailure(const AttemptOutcome& outcome, Instant now) {
  if (account_ == nullptr) return;
  if (outcome.progress == Progress::kFull) {
    if (stage_ == Stage::kGranted) account_->Refund(charge_);
    account_->RecordCall(now);
    RecordSuccess();
  }
  stage_ = Stage::kNone;
  charge_ = {};
  if (outcome.progress != Progress::kFull &&
      (outcome.retryable || outcome.hint.kind == ServerHint::Kind::kStop)) {
    charge_.thousandths_of_a_token = account_->RecordFailure();
  }
}

bool CallBudget::TryPayForRetry(Instant now) {
  if (account_ == nullptr) return true;
  if (!account_->TrySpend(now)) return false;
  stage_ = Stage::kGranted;
  charge_.spent_at = now;
  return true;
}

bool CallBudget::TryPayForHedge(Instant now) {
  return account_ == nullptr || account_->TrySpend(now);
}

void CallBudget::Owe(Instant now) {
  stage_ = Stage::kOwed;
  owed_since_ = now;
}

bool CallBudget::TryPayDebt(Instant now) {
  constexpr absl::Duration kWaitBeforeOverdraft = absl::Seconds(1);
  if (stage_ != Stage::kOwed || TryPayForRetry(now)) return true;
  if (now < owed_since_ + kWaitBeforeOverdraft || !account_->TryOverdraw(now)) {
    return false;
  }
  stage_ = Stage::kGranted;
  return true;
}

void CallBudget::RecordSteadyRetry(Instant now) {
  if (stage_ != Stage::kGranted) return;
  account_->Refund(charge_);
  account_->RecordCall(now);
  account_->RecordSuccess();
  stage_ = Stage::kSteady;
}

}  // namespace grpc_retry::internal
