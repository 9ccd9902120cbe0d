#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>

#include "grpc_retry/shared_policy.h"
#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/policy/atomic_update.h"

namespace grpc_retry {

class ErrorCountBackoff::State final : public Policy::Interface {
 public:
  State(double factor, double base, double max, int recovery_step)
      : factor_(factor),
        base_(base),
        max_(max),
        max_count_(std::ilogb(std::max(max / base, 1.0)) + 1),
        recovery_step_(recovery_step) {}

  Decision Decide(const Failure& failure) const override {
    return Decision::RetryAfter(DelayFor(count(), failure.random));
  }

  void Observe(Outcome outcome) const override {
    if (outcome == Outcome::kPermanent) return;
    const int change = outcome == Outcome::kRetryable ? 1 : -recovery_step_;
    internal::AtomicUpdate(count_, [&](int count) {
      return std::clamp(count + change, 0, max_count_);
    });
  }

  int count() const { return count_.load(std::memory_order_relaxed); }

  absl::Duration DelayFor(int count, absl::BitGenRef random) const {
    if (count <= 0) return absl::ZeroDuration();
    const double top = std::ldexp(base_, count);
    return internal::FromNanos(
        top > max_ ? max_ : internal::Between(top / factor_, top, random));
  }

 private:
  const double factor_;
  const double base_;
  const double max_;
  const int max_count_;
  const int recovery_step_;
  mutable std::atomic<int> count_{0};
};

ErrorCountBackoff::ErrorCountBackoff(double factor, absl::Duration base,
                                     absl::Duration max, int recovery_step)
    : state_(std::make_shared<State>(internal::Clamp(factor, 1, HUGE_VAL),
                                     std::max(internal::ToNanos(base), 1.0),
                                     internal::ToNanos(max),
                                     std::max(recovery_step, 0))) {}

Policy ErrorCountBackoff::policy() const { return Policy(state_); }

void ErrorCountBackoff::Increment() { state_->Observe(Outcome::kRetryable); }

void ErrorCountBackoff::Decrement() { state_->Observe(Outcome::kSuccess); }

int ErrorCountBackoff::count() const { return state_->count(); }

absl::Duration ErrorCountBackoff::DelayFor(int count) const {
  return DelayFor(count, internal::ThreadRandom());
}

absl::Duration ErrorCountBackoff::DelayFor(int count,
                                           absl::BitGenRef random) const {
  return state_->DelayFor(count, random);
}

}  // namespace grpc_retry
