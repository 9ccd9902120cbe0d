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

}  // namespace grpc_retry
