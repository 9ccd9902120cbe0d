// The threads on which attempts and timers run.
//
// Attempts do not use gRPC's callback API: on 1.51 and 1.62 it crashes when a
// channel's last reference drops on one of its threads, and it stalls after
// idling.
#ifndef GRPC_RETRY_SRC_TRANSPORT_EVENT_LOOP_H_
#define GRPC_RETRY_SRC_TRANSPORT_EVENT_LOOP_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "grpcpp/completion_queue.h"
#include "interceptor/src/base/instant.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/call/scheduler.h"

namespace grpc_retry::internal {

// Whose work a task is. A loop takes the channels' tasks in turn.
using ChannelId = uint32_t;

// Timers, tasks and a completion queue, on a thread that runs only while the
// loop is in use. It polls only while it is leased, since an idle poller slows
// blocking calls. Thread-safe.
class EventLoop {
 public:
  class Lease;
  class LightTimer;
  using TimerId = std::pair<Instant, uint64_t>;

  // The loop's queue takes the address of one of these as a tag.
  class Tag {
   public:
    explicit Tag(ChannelId channel) : channel_(channel) {}
    ChannelId channel() const { return channel_; }
    // It may destroy the tag.
    virtual void OnEvent(bool ok) = 0;

   protected:
    ~Tag() = default;

   private:
    const ChannelId channel_;
  };

  // 0 on a user's thread. On a loop's thread, one more than that loop's depth.
  static int ThreadDepth();

  explicit EventLoop(int depth) : depth_(depth) {}

  // Keeps the thread running until Detach. Returns false if it cannot start.
  // The methods after these three need an attachment or a lease.
  bool Attach();
  void Detach();
  bool IsAttached();

  // As Attach, for a loop that has no thread, and is to have this one. It
  // returns false if the loop has one. RunHere must follow, and returns once
  // the loop is out of use.
  bool AttachToBorrow();
  void RunHere();

  // Runs `task` after those that were posted for the same channel before it.
  void Post(ChannelId channel, Task task);
  TimerId PostAt(Instant when, ChannelId channel, Task task);
  // Does nothing if the timer's task has been posted already.
  void Cancel(const TimerId& timer);
  grpc::CompletionQueue* queue();

  int depth() const { return depth_; }
  // Attempts in flight.
  int load() const { return attempts_.load(std::memory_order_relaxed); }
  bool busy() const { return load() >= 16; }

  // These two are for the test kit. The second gives a time long past if the
  // loop has work now.
  void LookAtTheClock();
  Instant NextWork();

  // Makes the thread end as soon as it is out of use, unless it is attached to
  // again first. The second method waits for either, at most until `limit`.
  void EndSoon();
  void AwaitEnd(Instant limit);

 private:
  enum class Activity { kStopped, kRunning, kSleeping, kPolling };
  using LightTimers = std::multimap<Instant, LightTimer*>;
  struct Timed {
    ChannelId channel;
    Task task;
  };

  void Open() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Run();
  void RunLightTimer();
  Task TakeTask();
  // Returns false once the thread is to end.
  bool AwaitWork(std::unique_ptr<grpc::CompletionQueue>& ended_queue);
  void Poll(grpc::CompletionQueue& queue, Instant until);
  void PostDueTimers(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool ShouldEnd(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Wake() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const int depth_;
  std::atomic<int> attempts_{0};

  Mutex mu_;
  std::condition_variable woken_;
  std::condition_variable ended_;
  Activity activity_ ABSL_GUARDED_BY(mu_) = Activity::kStopped;
  Instant waking_at_ ABSL_GUARDED_BY(mu_);  // While sleeping or polling.
  // A thread that is ending may overlap with its successor.
  int threads_ ABSL_GUARDED_BY(mu_) = 0;
  std::unique_ptr<grpc::CompletionQueue> queue_ ABSL_GUARDED_BY(mu_);

  int attachments_ ABSL_GUARDED_BY(mu_) = 0;
  int leases_ ABSL_GUARDED_BY(mu_) = 0;
  bool attached_lately_ ABSL_GUARDED_BY(mu_) = false;
  bool ending_soon_ ABSL_GUARDED_BY(mu_) = false;
  Instant next_idle_check_ ABSL_GUARDED_BY(mu_);

  std::multimap<ChannelId, Task> tasks_ ABSL_GUARDED_BY(mu_);
  ChannelId last_served_ ABSL_GUARDED_BY(mu_) = 0;
  std::map<TimerId, Timed> timers_ ABSL_GUARDED_BY(mu_);
  uint64_t timers_set_ ABSL_GUARDED_BY(mu_) = 0;
  LightTimers light_timers_ ABSL_GUARDED_BY(mu_);
  const LightTimer* firing_ ABSL_GUARDED_BY(mu_) = nullptr;
  std::condition_variable fired_;
};

// A timer for a call that will most likely end before it is due. It takes one
// allocation, and shares ownership with nothing.
class EventLoop::LightTimer {
 protected:
  ~LightTimer() = default;

  // Once only. It takes over an attachment to `loop`.
  void Set(EventLoop& loop, Instant when);
  // Once this returns, OnDue has returned or will never be called.
  void Disarm() {
    if (loop_ != nullptr) Remove();
  }
  // Runs on the loop's thread. It must be brief, and run no user's code.
  virtual void OnDue() = 0;

 private:
  friend class EventLoop;
  void Remove();

  EventLoop* loop_ = nullptr;
  std::optional<LightTimers::iterator> place_;  // Guarded by the loop's mutex.
};

// Keeps a loop that is running polling. Hold one for as long as there may be
// operations on its queue, or a channel needs to connect.
class EventLoop::Lease {
 public:
  // Only attempts make a loop busy.
  enum class Purpose { kAttempt, kWaiting };

  Lease(EventLoop& loop, Purpose purpose);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  EventLoop& loop() const { return loop_; }

 private:
  EventLoop& loop_;
  const int weight_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_EVENT_LOOP_H_
