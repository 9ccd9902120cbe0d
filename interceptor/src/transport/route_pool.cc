#include "interceptor/src/transport/route_pool.h"

#include <vector>

namespace grpc_retry::internal {

Route RoutePool::Open(RouteId id, grpc::Channel& own) {
  if (!can_open()) return {};
  std::vector<Route> dropped;  // They die outside the lock.
  Lock lock(mu_);
  if (const auto found = routes_.find(id); found != routes_.end())
    return found->second;
  for (auto each = routes_.begin(); each != routes_.end();) {
    const auto route = each++;
    if (source_.is_gone(route->first)) {
      dropped.push_back(std::move(routes_.extract(route).mapped()));
    }
  }
  std::shared_ptr<grpc::Channel> channel = source_.make(id, own);
  if (channel == nullptr) return {};
  return routes_[id] = {std::move(channel),
                        std::make_shared<ConnectionWatcher>(backoff_)};
}

void RoutePool::Close(RouteId route) {
  decltype(routes_)::node_type destroyed_after_the_lock;
  Lock lock(mu_);
  destroyed_after_the_lock = routes_.extract(route);
}

}  // namespace grpc_retry::internal
