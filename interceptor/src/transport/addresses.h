#ifndef GRPC_RETRY_SRC_TRANSPORT_ADDRESSES_H_
#define GRPC_RETRY_SRC_TRANSPORT_ADDRESSES_H_

#include <string>

#include "absl/strings/string_view.h"
#include "grpcpp/client_context.h"

namespace grpc_retry::internal {

// The backend of a core call that ended with `status`, or nothing if gRPC does
// not know it. `context` has that call's debug error.
std::string PeerOf(grpc_call* call, const grpc::Status& status,
                   const grpc::ClientContext& context);

// With gRPC's default scheme, if it names none.
std::string CanonicalTarget(absl::string_view target);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_ADDRESSES_H_
