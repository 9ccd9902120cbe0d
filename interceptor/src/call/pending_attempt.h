#ifndef GRPC_RETRY_SRC_CALL_PENDING_ATTEMPT_H_
#define GRPC_RETRY_SRC_CALL_PENDING_ATTEMPT_H_

#include <memory>
#include <optional>

#include "interceptor/src/call/call_core.h"
#include "interceptor/src/call/hooked_attempt.h"

namespace grpc_retry::internal {

// The one attempt that a call has decided on, and has not started. It goes
// through the waits below in order, and skips those that it does not need.
// Destroying it ends whichever wait it is in. A shared_ptr must own it.
class PendingAttempt : public std::enable_shared_from_this<PendingAttempt> {
 public:
  enum class Wait {
    kDelay,       // For the policy's delay, or the server's, to pass.
    kReader,      // For the caller to make room for messages.
    kBudget,      // For the budget to pay for it.
    kConnection,  // At the gate, for the channel to connect.
    kGate,        // At the gate, for its turn.
    kHook,        // For Rule::before_retry to let go of it.
  };

  // Either method may destroy the pending attempt.
  class Listener {
   public:
    virtual void OnReady(AttemptKind kind, Permit permit) = 0;
    // `error` is for a call that has no failure of its own to report.
    virtual void OnBlocked(Obstacle obstacle, const absl::Status& error) = 0;

   protected:
    ~Listener() = default;
  };

  PendingAttempt(CallCore& core, Listener& listener, AttemptKind kind)
      : core_(core), listener_(listener), kind_(kind) {}
  ~PendingAttempt();

  // One of these two comes first. The first may call the listener at once.
  void StartNow();
  void StartAt(Instant due);
  // The budget has not paid for it, and is to do so when the gate lets it go.
  void PayAtGate() { pays_at_gate_ = true; }
  // The attempt is now due at this time instead, which is no earlier.
  void Postpone(Instant due) { due_ = due; }
  // The gate has turned it away, and it is to ask again at this time.
  void AskAgainAt(Instant due);
  // The caller has read or written, either of which may have made room.
  void OnCallerActed();

  Wait wait() const { return wait_; }
  Instant due() const { return due_; }

  // How long a stream that was turned away waits before it asks again. It is
  // random, so that streams that broke together come back apart.
  static absl::Duration RandomPause(Scheduler& scheduler);

 private:
  void Proceed();
  // Each returns whether the attempt has to wait there.
  bool WaitForReader();
  bool WaitForBudget();
  bool WaitAtGate();
  bool WaitForHook();

  void WaitUntilDue();
  void AfterHook(const HookState& edited);
  Admission AskGate();
  void Refuse(Obstacle obstacle, const absl::Status& error);
  void Hold(const Admission& admission);
  // Ends the wait that it is in.
  void StopWaiting();
  void CountTimeConnecting();
  void WatchKillSwitch();
  // Returns a function that any thread may call, even once this is gone.
  template <typename Handle>
  auto AsPostedEvent(Handle handle);

  bool is_first() const { return core_.retry->attempts() == 0; }

  CallCore& core_;
  Listener& listener_;
  const AttemptKind kind_;
  Wait wait_ = Wait::kDelay;
  bool hook_was_asked_ = false;
  bool pays_at_gate_ = false;
  std::optional<Permit> permit_;
  Instant due_;
  Instant waiting_since_;  // For the reader, or for the connection.
  Timer timer_;
  Watch connection_;
  std::unique_ptr<Gate::Place> place_;
  std::optional<RetrySwitch::Watch> kill_switch_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_PENDING_ATTEMPT_H_
