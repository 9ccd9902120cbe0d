#include <memory>

#include "interceptor/src/transport/grpc_attempt.h"

namespace grpc_retry::internal {
namespace {

// It is a single batch.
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

// For a call that must hear of its headers early, or must start before it
// writes. It has a batch for each step, which takes gRPC's API for streams.
//
// The unary API can give the headers early too, but it asks for them in the
// batch that sends. If that batch fails just as the deadline passes, gRPC never
// completes it.
class SplitUnaryAttempt final : public GrpcAttempt {
 public:
  explicit SplitUnaryAttempt(const Setup& setup)
      : GrpcAttempt(setup), request_(setup.request.message) {
    const bool corked = !setup.request.writes_after_start;
    context_.set_initial_metadata_corked(corked);
    stream_ = factory_->PrepareStream(context_, scheduler_.loop().queue());
    stream_->StartCall(on_start_.tag());
    if (corked) SendRequest();
    stream_->ReadInitialMetadata(on_headers_.tag());
    if (corked) AskForAnswer();
  }

  void Cancel() override {
    GrpcAttempt::Cancel();
    cancelled_ = true;
  }

 private:
  // Until we write the request, the attempt has sent nothing that can run.
  void OnStart(bool ok) {
    start_failed_ = !ok || cancelled_;
    if (!start_failed_) SendRequest();
    AskForAnswer();
    start_failed_ ? OnStep(false) : listener_.OnStarted(*this);
  }

  void SendRequest() {
    stream_->WriteLast(request_.bytes(), request_.options(), on_sent_.tag());
    request_.Clear();
  }

  // This follows the request, which a later interceptor may want to answer.
  void AskForAnswer() {
    stream_->Read(&response_, on_read_.tag());
    stream_->Finish(&status_, on_status_.tag());
  }

  void OnHeaders(bool ok) {
    ReceiveHeaders(ok);
    OnStep(ok);
  }

  void OnStep(bool /*ok*/) {
    if (--steps_ > 0) return;
    if (response_.Valid()) ReceiveMessage(response_);
    End();
  }

  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Message request_;
  grpc::ByteBuffer response_;
  bool cancelled_ = false;
  int steps_ = 4;  // The send, the headers, the read and the status.

  using Tag = CallTag<SplitUnaryAttempt>;
  Tag on_start_{scheduler_, this, &SplitUnaryAttempt::OnStart};
  Tag on_sent_{scheduler_, this, &SplitUnaryAttempt::OnStep};
  Tag on_headers_{scheduler_, this, &SplitUnaryAttempt::OnHeaders};
  Tag on_read_{scheduler_, this, &SplitUnaryAttempt::OnStep};
  Tag on_status_{scheduler_, this, &SplitUnaryAttempt::OnStep};
};

}  // namespace

std::unique_ptr<Attempt> StartUnaryAttempt(const GrpcAttempt::Setup& setup) {
  if (setup.request.headers_first || setup.request.writes_after_start) {
    return std::make_unique<SplitUnaryAttempt>(setup);
  }
  return std::make_unique<UnaryAttempt>(setup);
}

}  // namespace grpc_retry::internal
