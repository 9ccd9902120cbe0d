#ifndef GRPC_RETRY_TESTS_SIM_BUDGET_MODEL_H_
#define GRPC_RETRY_TESTS_SIM_BUDGET_MODEL_H_

#include <cstdint>
#include <deque>
#include <memory>

#include "interceptor/src/sim/world.h"

namespace grpc_retry::sim {

// What budget.h promises of one version of a channel's budget.
class BudgetModel {
 public:
  // No budget.
  BudgetModel() = default;
  // Each carries on from `previous`, the budget before a reload.
  static BudgetModel Tokens(int max_tokens, int refund_thousandths,
                            const BudgetModel& previous);
  static BudgetModel Ratio(double share, double floor_per_second,
                           const BudgetModel& previous);

  void OnCall(Instant now);
  void OnSuccess();
  // Returns the thousandths of a token that it took.
  int OnFailure();
  bool TrySpend(Instant now);
  void Refund(int thousandths, Instant spent);

 private:
  // The quarter of a second in which each recent event fell.
  struct Window {
    std::deque<int64_t> calls;
    std::deque<int64_t> charges;
  };

  // In thousandths of a token. The maximum is 0 unless this counts tokens.
  int max_ = 0;
  int refund_ = 0;
  int left_ = 0;

  std::shared_ptr<Window> window_;  // If this is a ratio.
  double share_ = 0;
  double floor_per_second_ = 0;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_BUDGET_MODEL_H_
