#include "interceptor/src/transport/grpc_transport.h"

#include "interceptor/src/transport/grpc_attempt.h"
#include "interceptor/src/transport/parent_watch.h"

namespace grpc_retry::internal {
namespace {

Connectivity ConnectAndLook(ConnectionState& state, grpc::Channel& channel) {
  switch (state.Read(channel)) {
    case GRPC_CHANNEL_IDLE:
    case GRPC_CHANNEL_CONNECTING:
      return Connectivity::kConnecting;
    case GRPC_CHANNEL_TRANSIENT_FAILURE:
      return Connectivity::kFailed;
    default:
      return Connectivity::kConnected;
  }
}

}  // namespace

void GrpcTransport::Open() {
  if (factory_ == nullptr) factory_ = NewAttemptFactory();
}

void GrpcTransport::Close() {
  reconnecting_.reset();
  factory_.reset();
}

std::unique_ptr<Attempt> GrpcTransport::Start(const Request& request,
                                              int number, Path path,
                                              Instant deadline,
                                              Attempt::Listener& listener) {
  reconnecting_.reset();
  GrpcAttempt::Setup setup{factory_, scheduler_, listener,
                           request,  number,     deadline};
  if (path == Path::kSpare) {
    if (auto spare = factory_->spare().GetOrMake(factory_->channel())) {
      setup.factory = factory_->On(std::move(spare));
    }
  }
  return kind_ == CallKind::kUnary && !request.writes_after_start
             ? StartUnaryAttempt(setup)
             : StartStreamAttempt(setup, kind_);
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

Connectivity GrpcTransport::Connect() {
  ConnectionWatcher* const watcher = factory_->connection();
  if (watcher == nullptr) return Connectivity::kConnected;
  const Connectivity state =
      ConnectAndLook(watcher->state(), factory_->channel());
  if (state == Connectivity::kFailed) watcher->Hurry(factory_->channel());
  return state;
}

std::optional<Connectivity> GrpcTransport::ConnectSpare() {
  const auto spare = factory_->spare().GetOrMake(factory_->channel());
  if (spare == nullptr) return std::nullopt;
  return ConnectAndLook(factory_->spare().state(), *spare);
}

Watch GrpcTransport::WhenConnected(Task task) {
  ConnectionWatcher* const watcher = factory_->connection();
  if (watcher == nullptr) return nullptr;
  return watcher->WhenConnected(factory_->channel(), scheduler_,
                                std::move(task));
}

Watch GrpcTransport::WhenParentEnds(
    std::function<void(grpc::StatusCode)> task) {
  if (!factory_->has_parent()) return nullptr;
  return WatchParent(*factory_, scheduler_, std::move(task));
}

}  // namespace grpc_retry::internal
