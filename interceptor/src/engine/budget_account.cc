#include "interceptor/src/engine/budget_account.h"

namespace grpc_retry {

Budget Budget::Shared() const {
  return {account_->Reopen(nullptr), Owner::kAllChannels};
}

std::shared_ptr<internal::BudgetAccount> internal::BudgetAccount::Open(
    const Budget& budget, const BudgetAccount* previous) {
  return budget.owner_ == Budget::Owner::kAllChannels
             ? budget.account_
             : budget.account_->Reopen(previous);
}

bool internal::BudgetAccount::TryOverdraw(Instant now) {
  const int64_t quarter = absl::ToInt64Milliseconds(now.since_origin()) / 250;
  int64_t last = last_overdraft_;
  return last < quarter &&
         last_overdraft_.compare_exchange_strong(last, quarter);
}

}  // namespace grpc_retry
