#include "interceptor/src/call/status_source.h"

#include <string>

#include "absl/strings/match.h"

namespace grpc_retry::internal {

bool IsTransportFailure(const grpc::Status& status) {
  return status.error_code() == grpc::CANCELLED ||
         (status.error_code() == grpc::INTERNAL &&
          absl::StrContains(status.error_message(), "Received RST_STREAM"));
}

// gRPC words an HTTP error in the first two ways, and Envoy its own in the
// rest.
bool IsFromProxy(const grpc::Status& status) {
  const std::string message = status.error_message();
  return status.error_code() == grpc::UNAVAILABLE &&
         (absl::StrContains(message, "http2 header with status: 502") ||
          absl::StrContains(message, "http2 header with status: 503") ||
          absl::StartsWith(message, "no healthy upstream") ||
          (absl::StartsWith(message, "upstream connect error") &&
           absl::StrContains(message, "connection failure")));
}

}  // namespace grpc_retry::internal
