#ifndef GRPC_RETRY_SRC_CONFIG_CHANNEL_ARGUMENTS_H_
#define GRPC_RETRY_SRC_CONFIG_CHANNEL_ARGUMENTS_H_

#include <optional>
#include <string>

#include "grpcpp/support/channel_arguments.h"

namespace grpc_retry::internal {

// `arguments` with `grpc_config` as the service config. One that is in
// `arguments` already takes its place, less the parts that we enforce.
grpc::ChannelArguments WithServiceConfig(
    const grpc::ChannelArguments& arguments, const std::string& grpc_config);

// Whether the user has chosen the pauses between connection attempts.
bool SetsReconnectBackoff(const grpc::ChannelArguments& arguments);
// Lets gRPC ask DNS again after a second, not 30, unless the user has chosen.
void ResolvePromptly(grpc::ChannelArguments& arguments);

// For the spare of a channel that has these arguments, and is using that
// balancer and service config. Empty if it must have no spare.
std::optional<grpc::ChannelArguments> SpareArguments(
    const grpc::ChannelArguments& arguments, const std::string& balancer,
    const std::string& service_config);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_CHANNEL_ARGUMENTS_H_
