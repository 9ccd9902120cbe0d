#ifndef GRPC_RETRY_SRC_TRANSPORT_ADDRESSES_H_
#define GRPC_RETRY_SRC_TRANSPORT_ADDRESSES_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "grpcpp/client_context.h"
#include "interceptor/src/call/transport.h"

namespace grpc_retry::internal {

// The backend of a core call that ended with `status`, or nothing if gRPC does
// not know it. `context` has that call's debug error.
std::string PeerOf(grpc_call* call, const grpc::Status& status,
                   const grpc::ClientContext& context);

// Who made that status, if Classify needs to know. `target` gives the channel's
// own, or nothing for a channel that makes no connections.
StatusSource SourceOf(grpc_call* call, const grpc::Status& status,
                      const grpc::ClientContext& context,
                      absl::FunctionRef<std::string()> target);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_ADDRESSES_H_
