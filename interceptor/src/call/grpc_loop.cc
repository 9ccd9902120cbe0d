// Retry, for a function that returns a grpc::Status.
#include "interceptor/src/call/classify.h"
#include "interceptor/src/call/messages.h"
#include "interceptor/src/engine/loop.h"

namespace grpc_retry::internal {

RetryReport RunGrpcLoop(const Policy& policy, const RetryOptions& options,
                        absl::FunctionRef<void(const AttemptContext&)> function,
                        grpc::Status& status) {
  RetryReport report = RunLoop(
      policy, options,
      [&](const AttemptContext& context) {
        function(context);
        return ToAbsl(status);
      },
      [&] { return ClassifyStatus(status); });
  if (report.attempts == 0) status = ToGrpc(report.status);
  return report;
}

}  // namespace grpc_retry::internal
