#ifndef GRPC_RETRY_SRC_BRIDGE_CHANNEL_LINK_H_
#define GRPC_RETRY_SRC_BRIDGE_CHANNEL_LINK_H_

#include <memory>
#include <mutex>
#include <utility>

#include "interceptor/src/bridge/grpc_internals.h"
#include "interceptor/src/bridge/later_interceptors.h"
#include "interceptor/src/transport/attempt_factory.h"
#include "interceptor/src/transport/connection_watcher.h"
#include "interceptor/src/transport/loop_pool.h"

namespace grpc_retry::internal {

// What the calls of one channel share below the interceptor. Thread-safe.
class ChannelLink {
 public:
  // What only CreateChannel knows of a channel.
  struct Origin {
    RoutePool::Source routes;
    // We cannot see the arguments of anyone else's channel.
    ConnectionWatcher::Backoff backoff = ConnectionWatcher::Backoff::kUsers;
  };

  // `factory` is ours on that channel, and owns this.
  ChannelLink(const Factory& factory, Origin origin)
      : factory_(factory),
        backoff_(origin.backoff),
        routes_(std::move(origin.routes), origin.backoff) {}

  ChannelId id() const { return loops_.id(); }
  // As AttemptFactory::connection.
  ConnectionWatcher* connection(grpc::Channel& channel);
  RoutePool& routes() { return routes_; }

  // For the call that `info` describes, whose context must be alive.
  // `later` is null if no interceptor follows ours.
  std::shared_ptr<AttemptFactory> NewAttemptFactory(
      RpcInfo& info, absl::string_view method,
      std::shared_ptr<LaterInterceptors> later);
  // Whether an interceptor may follow ours, on a call or on its attempts.
  bool HasLaterFactories(grpc::Channel& channel) const {
    return !FactoriesAfter(factory_, channel).empty();
  }
  // Whether `info` is an attempt of one of this channel's calls. Our factory is
  // asked about those only if a user's factory wraps it, and must decline.
  bool IsOwnAttempt(RpcInfo& info) const;
  // Whether `info` is any attempt of ours whose interceptors are being made.
  static bool IsAttempt(RpcInfo& info);
  // Whether the process has a global factory that is someone else's.
  bool HasForeignGlobal() const {
    return GlobalFactory() != nullptr &&
           !HaveSameClass(*GlobalFactory(), factory_);
  }

 private:
  const Factory& factory_;
  const LoopUser loops_;
  const ConnectionWatcher::Backoff backoff_;
  RoutePool routes_;
  std::once_flag examined_;
  std::shared_ptr<ConnectionWatcher> watcher_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_CHANNEL_LINK_H_
