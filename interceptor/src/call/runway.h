#ifndef GRPC_RETRY_SRC_CALL_RUNWAY_H_
#define GRPC_RETRY_SRC_CALL_RUNWAY_H_

#include <memory>
#include <optional>

#include "interceptor/src/call/caller.h"
#include "interceptor/src/call/event_loop.h"
#include "interceptor/src/call/judge.h"

namespace grpc_retry::internal {

// All that comes before an attempt, in order: the delay, the connection, and
// the user's hook. It lives on its loop's thread.
class Runway {
 public:
  class Listener {
   public:
    virtual grpc::Channel& channel() = 0;
    // The attempt has to wait, with nothing in flight to notice a deadline.
    virtual void OnHeld() = 0;
    virtual void OnCleared() = 0;

   protected:
    ~Listener() = default;
  };

  // The hook's changes are made to `opening`.
  Runway(Listener& listener, EventLoop& loop, const Judge& judge,
         Opening& opening);

  // Leads up to the next attempt. OnCleared may come before this returns. If
  // one is already on its way it starts over, but no earlier delay is cut
  // short.
  void Begin(absl::Duration delay, const grpc::Status& last_status);
  void Cancel();

 private:
  class HookedAttempt;

  void KeepPolling();
  void AwaitConnection();
  void CheckConnection(absl::Time since, absl::Duration interval);
  void AskHook();
  void Clear();

  Listener& listener_;
  EventLoop& loop_;
  const Judge& judge_;
  Opening& opening_;
  EventLoop::Timer timer_;
  std::optional<EventLoop::Lease> lease_;
  bool busy_ = false;
  absl::Time not_before_ = absl::InfinitePast();
  absl::Duration connection_wait_left_;
  grpc::Status last_status_;  // Kept only for a hook.
  // Set while the hook has an attempt, which watches it to see if it is stale.
  std::shared_ptr<Runway*> awaiting_hook_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_RUNWAY_H_
