#ifndef GRPC_RETRY_SRC_ENGINE_LOOP_H_
#define GRPC_RETRY_SRC_ENGINE_LOOP_H_

#include "absl/functional/function_ref.h"
#include "grpc_retry/retry.h"
#include "interceptor/src/engine/engine.h"

namespace grpc_retry::internal {

// What a failure shows beyond its absl::Status.
struct Diagnosis {
  bool retryable_by_default = true;
  ServerHint hint;
};

// The plain loop. It calls `diagnose` after each failure.
RetryReport RunLoop(const Policy& policy, const RetryOptions& options,
                    Retrier::Function function,
                    absl::FunctionRef<Diagnosis()> diagnose);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_LOOP_H_
