#ifndef GRPC_RETRY_SRC_CALL_CALL_H_
#define GRPC_RETRY_SRC_CALL_CALL_H_

#include <memory>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "interceptor/src/call/caller.h"
#include "interceptor/src/call/replay_buffer.h"
#include "interceptor/src/call/reporter.h"
#include "interceptor/src/call/response_queue.h"
#include "interceptor/src/call/resumption.h"
#include "interceptor/src/call/retry_state.h"
#include "interceptor/src/call/scheduler.h"
#include "interceptor/src/call/transport.h"

namespace grpc_retry::internal {

// The state machine of one call: it starts the attempts, and picks the one
// whose answer the caller gets. docs/architecture.md draws its states.
//
// Each public method is an event. Events must come one at a time, and none from
// inside another. By the time that the caller has its status, every attempt is
// gone, and nothing here holds the channel or anything of the user's.
class Call final : public Attempt::Listener {
 public:
  enum class State {
    kUnstarted,   // The caller has not sent its metadata.
    kAttempting,  // Attempts are in flight, and none is pending.
    // In these six one attempt is pending. Hedges may be in flight.
    kBackoff,       // It waits for its delay to pass.
    kReaderPaused,  // It waits for the caller to make room for messages.
    kOverBudget,    // It waits for the budget to pay for it.
    kConnecting,    // It waits for the channel to connect.
    kHeld,          // It waits for the circuit breaker to let it go.
    kInHook,        // It waits for Rule::before_retry to let go of it.
    kDelivering,    // A stream succeeded, and has unread messages.
    kClosing,  // The outcome is chosen. Cancelled attempts have yet to end.
    kDone,
  };

  Call(RetryState&& retry, CallKind kind, Scheduler& scheduler,
       Transport& transport, Caller& caller);

  State state() const { return state_; }
  CallKind kind() const { return kind_; }
  // Once the outcome is chosen.
  StopReason stop_reason() const { return stop_reason_; }
  bool has_failed() const { return stop_reason_ != StopReason::kSucceeded; }
  // Whether it failed for want of further attempts, so that a retry by whoever
  // is above it in a chain of services would only multiply them.
  bool gave_up() const { return gave_up_; }
  // Before kDone.
  const RetryState& retry_state() const { return *retry_; }

  // ---- From the caller ----

  // Makes the first attempt.
  void Start(Request request);
  // Each completes `batch` now, or as soon as it can be. Either may come before
  // Start. Send is for client and bidirectional streams.
  void Receive(const Batch& batch);
  void Send(const Batch& batch, Write write);
  void Cancel();

  // ---- From a first attempt that is the caller's own call ----

  // In place of Start, and before any event but Cancel. The attempt counts as
  // having begun with the call, however long ago. `own` must last until
  // kDone. It ends by itself at `own_deadline`, and when the caller cancels. If
  // the call's deadline is earlier, the scheduler must be attached already.
  void StartOwn(Request&& request, OwnAttempt& own, Instant own_deadline);
  // The caller has written this on its own attempt.
  void OnOwnWrite(Write write);
  // Each returns whether the caller may have what has arrived. Only a resume
  // hook reads the message.
  bool AcceptOwnHeaders();
  bool AcceptOwnMessage(const grpc::ByteBuffer& message);
  // Whether the three events above can no longer change anything.
  bool ignores_own_traffic() const { return commit_ && resumption_ == nullptr; }
  // The attempt has ended, and is holding back the caller's status batch. If
  // this returns kOwnAttempt, OwnAttempt::Finish comes now or later. Otherwise
  // the caller's batches must be given to Receive and Send from now on.
  //
  // An own attempt that received more than the caller asked for reports that,
  // and its end, through the Listener's methods. The call then always answers.
  enum class Answerer { kOwnAttempt, kCall };
  Answerer OnOwnEnd(const AttemptResult& result);

  // ---- From attempts ----

  void OnHeaders(Attempt& attempt) override;
  void OnMessage(Attempt& attempt, grpc::ByteBuffer& message) override;
  void OnWritable(Attempt& attempt, bool ok) override;
  void OnEnd(Attempt& attempt, const AttemptResult& result) override;

 private:
  // An attempt that has started and not ended.
  struct InFlight {
    enum class Fate {
      kWanted,
      kTimedOut,   // Cancelled by the rule's attempt timeout or idle timeout.
      kDismissed,  // Cancelled because the call no longer needs it.
    };
    enum class Reading {
      kNotYet,  // There has been no room for a message since it started.
      kAsked,
      kPaused,
    };

    Attempt* attempt;
    std::unique_ptr<Attempt> owner;  // Null for the caller's own attempt.
    AttemptInfo info;
    Permit permit;
    Timer timeout = nullptr;
    Timer steady = nullptr;  // For a stream that probes or resumes.
    // Under an idle timeout, once a message has come: since when the next has
    // been awaited.
    std::optional<Instant> listening_since = std::nullopt;
    Fate fate = Fate::kWanted;
    Reading reading = Reading::kNotYet;
    bool has_headers = false;
    bool has_answered = false;  // As far as the gate has heard.
  };

  // The one attempt that has been decided on, and has not started.
  struct PendingAttempt {
    AttemptKind kind;
    Instant due;
    Watch connection = nullptr;  // In kConnecting, and maybe in kHeld.
    Instant waiting_since{};     // In kReaderPaused and kConnecting.
    std::unique_ptr<Gate::Place> place = nullptr;  // In kHeld.
    std::optional<Permit> permit = std::nullopt;
    bool hook_was_asked = false;
    // Unless it is the first attempt.
    std::unique_ptr<RetrySwitch::Watch> kill_switch = nullptr;
  };

  // The way to an attempt, in call_pending.cc.
  void Plan(AttemptKind kind, Instant due);
  void WatchKillSwitch();
  void Proceed();
  void WaitUntilDue();
  bool WaitForReader();
  bool WaitForBudget();
  bool WaitForConnection();
  void StopWaitingForConnection();
  bool PassGate();
  void Hold(const Admission& admission);
  void Refuse(const Admission& admission);
  void LeaveGate();
  void AskHook();
  void StartPending();
  void ScheduleHedge(Instant after);
  void DropPending();

  // Attempts in flight.
  void Launch(Attempt& attempt, std::unique_ptr<Attempt> owner,
              AttemptKind kind, Permit permit);
  InFlight& Find(const Attempt& attempt);
  InFlight* wanted_own_attempt();
  bool HasRoom() const;
  void ReadIfThereIsRoom(InFlight& flight);
  void StartTimeout(InFlight& flight, Instant from);
  void Stop(InFlight& flight, InFlight::Fate fate);
  bool Accept(InFlight& flight, const grpc::ByteBuffer& message);
  void ChooseWinner(InFlight& winner);
  void ShareHeaders(InFlight& flight);
  void Commit(StopReason why);
  bool AnyMayAnswer() const;

  // After an attempt.
  InFlight Remove(const Attempt& attempt);
  std::optional<StopReason> Follow(InFlight& ended,
                                   const AttemptResult& result);
  Decision Decide(InFlight& ended, const AttemptResult& result);
  RetryState::Circumstances Review(const InFlight& ended, Progress progress,
                                   Gate::Outlook outlook);
  std::optional<StopReason> Rewind();
  void PlanRetry(absl::Duration delay);

  // Streams that stay open, in call_resuming.cc.
  void WatchIdleness(InFlight& flight);
  void WatchSteadiness(InFlight& flight);
  Progress TakeProgress(InFlight& ended);
  bool HasWholeAnswer(const AttemptResult& result) const;
  bool ResumesAfterOk() const;
  void OnCallerActed();

  // Evidence for the gate, in call_evidence.cc.
  void RecordAnswer(InFlight& flight);
  void RecordSlowness(const InFlight& flight);
  Gate::Outlook RecordFailure(InFlight& ended, const AttemptResult& result);

  // The end of the call, in call_end.cc.
  void Interrupt(grpc::StatusCode code);
  void Conclude(Reply reply, StopReason reason);
  void Close(StopReason reason);
  void AnswerLateWrite(const Batch& batch);
  void Settle();
  void ReportPhase();
  void WatchForInterruptions();
  bool IsUnattended() const;
  void WatchDeadline();
  void OnDeadline();
  void Finish();

  bool is_open() const { return state_ < State::kDelivering; }
  const Rule& rule() const { return retry_->rule(); }
  Gate gate() const { return retry_->gate(); }
  bool OpenTransport();
  ResponseQueue& responses();

  Scheduler& scheduler_;
  Transport& transport_;
  Caller& caller_;
  const CallKind kind_;
  State state_ = State::kUnstarted;
  // Why the call cannot be replayed from its start, once that is so.
  std::optional<StopReason> commit_;
  bool cancelled_ = false;
  bool has_batches_ = false;  // The caller has given it one to answer.

  // These are released at kDone.
  std::optional<RetryState> retry_;
  std::unique_ptr<Reporter> reporter_;  // If anyone is watching.
  Request request_;
  std::unique_ptr<ReplayBuffer> writes_;  // If the caller streams requests.
  std::unique_ptr<Resumption> resumption_;

  absl::InlinedVector<InFlight, 1> in_flight_;
  OwnAttempt* own_ = nullptr;  // Until the call takes over from it.
  Instant held_since_ = Instant::Never();
  std::unique_ptr<PendingAttempt> pending_;
  // The pending attempt's next step or, if none is pending, the next hedge.
  Timer next_step_;
  Timer deadline_timer_;
  Watch parent_watch_;
  absl::Duration time_connecting_;
  int hooks_asked_ = 0;
  std::unique_ptr<grpc::Status> last_failure_;

  std::unique_ptr<ResponseQueue> responses_;  // Made on first use.
  // From kDelivering on, the outcome is in one of these two.
  std::unique_ptr<Reply> reply_;
  const grpc::Status* own_status_ = nullptr;
  StopReason stop_reason_ = StopReason::kSucceeded;
  bool gave_up_ = false;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_CALL_H_
