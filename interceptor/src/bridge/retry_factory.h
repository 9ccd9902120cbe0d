#ifndef GRPC_RETRY_SRC_BRIDGE_RETRY_FACTORY_H_
#define GRPC_RETRY_SRC_BRIDGE_RETRY_FACTORY_H_

#include <memory>

#include "grpc_retry/live_options.h"
#include "interceptor/src/bridge/channel_link.h"
#include "interceptor/src/options/channel_rules.h"

namespace grpc_retry::internal {

// A factory for one channel. If gRPC has it as the global factory, it serves
// every channel that has none of ours, each with a state of its own.
std::unique_ptr<Factory> NewFactory(const LiveOptions& options,
                                    ChannelSetup setup = {},
                                    ChannelLink::Origin origin = {});

// A factory for a channel that someone else made. Null if the channel has one
// of ours already.
std::unique_ptr<Factory> NewFactoryFor(grpc::Channel& channel,
                                       const LiveOptions& options);

// Makes a channel known to snapshots before its first call. Its last factory
// must be one of the above.
void IntroduceToLastFactory(grpc::Channel& channel);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_RETRY_FACTORY_H_
