#include "interceptor/src/engine/throttle.h"

#include <algorithm>

#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {

void Throttle::AddRejection(const AdaptiveThrottling& config, Instant now) {
  rejections_.Add(now, config.window);
  UpdateChance(config, now);
}

bool Throttle::Rejects(const AdaptiveThrottling& config, Instant now,
                       absl::BitGenRef random) {
  if (!is_active() || Between(0, 1, random) >= UpdateChance(config, now)) {
    return false;
  }
  rejections_.Add(now, config.window);
  return true;
}

double Throttle::UpdateChance(const AdaptiveThrottling& config, Instant now) {
  // A few failures on a quiet method are not an overload.
  constexpr double kForgiven = 10;
  // What still gets through finds out soon that the overload is over.
  constexpr double kMostRejected = 0.9;
  const double accepts = accepts_.Total(now, config.window);
  const double requests = accepts + rejections_.Total(now, config.window);
  const double excess =
      requests - config.attempts_per_accept * accepts - kForgiven;
  active_.store(excess > 0, std::memory_order_relaxed);
  return std::clamp(excess / (requests + 1), 0.0, kMostRejected);
}

}  // namespace grpc_retry::internal
