// Times as gRPC takes them, on its monotonic clock.
#ifndef GRPC_RETRY_SRC_TRANSPORT_TIMESPEC_H_
#define GRPC_RETRY_SRC_TRANSPORT_TIMESPEC_H_

#include "absl/time/time.h"
#include "grpc/support/time.h"
#include "interceptor/src/base/instant.h"

namespace grpc_retry::internal {

// `delay` from now, in real time, which the test kit's clock does not move.
inline gpr_timespec TimespecAfter(absl::Duration delay) {
  return gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_nanos(absl::ToInt64Nanoseconds(delay), GPR_TIMESPAN));
}

inline gpr_timespec ToTimespec(Instant when) {
  return TimespecAfter(when - Instant::Now());
}

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_TIMESPEC_H_
