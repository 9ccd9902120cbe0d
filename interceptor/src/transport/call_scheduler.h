#ifndef GRPC_RETRY_SRC_TRANSPORT_CALL_SCHEDULER_H_
#define GRPC_RETRY_SRC_TRANSPORT_CALL_SCHEDULER_H_

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/call/scheduler.h"
#include "interceptor/src/transport/event_loop.h"

namespace grpc_retry::internal {

// The real scheduler of one call. It runs the call's events one at a time, in
// order and under no lock: on the thread that brings an event if the call is
// idle, and otherwise later, on the call's loop.
//
// It must be owned by a shared_ptr, which also owns the call. It keeps that
// owner alive while an event runs, and from Attach to Detach.
class CallScheduler : public Scheduler,
                      public std::enable_shared_from_this<CallScheduler> {
 public:
  // The arguments are those of AttachToLoop.
  CallScheduler(ChannelId channel, int depth)
      : channel_(channel), depth_(depth) {}

  // These five are thread-safe. Run never waits.
  template <typename Event>
  void Run(Event&& event) {
    if (!RunIfIdle(event)) Enqueue(std::forward<Event>(event));
  }
  // Not from inside an event, nor with another interceptor on the stack.
  template <typename Event>
  void RunAndWait(Event&& event) {
    if (RunIfIdle(event)) return;
    const auto done = std::make_shared<std::promise<void>>();
    Enqueue([&event, done] {
      event();
      done->set_value();
    });
    Await(done->get_future());
  }
  // For a blocking caller's thread, which would otherwise sit idle, and is
  // inside no other interceptor. As Run, but if `event` gives the call a loop,
  // this thread runs that loop until the call is over. That saves several
  // switches between threads for each retry.
  void RunAsLoop(absl::FunctionRef<void()> event);
  // Never runs `event` here, so it is safe under any lock. While the call has
  // no loop, the event waits for the next one.
  void Post(Task event);
  // Runs `event` on the call's loop, for a thread that may be inside another
  // interceptor. If the call is over, or no thread can start, this is Run.
  void RunOnLoop(Task event);

  Instant Now() final { return Instant::Now(); }
  absl::BitGenRef random() final;
  bool Attach() final;
  void Detach() override;
  Timer RunAt(Instant when, Task task) final;
  Poster NewPoster() final;

  // Returns a thread-safe function that makes `task` one of the call's events,
  // unless nothing owns the task by the time of that event.
  Task NewTrigger(std::weak_ptr<Task> task);
  // How many tasks the triggers and posters of all calls have brought, or
  // nothing while one of them is queued or running.
  static std::optional<uint64_t> WakeUpsIfAllEnded();

  ChannelId channel() const { return channel_; }
  // While attached.
  EventLoop& loop() const { return *loop_; }
  // For work that serves other calls too, and may outlast this one. The result
  // has one more attachment.
  EventLoop& AttachToSharedLoop();

 protected:
  ~CallScheduler() = default;

 private:
  template <typename Event>
  bool RunIfIdle(Event& event) {
    if (!TryEnter()) return false;
    const std::shared_ptr<CallScheduler> alive = shared_from_this();
    event();
    Leave();
    return true;
  }
  bool TryEnter();
  void Enqueue(Task event);
  void PostLocked(Task event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Leave();
  void HandToLoop() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void RunIfHandedOver();
  void RunQueued();
  void Await(const std::future<void>& done);

  const ChannelId channel_;
  const int depth_;
  Mutex mu_;  // Before the loop's.
  // Some thread is running an event, or the loop is about to.
  bool busy_ ABSL_GUARDED_BY(mu_) = false;
  bool handed_over_ ABSL_GUARDED_BY(mu_) = false;  // The second of those.
  std::vector<Task> queued_ ABSL_GUARDED_BY(mu_);
  // Only an event changes this, under mu_, so an event reads it with no lock.
  EventLoop* loop_ = nullptr;
  // Only the thread in RunAsLoop changes these, in its event.
  bool may_borrow_ = false;
  EventLoop* borrowed_ = nullptr;
  bool detached_ = false;                // For good.
  std::shared_ptr<CallScheduler> self_;  // While attached.
};

// A tag for the loop's queue that calls `handler` as one of the call's events.
template <typename Owner>
class CallTag final : public EventLoop::Tag {
 public:
  using Handler = void (Owner::*)(bool ok);
  CallTag(CallScheduler& scheduler, Owner* owner, Handler handler)
      : Tag(scheduler.channel()),
        scheduler_(scheduler),
        owner_(owner),
        handler_(handler) {}

  Tag* tag() { return this; }

 private:
  void OnEvent(bool ok) override {
    scheduler_.Run([this, ok] { (owner_->*handler_)(ok); });
  }

  CallScheduler& scheduler_;
  Owner* const owner_;
  const Handler handler_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_CALL_SCHEDULER_H_
