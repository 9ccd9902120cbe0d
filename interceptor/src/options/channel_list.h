// The process's channels that have this library. Thread-safe.
#ifndef GRPC_RETRY_SRC_OPTIONS_CHANNEL_LIST_H_
#define GRPC_RETRY_SRC_OPTIONS_CHANNEL_LIST_H_

#include <memory>
#include <vector>

#include "grpcpp/channel.h"
#include "interceptor/src/options/channel_rules.h"

namespace grpc_retry::internal {

// It keeps neither alive.
struct ListedChannel {
  const grpc::Channel* address;
  std::weak_ptr<grpc::Channel> channel;
  std::weak_ptr<ChannelState> state;
};

void AddToChannelList(const ListedChannel& channel);
// In the order that they were added. Some may have expired.
std::vector<ListedChannel> ChannelList();

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_CHANNEL_LIST_H_
