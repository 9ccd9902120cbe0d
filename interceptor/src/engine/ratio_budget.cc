// Budget::Ratio.
#include <cmath>
#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/engine/budget_account.h"
#include "interceptor/src/engine/recent_count.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry {
namespace internal {

constexpr int kBudgetSeconds = 5;
constexpr absl::Duration kBudgetWindow = absl::Seconds(kBudgetSeconds);

struct BudgetAccount::Activity {
  RecentCount calls;
  Mutex mu;
  RecentCount spent ABSL_GUARDED_BY(mu);
};

namespace {

class RatioAccount final : public BudgetAccount {
 public:
  RatioAccount(double share, double floor, std::shared_ptr<Activity> activity)
      : share_(share),
        floor_(floor),
        activity_(activity ? std::move(activity)
                           : std::make_shared<Activity>()) {}

  [[gnu::hot]] void RecordCall(Instant now) override {
    activity_->calls.Add(now, kBudgetWindow);
  }

  bool TrySpend(Instant now) override {
    Activity& recent = *activity_;
    const double allowed = Allowed(now);
    Lock lock(recent.mu);
    if (recent.spent.Total(now, kBudgetWindow) + 1 > allowed) return false;
    recent.spent.Add(now, kBudgetWindow);
    return true;
  }

  double ShareLeft(Instant now) override {
    Activity& recent = *activity_;
    const double allowed = std::floor(Allowed(now));
    Lock lock(recent.mu);
    const double left = allowed - recent.spent.Total(now, kBudgetWindow);
    return left > 0 ? left / allowed : 0;
  }

  void Refund(const Charge& charge) override {
    if (charge.spent_at == Instant::Never()) return;
    Activity& recent = *activity_;
    Lock lock(recent.mu);
    recent.spent.Remove(charge.spent_at, kBudgetWindow);
  }

  std::shared_ptr<BudgetAccount> Reopen(
      const BudgetAccount* previous) const override {
    return std::make_shared<RatioAccount>(
        share_, floor_, previous == nullptr ? nullptr : previous->activity());
  }
  std::shared_ptr<Activity> activity() const override { return activity_; }

 private:
  double Allowed(Instant now) const {
    return share_ * activity_->calls.Total(now, kBudgetWindow) +
           floor_ * kBudgetSeconds;
  }

  const double share_;
  const double floor_;
  const std::shared_ptr<Activity> activity_;
};

}  // namespace
}  // namespace internal

Budget Budget::Ratio(double max_extra_load, double floor_per_second) {
  constexpr double kPlenty = 1e12;  // Finite, as it is multiplied by 0 calls.
  return {std::make_shared<internal::RatioAccount>(
              internal::Clamp(max_extra_load, 0, kPlenty),
              internal::Clamp(floor_per_second, 0, kPlenty), nullptr),
          Owner::kEachChannel};
}

}  // namespace grpc_retry
