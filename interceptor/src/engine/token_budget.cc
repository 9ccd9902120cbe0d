// Budget::Tokens. It counts in thousandths, as gRFC A6 does.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>

#include "interceptor/src/engine/budget_account.h"
#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/policy/atomic_update.h"

namespace grpc_retry {
namespace {

using internal::BudgetAccount;
using internal::Instant;

constexpr int kToken = 1000;

int Thousandths(double tokens) {
  // 1.001 * 1000 is just below 1001 in binary.
  return static_cast<int>(internal::Clamp(tokens, 0.001, 1000) * kToken + 1e-6);
}

class TokenAccount final : public BudgetAccount {
 public:
  TokenAccount(int max, int refund, double share_left)
      : max_(max),
        refund_(refund),
        left_(static_cast<int>(std::lround(max * share_left))) {}

  void RecordSuccess() override { Add(refund_); }
  int RecordFailure() override { return -Add(-kToken); }
  bool TrySpend(Instant /*now*/) override { return 2 * left_ > max_; }
  void Refund(const Charge& charge) override {
    Add(charge.thousandths_of_a_token);
  }
  double ShareLeft(Instant /*now*/) override {
    return std::max(2.0 * left_ / max_ - 1, 0.0);
  }

  std::shared_ptr<BudgetAccount> Reopen(
      const BudgetAccount* previous) const override {
    const double share =
        previous == nullptr ? 1 : previous->share_of_tokens().value_or(1);
    return std::make_shared<TokenAccount>(max_, refund_, share);
  }
  std::optional<double> share_of_tokens() const override {
    return static_cast<double>(left_) / max_;
  }

 private:
  // Returns how much it added, which is less at either end of the range.
  int Add(int amount) {
    int added = 0;
    internal::AtomicUpdate(left_, [&](int left) {
      added = std::clamp(left + amount, 0, max_) - left;
      return left + added;
    });
    return added;
  }

  const int max_;
  const int refund_;
  std::atomic<int> left_;
};

}  // namespace

Budget Budget::Tokens(double max_tokens, double token_ratio) {
  return {std::make_shared<TokenAccount>(Thousandths(max_tokens),
                                         Thousandths(token_ratio), 1),
          Owner::kEachChannel};
}

}  // namespace grpc_retry
