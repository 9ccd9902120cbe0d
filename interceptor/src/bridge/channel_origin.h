#ifndef GRPC_RETRY_SRC_BRIDGE_CHANNEL_ORIGIN_H_
#define GRPC_RETRY_SRC_BRIDGE_CHANNEL_ORIGIN_H_

#include <memory>

#include "absl/strings/string_view.h"
#include "interceptor/src/bridge/grpc_internals.h"

namespace grpc_retry::internal {

using Factory = grpc::experimental::ClientInterceptorFactoryInterface;

// The Origin of the call that `ops` belongs to, for `factory`'s interceptor.
std::unique_ptr<Origin> NewOrigin(Ops& ops,
                                  grpc::experimental::ClientRpcInfo& info,
                                  const Factory* factory,
                                  absl::string_view method);

// Whether `info` is an attempt that one of `factory`'s own calls is creating.
// Intercepting that would never end.
bool IsOwnAttempt(const Factory* factory,
                  grpc::experimental::ClientRpcInfo& info);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_CHANNEL_ORIGIN_H_
