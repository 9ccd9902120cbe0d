#ifndef GRPC_RETRY_SRC_BRIDGE_RETRY_INTERCEPTOR_H_
#define GRPC_RETRY_SRC_BRIDGE_RETRY_INTERCEPTOR_H_

#include <memory>

#include "interceptor/src/bridge/channel_link.h"
#include "interceptor/src/call/call_config.h"

namespace grpc_retry::internal {

// The interceptor of the call that `info` describes.
std::unique_ptr<Interceptor> NewInterceptor(RpcInfo& info, ChannelLink& link,
                                            CallConfig&& config);

bool IsRetryInterceptor(const Interceptor& interceptor);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_RETRY_INTERCEPTOR_H_
