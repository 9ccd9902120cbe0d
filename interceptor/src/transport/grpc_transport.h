#ifndef GRPC_RETRY_SRC_TRANSPORT_GRPC_TRANSPORT_H_
#define GRPC_RETRY_SRC_TRANSPORT_GRPC_TRANSPORT_H_

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "interceptor/src/call/transport.h"
#include "interceptor/src/transport/attempt_factory.h"
#include "interceptor/src/transport/call_scheduler.h"
#include "interceptor/src/transport/grpc_attempt.h"

namespace grpc_retry::internal {

// The real transport of one call. It builds nothing until it is opened.
class GrpcTransport : public Transport {
 public:
  explicit GrpcTransport(CallScheduler& scheduler) : scheduler_(scheduler) {}

  void Open() final;
  void Close() final;
  std::unique_ptr<Attempt> Start(const Request& request, int number,
                                 RouteId route, Instant deadline,
                                 Attempt::Listener& listener) final;
  void ExpectAttempt() final;
  Balancing HowItBalances() final;
  Connectivity Connect(RouteId id) final;
  void HurryToConnect(RouteId id) final;
  void Replace(RouteId route) final { factory_->routes().Close(route); }
  Watch WhenConnected(RouteId id, Task task) final;
  Watch WhenParentEnds(std::function<void(grpc::StatusCode)> task) final;

 protected:
  ~GrpcTransport() = default;

 private:
  virtual std::shared_ptr<AttemptFactory> NewAttemptFactory() = 0;
  virtual std::unique_ptr<Attempt> NewAttempt(
      const GrpcAttempt::Setup& setup) = 0;
  Route OpenRoute(RouteId route);

  CallScheduler& scheduler_;
  std::shared_ptr<AttemptFactory> factory_;
  std::optional<EventLoop::Lease> reconnecting_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_GRPC_TRANSPORT_H_
