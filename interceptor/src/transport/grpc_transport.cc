#include "interceptor/src/transport/grpc_transport.h"

#include "interceptor/src/transport/grpc_attempt.h"
#include "interceptor/src/transport/parent_watch.h"

namespace grpc_retry::internal {

void GrpcTransport::Open() {
  if (factory_ == nullptr) factory_ = NewAttemptFactory();
}

void GrpcTransport::Close() {
  reconnecting_.reset();
  factory_.reset();
}

std::unique_ptr<Attempt> GrpcTransport::Start(const Request& request,
                                              int number, RouteId route,
                                              Instant deadline,
                                              Attempt::Listener& listener) {
  reconnecting_.reset();
  GrpcAttempt::Setup setup{factory_, scheduler_, listener,
                           request,  number,     deadline};
  if (route != RouteId::kOwn) {
    if (auto channel = OpenRoute(route).channel) {
      setup.factory = factory_->On(route, std::move(channel));
    }
  }
  return NewAttempt(setup);
}

// On gRPC 1.51 a channel reconnects only while some thread polls.
void GrpcTransport::ExpectAttempt() {
  if (!reconnecting_ && factory_->connection() != nullptr &&
      factory_->channel().GetState(/*try_to_connect=*/false) !=
          GRPC_CHANNEL_READY) {
    reconnecting_.emplace(scheduler_.loop(),
                          EventLoop::Lease::Purpose::kWaiting);
  }
}

Balancing GrpcTransport::HowItBalances() {
  if (!factory_->routes().can_open()) return Balancing::kNoSpare;
  return BalancingOf(factory_->channel().GetLoadBalancingPolicyName());
}

Connectivity GrpcTransport::Connect(RouteId id) {
  const Route route = OpenRoute(id);
  if (route.channel == nullptr) return Connectivity::kFailed;
  if (route.connection == nullptr) return Connectivity::kConnected;
  switch (route.connection->state().Read(*route.channel)) {
    case GRPC_CHANNEL_IDLE:
    case GRPC_CHANNEL_CONNECTING:
      return Connectivity::kConnecting;
    case GRPC_CHANNEL_TRANSIENT_FAILURE:
      return Connectivity::kFailed;
    default:
      return Connectivity::kConnected;
  }
}

void GrpcTransport::HurryToConnect(RouteId id) {
  const Route route = OpenRoute(id);
  if (route.connection != nullptr) route.connection->Hurry(*route.channel);
}

Watch GrpcTransport::WhenConnected(RouteId id, Task task) {
  Route route = OpenRoute(id);
  if (route.connection == nullptr) return nullptr;
  return route.connection->WhenConnected(std::move(route.channel), scheduler_,
                                         std::move(task));
}

Route GrpcTransport::OpenRoute(RouteId route) {
  grpc::Channel& own = factory_->channel();
  if (route != RouteId::kOwn) return factory_->routes().Open(route, own);
  ConnectionWatcher* const watcher = factory_->connection();
  return {own.shared_from_this(),
          watcher != nullptr ? watcher->shared_from_this() : nullptr};
}

Watch GrpcTransport::WhenParentEnds(
    std::function<void(grpc::StatusCode)> task) {
  if (!factory_->has_parent()) return nullptr;
  return WatchParent(*factory_, scheduler_, std::move(task));
}

}  // namespace grpc_retry::internal
