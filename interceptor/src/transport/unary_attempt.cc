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
    // Hearing of the headers early costs a second batch.
    if (setup.request.headers_first) {
      ++batches_;
      call->ReadInitialMetadata(on_headers_.tag());
    }
    call->Finish(&response_, &status_, on_finish_.tag());
  }

 private:
  void OnHeaders(bool ok) {
    ReceiveHeaders(ok);
    OnBatch(ok);
  }

  void OnBatch(bool /*ok*/) {
    if (--batches_ > 0) return;
    if (response_.Valid()) ReceiveMessage(response_);
    End();
  }

  int batches_ = 1;
  grpc::ByteBuffer response_;
  CallTag<UnaryAttempt> on_headers_{scheduler_, this, &UnaryAttempt::OnHeaders};
  CallTag<UnaryAttempt> on_finish_{scheduler_, this, &UnaryAttempt::OnBatch};
};

}  // namespace

std::unique_ptr<Attempt> StartUnaryAttempt(const GrpcAttempt::Setup& setup) {
  return std::make_unique<UnaryAttempt>(setup);
}

}  // namespace grpc_retry::internal
