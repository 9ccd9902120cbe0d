#ifndef GRPC_RETRY_TESTS_SIM_OWN_CALL_H_
#define GRPC_RETRY_TESTS_SIM_OWN_CALL_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "interceptor/src/call/call.h"
#include "interceptor/src/sim/fake_attempt.h"
#include "tests/sim/call_model.h"

namespace grpc_retry::sim {

// Stands for the bridge while the first attempt is the caller's own call: it
// answers the caller's batches from that attempt, and tells the Call.
class OwnCall final : public internal::OwnAttempt,
                      private internal::Attempt::Listener {
 public:
  // The caller, as the bridge sees it.
  class Client {
   public:
    // The own attempt completed the batch.
    virtual void OnReceived(const internal::Batch& batch, bool got_message) = 0;
    virtual void OnWritten(bool ok) = 0;
    // The own attempt's status is the call's.
    virtual void OnOwnFinish(grpc::StatusCode code) = 0;
    // The Call is to complete the batch.
    virtual void ReceiveFromCall(const internal::Batch& batch) = 0;
    virtual void SendToCall(const internal::Batch& batch,
                            internal::Write write) = 0;

   protected:
    ~Client() = default;
  };

  OwnCall(const CallLink& link, Instant deadline, internal::Call& call,
          CallModel& model, Client& client);

  void OnReceiveBatch(const internal::Batch& batch);
  void OnSendBatch(const internal::Batch& batch, internal::Write write);
  void OnCallerCancel();

  void Cancel() override;
  void Expire() override;
  void Finish() override;
  internal::Headers CopyHeaders() override;
  internal::Reply CopyReply() override;

 private:
  enum class Stage {
    kDirect,     // The caller's batches go to its own attempt.
    kDraining,   // They are parked, while all that the server sent is read.
    kReporting,  // They are parked, until the Call has been told of the end.
    kHeld,       // They are parked, until the Call lets go of the status.
    kFinished,   // The own attempt's end answers them.
    kTakenOver,  // The Call answers them.
  };

  void OnHeaders(Attempt& attempt) override;
  void OnMessage(Attempt& attempt, grpc::ByteBuffer& message) override;
  void OnWritable(Attempt& /*attempt*/, bool /*ok*/) override {}
  void OnEnd(Attempt& attempt, const internal::AttemptResult& result) override;

  void Advance();
  void OfferHeaders();
  bool Offer(const grpc::ByteBuffer& message);
  void ReportEnd();
  void ReportDrained(size_t next);
  void Unpark();

  Witness no_witness_;
  CallLink link_;
  FakeScheduler& scheduler_;
  internal::Call& call_;
  CallModel& model_;
  Client& client_;
  const CallKind kind_;
  const Script script_;
  std::unique_ptr<FakeAttempt> attempt_;  // Null once it has ended.

  Stage stage_ = Stage::kDirect;
  bool reading_ = false;
  bool has_headers_ = false;
  bool cancelled_ = false;
  std::vector<grpc::ByteBuffer> unread_;
  grpc::Status status_;
  std::string pushback_;
  Trailers trailers_;
  bool parent_ended_ = false;
  internal::StatusSource source_ = internal::StatusSource::kUnknown;
  bool start_failed_ = false;

  std::optional<internal::Batch> headers_batch_, read_batch_, status_batch_;
  std::optional<internal::Batch> write_batch_;
  internal::Write parked_write_;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_OWN_CALL_H_
