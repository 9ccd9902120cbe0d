#ifndef GRPC_RETRY_SRC_CALL_CALL_H_
#define GRPC_RETRY_SRC_CALL_CALL_H_

#include <atomic>
#include <memory>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "interceptor/src/call/attempt.h"
#include "interceptor/src/call/caller.h"
#include "interceptor/src/call/event_loop.h"
#include "interceptor/src/call/hedger.h"
#include "interceptor/src/call/inbox.h"
#include "interceptor/src/call/judge.h"
#include "interceptor/src/call/outbox.h"
#include "interceptor/src/call/parent_watch.h"
#include "interceptor/src/call/resumption.h"
#include "interceptor/src/call/runway.h"

namespace grpc_retry::internal {

enum class Shape {
  kUnary,
  kUnaryHeadersFirst,  // A reactor, or a queue call with ReadInitialMetadata.
  kServerStream,
  kClientStream,
  kBidiStream,
};

// A call that has been taken over: it runs the attempts, and picks the one
// whose answer the caller gets.
//
// The public methods are thread-safe. They touch only the inbox and the outbox,
// and post the rest to the call's loop, whose thread alone uses the other
// members. So user code runs under no lock. By the time that the caller has its
// status, every attempt is gone and nothing here holds the channel.
class Call final : public std::enable_shared_from_this<Call>,
                   private Attempt::Listener,
                   private Runway::Listener {
 public:
  Call(Judge judge, std::unique_ptr<Origin> origin, Shape shape);

  // Makes the first attempt.
  void Start(Opening opening);
  // Takes over from the caller's own first attempt, which ended in `failure`.
  void Continue(Opening opening, const grpc::Status& failure,
                absl::Duration delay);
  // Enforces the deadline on a call whose Start is still to come.
  void AwaitStart();

  void Receive(const Batch& batch);
  // For client and bidirectional streams.
  void Send(const Batch& batch, Outbox::Write write);
  // Completes no batch itself, so it is safe under the caller's context mutex.
  void Cancel();

 private:
  enum class State {
    kOpen,        // Attempts may run, and more may follow.
    kDelivering,  // A stream succeeded, and has unread messages.
    kClosing,     // The reply is chosen. Cancelled attempts have yet to end.
    kDone,
  };

  // Runs `step` on the loop, unless the call is done by then.
  template <typename Step>
  void Post(Step step);

  grpc::Channel& channel() override { return origin_->channel(); }
  void OnHeld() override;
  void OnCleared() override;
  void OnHeaders(Attempt& attempt) override;
  bool OnMessage(Attempt& attempt, grpc::ByteBuffer& message) override;
  void OnEnd(Attempt& attempt) override;

  void OnHeadersWanted();
  void OnRoom();
  void Commit(Attempt& winner);
  std::optional<StopReason> Rewind();
  void Follow(std::unique_ptr<Attempt> attempt);

  void WatchParent();
  void Interrupt(grpc::StatusCode code);
  void Conclude(Reply reply, StopReason reason);
  void FinishIfIdle();

  bool streams_replies() const {
    return shape_ == Shape::kServerStream || shape_ == Shape::kBidiStream;
  }

  EventLoop& loop_;
  const Shape shape_;
  Judge judge_;
  std::atomic<bool> cancelled_{false};
  Inbox inbox_;
  const std::unique_ptr<Outbox> outbox_;  // If the caller streams requests.

  State state_ = State::kOpen;
  std::shared_ptr<Call> self_;  // Until kDone.
  std::unique_ptr<Origin> origin_;
  Opening opening_;
  Runway runway_;
  AttemptKind next_kind_ = AttemptKind::kInTurn;
  absl::InlinedVector<std::unique_ptr<Attempt>, 2> attempts_;
  std::unique_ptr<Hedger> hedger_;
  std::unique_ptr<Resumption> resumption_;
  std::unique_ptr<ParentWatch> parent_watch_;
  EventLoop::Timer deadline_timer_;
  bool headers_wanted_ = false;
  bool committed_ = false;
  std::unique_ptr<Reply> reply_;  // From kDelivering on.
  StopReason stop_reason_ = StopReason::kSucceeded;
};

// The status of a call that was cancelled, or ran out of time, between
// attempts.
grpc::Status InterruptedStatus(grpc::StatusCode code);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_CALL_H_
