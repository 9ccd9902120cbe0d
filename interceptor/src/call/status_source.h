// Where a failed status came from. Only its text tells.
#ifndef GRPC_RETRY_SRC_CALL_STATUS_SOURCE_H_
#define GRPC_RETRY_SRC_CALL_STATUS_SOURCE_H_

#include "grpcpp/support/status.h"

namespace grpc_retry::internal {

// A reset stream, or any CANCELLED. Whoever asked for a cancel knows better.
bool IsTransportFailure(const grpc::Status& status);
// A proxy answered, because it could not reach a server.
bool IsFromProxy(const grpc::Status& status);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_STATUS_SOURCE_H_
