#ifndef GRPC_RETRY_SRC_ENGINE_BUDGET_ACCOUNT_H_
#define GRPC_RETRY_SRC_ENGINE_BUDGET_ACCOUNT_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "grpc_retry/budget.h"
#include "interceptor/src/base/instant.h"

namespace grpc_retry::internal {

// The running account of a Budget. Thread-safe.
class BudgetAccount {
 public:
  // What one retry cost. Budget::Tokens charges for the failure before it, and
  // Budget::Ratio for the retry itself.
  struct Charge {
    int thousandths_of_a_token = 0;
    Instant spent_at = Instant::Never();  // If TrySpend granted it.
  };

  // The account that a channel keeps for `budget`. It carries on from
  // `previous`, the channel's account before a reload, if there is one.
  static std::shared_ptr<BudgetAccount> Open(const Budget& budget,
                                             const BudgetAccount* previous);
  // The account that `budget` and its copies hold, which plain loops use.
  static BudgetAccount& Of(const Budget& budget) { return *budget.account_; }

  virtual ~BudgetAccount() = default;

  virtual void RecordCall(Instant /*now*/) {}
  virtual void RecordSuccess() {}
  // Returns the thousandths of a token that it took.
  virtual int RecordFailure() { return 0; }
  // Pays for one retry or hedge, if it can.
  virtual bool TrySpend(Instant now) = 0;
  // Gives back what a stream's retry cost, once that has proved harmless.
  virtual void Refund(const Charge& charge) = 0;
  // As ChannelSnapshot::budget_left.
  virtual double ShareLeft(Instant /*now*/) { return 1; }
  // Lets four streams a second go unpaid. With no other traffic, an account
  // might otherwise never refill for the streams that wait for it.
  bool TryOverdraw(Instant now);

  // An account with the same limits as this one. It carries on from `previous`
  // if that is of the same kind, and starts fresh otherwise.
  virtual std::shared_ptr<BudgetAccount> Reopen(
      const BudgetAccount* previous) const = 0;

  // What each kind hands to its successor.
  struct Activity;
  virtual std::optional<double> share_of_tokens() const { return std::nullopt; }
  virtual std::shared_ptr<Activity> activity() const { return nullptr; }

 private:
  std::atomic<int64_t> last_overdraft_{-1};  // In quarters of a second.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_BUDGET_ACCOUNT_H_
