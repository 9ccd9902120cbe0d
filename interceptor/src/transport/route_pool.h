#ifndef GRPC_RETRY_SRC_TRANSPORT_ROUTE_POOL_H_
#define GRPC_RETRY_SRC_TRANSPORT_ROUTE_POOL_H_

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "grpcpp/channel.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/engine/admission.h"
#include "interceptor/src/transport/connection_watcher.h"

namespace grpc_retry::internal {

// A channel on which attempts can be made.
struct Route {
  std::shared_ptr<grpc::Channel> channel;
  // Null for a channel that never connects: in process, on a descriptor or
  // lame.
  std::shared_ptr<ConnectionWatcher> connection;
};

// A channel's routes, other than the user's own. Each is made when it is first
// needed. Thread-safe.
class RoutePool {
 public:
  // What CreateChannel knows, and nothing else does.
  struct Source {
    // Returns null if `own` can have no such route.
    std::function<std::shared_ptr<grpc::Channel>(RouteId route,
                                                 grpc::Channel& own)>
        make;
    // Whether a route's target has been dropped to make room for another.
    std::function<bool(RouteId route)> is_gone;
  };

  RoutePool(Source source, ConnectionWatcher::Backoff backoff)
      : source_(std::move(source)), backoff_(backoff) {}

  bool can_open() const { return source_.make != nullptr; }
  // The result is empty if there can be no such route.
  Route Open(RouteId id, grpc::Channel& own);
  // Attempts that are on the route keep its channel until they end.
  void Close(RouteId route);

 private:
  const Source source_;
  const ConnectionWatcher::Backoff backoff_;
  Mutex mu_;
  std::map<RouteId, Route> routes_ ABSL_GUARDED_BY(mu_);
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_ROUTE_POOL_H_
