#include <memory>

#include "interceptor/src/call/attempt.h"

namespace grpc_retry::internal {
namespace {

class UnaryAttempt final : public Attempt {
 public:
  UnaryAttempt(const Setup& setup, HeaderTiming timing) : Attempt(setup) {
    const auto call = setup.origin.PrepareUnary(
        context_, setup.opening.request.bytes, setup.loop.queue());
    call->StartCall();
    if (timing == HeaderTiming::kEarly) {
      ++batches_;
      call->ReadInitialMetadata(&on_headers_);
    }
    call->Finish(&response_, &status_, &on_finish_);
    StartTimeout();
  }

 private:
  void OnBatch() {
    if (--batches_ > 0) return;
    if (response_.Valid()) ReceiveMessage(response_);
    End();
  }

  int batches_ = 1;
  grpc::ByteBuffer response_;
  Tag on_finish_ = [this](bool /*ok*/) { OnBatch(); };
  Tag on_headers_ = [this](bool ok) {
    ReceiveHeaders(ok);
    OnBatch();
  };
};

}  // namespace

std::unique_ptr<Attempt> StartUnaryAttempt(const Attempt::Setup& setup,
                                           HeaderTiming timing) {
  return std::make_unique<UnaryAttempt>(setup, timing);
}

}  // namespace grpc_retry::internal
