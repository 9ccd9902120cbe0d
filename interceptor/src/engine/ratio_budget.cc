// Budget::Ratio.
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/engine/budget_account.h"
#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/policy/atomic_update.h"

namespace grpc_retry {
namespace internal {

constexpr int kWindowSeconds = 5;

// Counts the events of the last kWindowSeconds, without a lock.
class RecentCount {
 public:
  void Add(Instant now) {
    const uint32_t tick = Tick(now);
    AtomicUpdate(slots_[tick % kSlots], [tick](uint64_t slot) {
      return (TickOf(slot) == tick ? slot : uint64_t{tick} << 32) + 1;
    });
  }

  double Total(Instant now) const {
    const uint32_t tick = Tick(now);
    double total = 0;
    for (const uint64_t slot : slots_) {
      // Another thread may have read its clock one tick after `now`.
      const uint32_t age = tick + 1 - TickOf(slot);
      if (age <= kSlots) total += static_cast<uint32_t>(slot);
    }
    return total;
  }

 private:
  static constexpr uint32_t kSlots = 20;

  static uint32_t Tick(Instant now) {
    return static_cast<uint32_t>(absl::ToInt64Milliseconds(now.since_origin()) /
                                 (kWindowSeconds * 1000 / kSlots));
  }
  static uint32_t TickOf(uint64_t slot) {
    return static_cast<uint32_t>(slot >> 32);
  }

  // A tick in the high half, and its count in the low half.
  std::array<std::atomic<uint64_t>, kSlots> slots_{};
};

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

  void RecordCall(Instant now) override { activity_->calls.Add(now); }

  bool TrySpend(Instant now) override {
    Activity& recent = *activity_;
    const double allowed =
        share_ * recent.calls.Total(now) + floor_ * kWindowSeconds;
    Lock lock(recent.mu);
    if (recent.spent.Total(now) + 1 > allowed) return false;
    recent.spent.Add(now);
    return true;
  }

  std::shared_ptr<BudgetAccount> Reopen(
      const BudgetAccount* previous) const override {
    return std::make_shared<RatioAccount>(
        share_, floor_, previous == nullptr ? nullptr : previous->activity());
  }
  std::shared_ptr<Activity> activity() const override { return activity_; }

 private:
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
