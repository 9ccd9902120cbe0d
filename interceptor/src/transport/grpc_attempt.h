#ifndef GRPC_RETRY_SRC_TRANSPORT_GRPC_ATTEMPT_H_
#define GRPC_RETRY_SRC_TRANSPORT_GRPC_ATTEMPT_H_

#include <memory>

#include "interceptor/src/call/transport.h"
#include "interceptor/src/transport/attempt_factory.h"
#include "interceptor/src/transport/call_scheduler.h"

namespace grpc_retry::internal {

// What unary and streaming attempts share: a context of their own, on the
// queue of the call's loop.
class GrpcAttempt : public Attempt {
 public:
  struct Setup {
    std::shared_ptr<AttemptFactory> factory;
    CallScheduler& scheduler;
    Listener& listener;
    const Request& request;
    int number;
    Instant deadline;
    // It must outlive `factory`, which may be for another route.
    std::shared_ptr<AttemptFactory> origin = factory;
  };

  void Cancel() override { context_.TryCancel(); }
  Headers CopyHeaders() final;
  Reply CopyReply() final;
  std::string Peer(const grpc::Status& status) final;

 protected:
  explicit GrpcAttempt(const Setup& setup);

  void ReceiveHeaders(bool ok);
  void ReceiveMessage(grpc::ByteBuffer& message);
  // Destroys this.
  void End();

  const std::shared_ptr<AttemptFactory> factory_;
  CallScheduler& scheduler_;
  Listener& listener_;
  const EventLoop::Lease lease_;
  grpc::ClientContext context_;
  grpc::Status status_;
  bool start_failed_ = false;

 private:
  Headers::Kind headers_ = Headers::Kind::kFailed;
};

std::unique_ptr<Attempt> StartUnaryAttempt(const GrpcAttempt::Setup& setup);
std::unique_ptr<Attempt> StartStreamAttempt(const GrpcAttempt::Setup& setup,
                                            CallKind kind);
// Whichever of those suits the call.
inline std::unique_ptr<Attempt> StartAttempt(const GrpcAttempt::Setup& setup,
                                             CallKind kind) {
  return kind == CallKind::kUnary ? StartUnaryAttempt(setup)
                                  : StartStreamAttempt(setup, kind);
}

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_GRPC_ATTEMPT_H_
