#ifndef GRPC_RETRY_SRC_POLICY_BACKOFF_H_
#define GRPC_RETRY_SRC_POLICY_BACKOFF_H_

#include "absl/time/time.h"
#include "grpc_retry/policy.h"

namespace grpc_retry::internal {

// Backoff for any positive factor. A service config may ask for one below 1.
Policy Geometric(absl::Duration initial, absl::Duration max, double factor);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_POLICY_BACKOFF_H_
