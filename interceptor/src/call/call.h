#ifndef GRPC_RETRY_SRC_CALL_CALL_H_
#define GRPC_RETRY_SRC_CALL_CALL_H_

#include <memory>
#include <optional>

#include "interceptor/src/call/attempt_set.h"
#include "interceptor/src/call/call_core.h"
#include "interceptor/src/call/caller.h"
#include "interceptor/src/call/pending_attempt.h"

namespace grpc_retry::internal {

// The state machine of one call: it starts the attempts, and picks the one
// whose answer the caller gets. docs/architecture.md walks through it.
//
// Each public method is an event. Events must come one at a time, and none from
// inside another. By the time that the caller has its status, every attempt is
// gone, and nothing here holds the channel or anything of the user's.
class Call final : public Attempt::Listener,
                   private PendingAttempt::Listener,
                   private CallCore {
 public:
  enum class State {
    kUnstarted,   // The caller has not sent its metadata.
    kOpen,        // Attempts are in flight, or one is pending, or both.
    kDelivering,  // A stream succeeded, and has unread messages.
    kClosing,     // The result is chosen. Cancelled attempts have yet to end.
    kDone,
  };

  Call(RetryState&& retry, Scheduler& scheduler, Transport& transport,
       Caller& caller);

  State state() const { return state_; }
  // What the pending attempt is waiting for, if there is one.
  std::optional<PendingAttempt::Wait> wait() const {
    return pending_ != nullptr ? std::optional(pending_->wait()) : std::nullopt;
  }
  CallKind kind() const { return CallCore::kind; }
  // Before kDone.
  const RetryState& retry_state() const { return *retry; }
  // Once the result is chosen.
  StopReason stop_reason() const { return stop_reason_; }
  bool has_failed() const { return stop_reason_ != StopReason::kSucceeded; }
  // At kDone. Null unless the call has failed.
  const CallSummary* failure() const { return reporter.failure(); }

  // ---- From the caller ----

  // Makes the first attempt.
  void Start(Request first);
  // Each completes `batch` now, or as soon as it can be. Either may come before
  // Start. Send is for client and bidirectional streams.
  void Receive(const Batch& batch);
  void Send(const Batch& batch, Write write);
  void Cancel();

  // ---- From a first attempt that is the caller's own call ----

  // In place of Start, and before any event but Cancel. The attempt counts as
  // having begun at RetryState::sent, however long ago. `own` must last until
  // kDone. It ends by itself at `own_deadline`, and when the caller cancels. If
  // the call's deadline is earlier, the scheduler must be attached already.
  void StartOwn(Request&& first, OwnAttempt& own, Instant own_deadline);
  // In place of StartOwn and all that follows, for a unary call that nobody
  // watches and that has no timers. Its own attempt has succeeded.
  void OnPlainSuccess(OwnAttempt& own);
  // The caller has written this on its own attempt.
  void OnOwnWrite(Write write);
  // Each returns whether the caller may have what has arrived. Only a resume
  // hook reads the message.
  bool AcceptOwnHeaders();
  bool AcceptOwnMessage(const grpc::ByteBuffer& message);
  // In place of AcceptOwnMessage, for a reply that has come with its status. If
  // this returns true, OnOwnEnd follows.
  bool AcceptOwnReply();
  // The message just accepted, if a resume hook has parsed it. Otherwise null.
  google::protobuf::Message* parsed_message() const { return stream.parsed(); }
  // Whether the events above can no longer change anything.
  bool ignores_own_traffic() const { return commit && !stream.has_hook(); }
  // The attempt has ended, and is holding back the caller's status batch. If
  // this returns kOwnAttempt, OwnAttempt::Finish comes now or later. Otherwise
  // the caller's batches must be given to Receive and Send from now on.
  //
  // An own attempt that received more than the caller asked for reports that,
  // and its end, through the Listener's methods. The call then always answers.
  enum class Answerer { kOwnAttempt, kCall };
  Answerer OnOwnEnd(const AttemptResult& result);

  // ---- From attempts ----

  void OnStarted(Attempt& attempt) override;
  void OnHeaders(Attempt& attempt) override;
  void OnMessage(Attempt& attempt, grpc::ByteBuffer& message) override;
  void OnWritable(Attempt& attempt, bool ok) override;
  void OnEnd(Attempt& attempt, const AttemptResult& result) override;

 private:
  // Runs an event that has arrived, as AsEvent does for one that is to come.
  template <typename Handle>
  void Run(Handle handle) {
    handle();
    Advance();
  }

  // Starting attempts, and hearing from them. In call.cc.
  PendingAttempt& Plan(AttemptKind attempt_kind);
  void DropPending();
  void OnReady(AttemptKind attempt_kind, Permit permit) override;
  void Launch(Attempt& attempt, std::unique_ptr<Attempt> owner,
              AttemptKind attempt_kind, Permit permit, Instant start);
  void StartTimers(RunningAttempt& running);
  void ScheduleHedge(Instant after);
  void OnHedgeDue();
  void PassOn(RunningAttempt& running, grpc::ByteBuffer& message);
  bool Accept(RunningAttempt& running, const grpc::ByteBuffer& message);
  void ShareHeaders(RunningAttempt& running);
  void ChooseWinner(RunningAttempt& winner);
  void Keep(Write write);
  void OnCallerActed();
  ResponseQueue& queue();

  // The way of a failure. In call_failure.cc.
  std::optional<StopReason> AfterAttempt(RunningAttempt& ended,
                                         const AttemptResult& result);
  AttemptFacts FactsOf(const RunningAttempt& ended,
                       const AttemptResult& result);
  NextStep ChooseNextStep(RunningAttempt& ended, const AttemptResult& result,
                          const AttemptFacts& facts,
                          const AttemptOutcome& outcome);
  Connectivity ConnectionAfter(const RunningAttempt& ended,
                               const AttemptFacts& facts,
                               const AttemptOutcome& outcome);
  RetryGate TellChannel(const RunningAttempt& ended,
                        const AttemptOutcome& outcome, Connectivity connection);
  bool NoteWayOnward(const AttemptOutcome& outcome);
  NextStep Secure(const NextStep& planned);
  NextStep Blocked(Obstacle obstacle, const NextStep& planned = {});
  void OnBlocked(Obstacle obstacle, const absl::Status& error) override;

  // The end of the call. In call_end.cc.
  void Advance() override;
  void ReportPhase();
  void WatchForInterruptions();
  void WatchDeadline();
  void Interrupt(Obstacle obstacle);
  void Conclude(Reply reply, StopReason reason);
  void Close(StopReason reason);
  void AnswerLateWrite(const Batch& batch);
  void Finish();

  Caller& caller_;
  State state_ = State::kUnstarted;
  bool has_batches_ = false;  // The caller has given it one to answer.

  AttemptSet attempts_{*this};
  OwnAttempt* own_ = nullptr;  // Until the call takes over from it.
  std::shared_ptr<PendingAttempt> pending_;  // Nothing else owns it.
  Timer next_hedge_;
  Timer deadline_timer_;
  Watch parent_watch_;

  // From kDelivering on, the result is in one of these two.
  std::unique_ptr<Reply> reply_;
  const grpc::Status* own_status_ = nullptr;
  StopReason stop_reason_ = StopReason::kSucceeded;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_CALL_H_
