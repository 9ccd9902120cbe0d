// The wrappers that randomize a delay.
#include <cmath>
#include <utility>

#include "grpc_retry/policy.h"
#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/policy/wrapper.h"

namespace grpc_retry {
namespace {

using internal::Between;
using internal::Clamp;
using internal::FromNanos;
using internal::InNanos;
using internal::ToNanos;
using internal::Wrap;

Policy ScaleBetween(Policy policy, double low, double high) {
  return Wrap(std::move(policy), [low, high](const Policy& inner,
                                             const Failure& failure) {
    const Decision decision = inner.Decide(failure);
    const double scale = Between(low, high, failure.random);
    return InNanos::WithDelay(decision, InNanos::Delay(decision) * scale);
  });
}

}  // namespace

Policy Jitter(Policy policy, double fraction) {
  return ScaleBetween(std::move(policy), 1 - Clamp(fraction, 0, 1), 1);
}

Policy FullJitter(Policy policy) { return Jitter(std::move(policy), 1); }

Policy EqualJitter(Policy policy) { return Jitter(std::move(policy), 0.5); }

Policy SpreadJitter(Policy policy, double fraction) {
  fraction = Clamp(fraction, 0, 1);
  return ScaleBetween(std::move(policy), 1 - fraction, 1 + fraction);
}

Policy AddedJitter(Policy policy, absl::Duration most) {
  return Wrap(
      std::move(policy),
      [most = ToNanos(most)](const Policy& inner, const Failure& failure) {
        const Decision decision = inner.Decide(failure);
        const double added = std::floor(Between(0, most, failure.random));
        return decision.WithDelay(decision.delay() + FromNanos(added));
      });
}

}  // namespace grpc_retry
