#include "interceptor/src/engine/hedge_tuner.h"

#include <algorithm>

#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

constexpr size_t kWindow = 1000;
constexpr size_t kCallsBetweenUpdates = 50;
constexpr double kMostSaved = 20;
// Aiming at the whole allowance would leave none for a run of slow calls.
constexpr double kAim = 0.8;

}  // namespace

void HedgeTuner::Record(absl::Duration latency, double max_extra_load) {
  const double load = Clamp(max_extra_load, 0, 1);
  Lock lock(mu_);
  earned_ = std::min(earned_ + load, kMostSaved);
  if (latencies_.size() < kWindow) latencies_.emplace_back();
  latencies_[recorded_ % kWindow] = latency;
  if (++recorded_ % kCallsBetweenUpdates != 0) return;

  std::vector<absl::Duration> order = latencies_;
  const auto slower = static_cast<std::ptrdiff_t>(
      kAim * load * static_cast<double>(order.size()));
  const auto percentile = order.end() - 1 - slower;
  std::nth_element(order.begin(), percentile, order.end());
  delay_ = *percentile;
}

absl::Duration HedgeTuner::delay() const {
  Lock lock(mu_);
  return delay_;
}

bool HedgeTuner::TrySpend() {
  Lock lock(mu_);
  if (earned_ < 1) return false;
  earned_ -= 1;
  return true;
}

}  // namespace grpc_retry::internal
