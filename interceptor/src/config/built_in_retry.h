#ifndef GRPC_RETRY_SRC_CONFIG_BUILT_IN_RETRY_H_
#define GRPC_RETRY_SRC_CONFIG_BUILT_IN_RETRY_H_

#include <functional>
#include <memory>

#include "absl/strings/string_view.h"
#include "grpcpp/channel.h"

namespace grpc_retry::internal {

// Makes a ChannelState::grpc_retries. It looks at the balancer and the service
// config that the channel has at the time, which a resolver may have sent.
std::function<bool(absl::string_view method)> NewBuiltInRetryTest(
    std::weak_ptr<grpc::Channel> channel);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_BUILT_IN_RETRY_H_
