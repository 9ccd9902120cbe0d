#ifndef GRPC_RETRY_SRC_CONFIG_CHANNEL_ARGUMENTS_H_
#define GRPC_RETRY_SRC_CONFIG_CHANNEL_ARGUMENTS_H_

#include <optional>
#include <string>

#include "grpcpp/support/channel_arguments.h"
#include "interceptor/src/options/channel_rules.h"

namespace grpc_retry::internal {

// If `settings` came from a config, gives `arguments` the part that gRPC
// enforces. A service config that they have already is divided likewise.
ChannelSetup ShareConfig(const Settings& settings,
                         grpc::ChannelArguments& arguments);

// An xDS route may have a retry policy, which only turning gRPC's own retries
// off can stop. So this does that for an xDS target, unless the user has
// chosen. Returns whether gRPC's retries are left on.
bool LeaveRetriesToOneLayer(absl::string_view target,
                            grpc::ChannelArguments& arguments);

// Whether the user has chosen the pauses between connection attempts.
bool SetsReconnectBackoff(const grpc::ChannelArguments& arguments);
// Lets gRPC ask DNS again after a second, not 30, unless the user has chosen.
void ResolvePromptly(grpc::ChannelArguments& arguments);

// For the spare of a channel that has these arguments, and is using that
// balancer and service config. Empty if it must have no spare.
std::optional<grpc::ChannelArguments> SpareArguments(
    const grpc::ChannelArguments& arguments, const std::string& balancer,
    const std::string& service_config);

// The arguments for a channel to a further target. A name for TLS that was
// given for the channel's own target applies only to one that has no name of
// its own.
grpc::ChannelArguments ArgumentsFor(absl::string_view target,
                                    const grpc::ChannelArguments& arguments);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_CHANNEL_ARGUMENTS_H_
