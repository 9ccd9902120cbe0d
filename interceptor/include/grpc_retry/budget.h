// Budgets: limits on the retries and hedges of all calls together, so that they
// cannot pile onto a server that is already failing.
#ifndef GRPC_RETRY_BUDGET_H_
#define GRPC_RETRY_BUDGET_H_

#include <memory>
#include <utility>

namespace grpc_retry {
namespace internal {
class BudgetAccount;
}  // namespace internal

// A value that describes a budget. Each channel that is given it keeps its own
// account, unless it came from Shared().
class Budget {
 public:
  // The `retryThrottling` of gRFC A6. The account starts with `max_tokens`. A
  // retryable failure or a server's refusal takes one token, and a success
  // returns `token_ratio`. A retry or hedge needs more than half of
  // `max_tokens` left. Both numbers are cut to three decimals, and clamped to
  // [0.001, 1000].
  static Budget Tokens(double max_tokens, double token_ratio);

  // Over the last 5 seconds, allows retries and hedges up to `max_extra_load`
  // times the number of calls, plus `floor_per_second` for each second. A
  // number below 0, or NaN, means 0.
  //
  //   Budget::Ratio(0.1, 10)  // 10% more attempts, and 10 a second besides
  static Budget Ratio(double max_extra_load, double floor_per_second);

  // A budget with these limits and one fresh account, for every channel that is
  // given it or a copy of it.
  Budget Shared() const;

 private:
  friend class internal::BudgetAccount;
  enum class Owner { kEachChannel, kAllChannels };

  Budget(std::shared_ptr<internal::BudgetAccount> account, Owner owner)
      : account_(std::move(account)), owner_(owner) {}

  std::shared_ptr<internal::BudgetAccount> account_;
  Owner owner_;
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_BUDGET_H_
