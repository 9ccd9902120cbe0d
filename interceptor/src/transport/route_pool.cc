#include "interceptor/src/transport/route_pool.h"

namespace grpc_retry::internal {

Route RoutePool::Open(RouteId id, grpc::Channel& own) {
  if (!can_open()) return {};
  Lock lock(mu_);
  Route& route = routes_[id];
  if (route.channel == nullptr && (route.channel = maker_(id, own))) {
    route.connection = std::make_shared<ConnectionWatcher>(backoff_);
  }
  return route;
}

void RoutePool::Close(RouteId route) {
  Route closed;  // It dies outside the lock.
  Lock lock(mu_);
  std::swap(closed, routes_[route]);
}

}  // namespace grpc_retry::internal
