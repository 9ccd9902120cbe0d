#include <memory>

#include "interceptor/src/call/attempt.h"

namespace grpc_retry::internal {
namespace {

class StreamAttempt final : public Attempt, public Outbox::Sink {
 public:
  StreamAttempt(const Setup& setup, Outbox* outbox)
      : Attempt(setup), outbox_(outbox) {
    context_.set_initial_metadata_corked(outbox_ == nullptr);
    stream_ = setup.origin.PrepareStream(context_, setup.loop.queue());
    stream_->StartCall(&on_start_);
    if (outbox_ == nullptr) {
      const Message& request = setup.opening.request;
      stream_->WriteLast(request.bytes, request.options, &on_start_);
    }
    stream_->ReadInitialMetadata(&on_headers_);
  }

  void ResumeReading() override {
    may_read_ = true;
    StartTimeout();
    if (reading_ == Reading::kHolding) PassOnAndRead();
  }

  void Send(const grpc::ByteBuffer& bytes,
            grpc::WriteOptions options) override {
    stream_->Write(bytes, options, &on_sent_);
  }
  void SendClose() override { stream_->WritesDone(&on_sent_); }

 private:
  enum class Reading { kHeaders, kMessage, kHolding, kOver };

  void OnStart(bool ok) {
    started_ = true;
    if (outbox_ != nullptr && ok) outbox_->Attach(*this);
    if (outbox_ != nullptr && !ok) outbox_->OnSent(false);
    EndIfDue();
  }

  void OnSent(bool ok) {
    outbox_->OnSent(ok);
    EndIfDue();
  }

  void OnHeaders(bool ok) {
    ReceiveHeaders(ok);
    Read();
  }

  // A read is kept going while the reader is paused, to notice a failure.
  void Read() {
    reading_ = Reading::kMessage;
    stream_->Read(&message_, &on_read_);
  }

  void OnRead(bool ok) {
    if (!ok) {
      // Once asked for the status, the in-process transport drops a last
      // message that no read is waiting for.
      reading_ = Reading::kOver;
      return stream_->Finish(&status_, &on_finish_);
    }
    reading_ = Reading::kHolding;
    if (may_read_) PassOnAndRead();
  }

  void PassOnAndRead() {
    may_read_ = ReceiveMessage(message_);
    message_.Clear();
    Read();
  }

  void OnFinish() {
    finished_ = true;
    EndIfDue();
  }

  void EndIfDue() {
    if (!started_ || !finished_) return;
    if (outbox_ == nullptr || outbox_->Detach()) End();
  }

  Outbox* const outbox_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer message_;
  Reading reading_ = Reading::kHeaders;
  bool may_read_ = false;
  bool started_ = false;
  bool finished_ = false;
  Tag on_start_ = [this](bool ok) { OnStart(ok); };
  Tag on_sent_ = [this](bool ok) { OnSent(ok); };
  Tag on_headers_ = [this](bool ok) { OnHeaders(ok); };
  Tag on_read_ = [this](bool ok) { OnRead(ok); };
  Tag on_finish_ = [this](bool /*ok*/) { OnFinish(); };
};

}  // namespace

std::unique_ptr<Attempt> StartStreamAttempt(const Attempt::Setup& setup,
                                            Outbox* outbox) {
  return std::make_unique<StreamAttempt>(setup, outbox);
}

}  // namespace grpc_retry::internal
