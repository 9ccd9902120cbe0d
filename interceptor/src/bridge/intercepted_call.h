#ifndef GRPC_RETRY_SRC_BRIDGE_INTERCEPTED_CALL_H_
#define GRPC_RETRY_SRC_BRIDGE_INTERCEPTED_CALL_H_

#include <memory>

#include "grpcpp/support/client_interceptor.h"
#include "interceptor/src/bridge/channel_link.h"
#include "interceptor/src/call/call_config.h"

namespace grpc_retry::internal {

// The interceptor of the call that `info` describes. It turns gRPC's batches
// into the events of a Call.
std::unique_ptr<grpc::experimental::Interceptor> NewInterceptor(
    RpcInfo& info, ChannelLink& link, CallConfig&& config);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_INTERCEPTED_CALL_H_
