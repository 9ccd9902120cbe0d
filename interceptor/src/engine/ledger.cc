#include "interceptor/src/engine/ledger.h"

namespace grpc_retry {

Budget Budget::Shared() const {
  return {ledger_->Reopen(nullptr), Owner::kAllChannels};
}

std::shared_ptr<internal::Ledger> internal::Ledger::Open(
    const Budget& budget, const Ledger* previous) {
  return budget.owner_ == Budget::Owner::kAllChannels
             ? budget.ledger_
             : budget.ledger_->Reopen(previous);
}

}  // namespace grpc_retry
