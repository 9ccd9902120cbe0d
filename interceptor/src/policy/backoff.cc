// The policies that choose a delay.
#include "interceptor/src/policy/backoff.h"

#include <algorithm>
#include <cmath>

#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/policy/wrapper.h"

namespace grpc_retry {

using internal::InNanos;
using internal::MakePolicy;
using internal::ToNanos;

Policy internal::Geometric(absl::Duration initial, absl::Duration max,
                           double factor) {
  return MakePolicy([initial = ToNanos(initial), max = ToNanos(max),
                     factor](const Failure& failure) {
    // The power may be infinite, and 0 times that would be NaN.
    const double growth =
        std::min(std::pow(factor, failure.step), kLongestNanos);
    return InNanos::RetryAfter(std::min(initial * growth, max));
  });
}

Policy Constant(absl::Duration delay) {
  return MakePolicy(
      [delay](const Failure&) { return Decision::RetryAfter(delay); });
}

Policy Backoff(absl::Duration initial, absl::Duration max, double factor) {
  return internal::Geometric(initial, max,
                             internal::Clamp(factor, 1, HUGE_VAL));
}

Policy Backoff(absl::Duration initial, double factor) {
  return Backoff(initial, absl::InfiniteDuration(), factor);
}

Policy Decorrelated(absl::Duration base, absl::Duration max) {
  return MakePolicy([base = ToNanos(base),
                     max = ToNanos(max)](const Failure& failure) {
    const double previous = std::max(ToNanos(failure.previous_delay), base);
    const double drawn = internal::Between(base, 3 * previous, failure.random);
    return InNanos::RetryAfter(std::min(drawn, max));
  });
}

Policy DefaultPolicy() {
  return MaxTries(
      FullJitter(Backoff(absl::Milliseconds(100), absl::Seconds(5), 2)), 5);
}

}  // namespace grpc_retry
