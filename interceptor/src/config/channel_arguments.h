#ifndef GRPC_RETRY_SRC_CONFIG_CHANNEL_ARGUMENTS_H_
#define GRPC_RETRY_SRC_CONFIG_CHANNEL_ARGUMENTS_H_

#include <string>

#include "grpcpp/support/channel_arguments.h"

namespace grpc_retry::internal {

// `arguments` with `grpc_config` as the service config. One that is in
// `arguments` already takes its place, less the parts that we enforce.
grpc::ChannelArguments WithServiceConfig(
    const grpc::ChannelArguments& arguments, const std::string& grpc_config);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_CHANNEL_ARGUMENTS_H_
