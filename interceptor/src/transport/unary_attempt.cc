#include <memory>

#include "interceptor/src/transport/grpc_attempt.h"

namespace grpc_retry::internal {
namespace {

class UnaryAttempt final : public GrpcAttempt {
 public:
  explicit UnaryAttempt(const Setup& setup) : GrpcAttempt(setup) {
    const auto call = factory_->PrepareUnary(
        context_, setup.request.message.bytes(), scheduler_.loop().queue());
    call->StartCall();
    call->Finish(&response_, &status_, on_finish_.tag());
  }

 private:
  void OnFinish(bool /*ok*/) {
    if (response_.Valid()) ReceiveMessage(response_);
    End();
  }

  grpc::ByteBuffer response_;
  CallTag<UnaryAttempt> on_finish_{scheduler_, this, &UnaryAttempt::OnFinish};
};

}  // namespace

std::unique_ptr<Attempt> StartUnaryAttempt(const GrpcAttempt::Setup& setup) {
  return std::make_unique<UnaryAttempt>(setup);
}

}  // namespace grpc_retry::internal
