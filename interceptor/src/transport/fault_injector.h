#ifndef GRPC_RETRY_SRC_TRANSPORT_FAULT_INJECTOR_H_
#define GRPC_RETRY_SRC_TRANSPORT_FAULT_INJECTOR_H_

#include <memory>

#include "absl/strings/string_view.h"
#include "interceptor/src/transport/grpc_attempt.h"

namespace grpc_retry::internal {

// Where the test kit gets beneath the retries. Nothing else implements it.
// Thread-safe.
class FaultInjector {
 public:
  virtual ~FaultInjector() = default;

  virtual bool Covers(absl::string_view method) const = 0;
  // Starts an attempt that has a fault, or returns null if this one is to have
  // none.
  virtual std::unique_ptr<Attempt> Start(
      absl::string_view method, CallKind kind,
      const GrpcAttempt::Setup& setup) const = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_FAULT_INJECTOR_H_
