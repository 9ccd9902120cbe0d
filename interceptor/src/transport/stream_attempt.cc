#include <memory>
#include <utility>

#include "interceptor/src/transport/grpc_attempt.h"

namespace grpc_retry::internal {
namespace {

// It reads one message ahead of what the call has asked for, so that it notices
// a failure while the reader is paused.
class StreamAttempt final : public GrpcAttempt {
 public:
  StreamAttempt(const Setup& setup, CallKind kind)
      : GrpcAttempt(setup), streams_requests_(StreamsRequests(kind)) {
    const Request& request = setup.request;
    const bool corked = !streams_requests_ && !request.writes_after_start;
    context_.set_initial_metadata_corked(corked);
    stream_ = factory_->PrepareStream(context_, scheduler_.loop().queue());
    if (!streams_requests_) sole_message_ = request.message;
    stream_->StartCall(on_start_.tag());
    if (corked) SendSoleMessage();
    stream_->ReadInitialMetadata(on_headers_.tag());
  }

  void Cancel() override {
    GrpcAttempt::Cancel();
    cancelled_ = true;
    demand_ = Demand::kAll;
    PassOnSoon();
  }

  void Read() override {
    if (demand_ == Demand::kNone) demand_ = Demand::kOne;
    PassOnSoon();
  }

  void Send(const Message& message, grpc::WriteOptions options) override {
    sending_ = true;
    stream_->Write(message.bytes(), options, on_sent_.tag());
  }

  void SendClose() override {
    sending_ = true;
    stream_->WritesDone(on_sent_.tag());
  }

 private:
  enum class Demand { kNone, kOne, kAll };
  enum class Reading { kWaiting, kHolding, kPassingOn, kOver };
  enum class Finishing { kNotAsked, kAsked, kArrived };

  // A server waits for the one message of a server stream. So until we write
  // it, a cancelled attempt has sent nothing that can run.
  void OnStart(bool ok) {
    start_failed_ = !ok || (cancelled_ && !streams_requests_);
    if (start_failed_) return OnSent(false);
    if (!streams_requests_) SendSoleMessage();
    listener_.OnStarted(*this);
    if (streams_requests_) OnSent(true);
  }

  void SendSoleMessage() {
    stream_->WriteLast(sole_message_.bytes(), sole_message_.options(),
                       on_sent_.tag());
    sole_message_.Clear();
  }

  void OnSent(bool ok) {
    sending_ = false;
    if (streams_requests_) {
      listener_.OnWritable(*this, ok);
    }
    EndIfDue();
  }

  void OnHeaders(bool ok) {
    ReceiveHeaders(ok);
    stream_->Read(&message_, on_read_.tag());
  }

  void OnRead(bool ok) {
    // A later interceptor that hijacks the attempt may leave `ok` as it is.
    if (!ok || !message_.Valid()) {
      reading_ = Reading::kOver;
      AskForStatus();
      return EndIfDue();
    }
    if (demand_ != Demand::kNone) return PassOn();
    reading_ = Reading::kHolding;
    // Only the status tells of a lost connection now. Once asked for it, the
    // in-process transport drops a last message that no read is waiting for.
    if (factory_->connection() != nullptr) AskForStatus();
  }

  void OnStatus(bool /*ok*/) {
    finishing_ = Finishing::kArrived;
    demand_ = Demand::kAll;  // All that is left to read is in memory already.
    if (reading_ == Reading::kHolding) return PassOn();
    EndIfDue();
  }

  void PassOnSoon() {
    if (reading_ != Reading::kHolding) return;
    reading_ = Reading::kPassingOn;
    scheduler_.Post([this] { PassOn(); });
  }

  void PassOn() {
    reading_ = Reading::kWaiting;
    if (demand_ == Demand::kOne) demand_ = Demand::kNone;
    ReceiveMessage(message_);
    stream_->Read(&message_, on_read_.tag());
  }

  void AskForStatus() {
    if (finishing_ != Finishing::kNotAsked) return;
    finishing_ = Finishing::kAsked;
    stream_->Finish(&status_, on_status_.tag());
  }

  void EndIfDue() {
    if (!sending_ && reading_ == Reading::kOver &&
        finishing_ == Finishing::kArrived) {
      End();
    }
  }

  const bool streams_requests_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Message sole_message_;
  grpc::ByteBuffer message_;
  bool cancelled_ = false;
  bool sending_ = true;  // The start counts as a send.
  Demand demand_ = Demand::kNone;
  Reading reading_ = Reading::kWaiting;
  Finishing finishing_ = Finishing::kNotAsked;

  using Tag = CallTag<StreamAttempt>;
  Tag on_start_{scheduler_, this, &StreamAttempt::OnStart};
  Tag on_sent_{scheduler_, this, &StreamAttempt::OnSent};
  Tag on_headers_{scheduler_, this, &StreamAttempt::OnHeaders};
  Tag on_read_{scheduler_, this, &StreamAttempt::OnRead};
  Tag on_status_{scheduler_, this, &StreamAttempt::OnStatus};
};

}  // namespace

std::unique_ptr<Attempt> StartStreamAttempt(const GrpcAttempt::Setup& setup,
                                            CallKind kind) {
  return std::make_unique<StreamAttempt>(setup, kind);
}

}  // namespace grpc_retry::internal
