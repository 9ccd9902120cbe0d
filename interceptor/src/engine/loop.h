#ifndef GRPC_RETRY_SRC_ENGINE_LOOP_H_
#define GRPC_RETRY_SRC_ENGINE_LOOP_H_

#include "absl/functional/function_ref.h"
#include "grpc_retry/retry.h"
#include "interceptor/src/engine/outcome.h"

namespace grpc_retry::internal {

// The plain loop. After each failure it calls `classify`, for the server's hint
// and for whether the failure is retryable where `options` do not say.
RetryReport RunLoop(const Policy& policy, const RetryOptions& options,
                    Retrier::Function function,
                    absl::FunctionRef<AttemptOutcome()> classify);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_LOOP_H_
