#ifndef GRPC_RETRY_SRC_BRIDGE_OWN_STREAM_H_
#define GRPC_RETRY_SRC_BRIDGE_OWN_STREAM_H_

#include <atomic>
#include <list>
#include <memory>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/bridge/context_caller.h"
#include "interceptor/src/bridge/own_call.h"
#include "interceptor/src/transport/call_scheduler.h"

namespace grpc_retry::internal {

// The caller's own attempt at a call that has several batches: a stream, or a
// unary call that reads its headers first. Ours must be the first interceptor.
//
// Batches go to the server, tapped. The first that shows that the attempt is
// ending is held, the attempt is drained to its status, and the call decides.
// Either the held batches go on up, or the call takes them all over.
class OwnStream final : public OwnCall {
 public:
  struct Parts {
    Call& call;
    CallScheduler& scheduler;
    ContextCaller& caller;
    RpcInfo& info;
  };

  // `first` is the call's first batch.
  OwnStream(const Parts& parts, Ops& first, TypedForm typed_form);

  // For a unary call that will most likely succeed with no help. The machine is
  // started with `request`, and told what has come so far, only if it does not.
  void StartMachineLater(Request&& request, Instant deadline);

  // Returns false if the call has taken over, and the batch is to be hijacked.
  bool OnDown(Ops& ops);
  void OnUp(Ops& ops);
  // The context is being destroyed, and the call has been cancelled. This is an
  // event of the call.
  void Abandon();

  void Finish() override;
  Headers CopyHeaders() override;
  Reply CopyReply() override;
  std::string Peer(const grpc::Status& status) override;

 private:
  enum class Phase {
    kPassing,     // Batches are tapped, and writes are kept for replay.
    kAside,       // No retry is possible. Only the status is tapped.
    kDraining,    // Batches are held, or parked, until the status is known.
    kDeciding,    // Likewise, until the call has decided.
    kHandedOver,  // The call answers every batch.
  };
  enum class Step { kWait, kRead, kReadWithHeaders, kAskForStatus, kEnd };

  // One batch, from its down pass until it is passed up or handed over.
  struct Slot final : Tap {
    enum class Place { kFree, kInCore, kHeld };

    Slot(OwnStream& stream, Api api) : Tap(api), stream(stream) {}
    Next OnCompleted(bool ok) override { return stream.OnCompleted(*this, ok); }
    void OnArrived() override { stream.OnArrived(*this); }

    OwnStream& stream;
    Place place = Place::kFree;  // Guarded by the stream's mutex.
    Batch batch;
    MessageOps messages;
    bool reads_after_headers = false;
    // It has the message or the headers that it asked for, or else it was sent.
    bool fulfilled = false;
    bool skips_parsing = false;  // The caller has its message already.
  };

  // The batches that are waiting for the call's decision.
  struct Waiting {
    absl::InlinedVector<Slot*, 4> held;  // The status is last.
    absl::InlinedVector<Ops*, 2> parked;
  };

  grpc_call* core() const override { return core_.get(); }

  Slot& Admit(const Batch& batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  Tap::Next OnCompleted(Slot& slot, bool ok);
  bool Accept(Slot& slot, const grpc::ByteBuffer* message);
  void StepAsideIfCommitted();
  void CatchMachineUp();
  void OnArrived(Slot& slot);
  void AllowForHijacker(Slot& slot);

  void Advance();
  Step NextStep() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void OnDrained();
  void End();
  Waiting TakeWaiting(Phase next);
  void HandOver();

  Call& call_;
  CallScheduler& scheduler_;
  ContextCaller& caller_;
  const Api api_;
  const TypedForm typed_form_;
  const bool sole_;  // No other interceptor sees the call.
  const CoreCall core_;
  std::atomic<Phase> phase_{Phase::kPassing};  // Changed under mu_.

  Mutex mu_;
  std::list<Slot> slots_ ABSL_GUARDED_BY(mu_);
  absl::InlinedVector<Ops*, 2> parked_ ABSL_GUARDED_BY(mu_);
  bool asked_for_status_ ABSL_GUARDED_BY(mu_) = false;
  bool out_of_messages_ ABSL_GUARDED_BY(mu_) = false;
  bool drain_is_busy_ ABSL_GUARDED_BY(mu_) = false;

  // One batch at a time sets these, before End, which reads them.
  std::unique_ptr<Drain> drain_;
  std::list<grpc::ByteBuffer> drained_;
  enum class Source { kNobody, kCaller, kDrain };
  Source headers_from_ = Source::kNobody;
  bool headers_failed_ = false;
  bool caller_has_headers_ = false;
  Source status_from_ = Source::kNobody;
  grpc::Status* status_ = nullptr;

  // Only the call's events use these.
  enum class Ending { kNotYet, kReported, kAbandoned };
  Ending ending_ = Ending::kNotYet;
  std::optional<Request> unstarted_;
  Instant deadline_;

  // From StartMachineLater on. The first never changes after that.
  bool starts_later_ = false;
  std::atomic<bool> got_headers_{false};
  std::atomic<bool> got_message_{false};
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_OWN_STREAM_H_
