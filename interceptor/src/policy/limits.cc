// The wrappers that stop a call.
#include <utility>

#include "grpc_retry/policy.h"
#include "interceptor/src/policy/wrapper.h"

namespace grpc_retry {

Policy MaxTries(Policy policy, int tries) {
  return internal::Wrap(std::move(policy), [tries](const Policy& inner,
                                                   const Failure& failure) {
    return failure.attempts >= tries ? Decision::Stop(StopReason::kOutOfTries)
                                     : inner.Decide(failure);
  });
}

Policy MaxTries(int tries) {
  return MaxTries(Constant(absl::ZeroDuration()), tries);
}

Policy Never() { return MaxTries(1); }

Policy MaxElapsed(Policy policy, absl::Duration limit) {
  return internal::Wrap(
      std::move(policy), [limit](const Policy& inner, const Failure& failure) {
        return failure.elapsed >= limit
                   ? Decision::Stop(StopReason::kOutOfTime)
                   : inner.Decide(failure).WithTimeLimit(limit);
      });
}

}  // namespace grpc_retry
