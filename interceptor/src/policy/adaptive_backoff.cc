#include <algorithm>
#include <atomic>
#include <memory>

#include "grpc_retry/shared_policy.h"
#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/policy/atomic_update.h"

namespace grpc_retry {
namespace {

class Adaptive final : public Policy::Interface {
 public:
  Adaptive(double initial, double max)
      : initial_(std::min(initial, max)), max_(max) {}

  Decision Decide(const Failure& /*failure*/) const override {
    const double level = level_.load(std::memory_order_relaxed);
    return Decision::RetryAfter(internal::FromNanos(std::max(level, initial_)));
  }

  void Observe(Outcome outcome) const override {
    if (outcome == Outcome::kPermanent) return;
    internal::AtomicUpdate(level_, [&](double level) {
      if (outcome == Outcome::kRetryable) {
        return std::clamp(level * 2, initial_, max_);
      }
      return level / 2 < initial_ ? 0 : level / 2;
    });
  }

 private:
  const double initial_;
  const double max_;
  // The delay in nanoseconds, or 0 while the endpoint is healthy.
  mutable std::atomic<double> level_{0};
};

}  // namespace

Policy AdaptiveBackoff(absl::Duration initial, absl::Duration max) {
  return Policy(std::make_shared<Adaptive>(internal::ToNanos(initial),
                                           internal::ToNanos(max)));
}

}  // namespace grpc_retry
