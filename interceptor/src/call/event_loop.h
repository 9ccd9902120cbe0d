// The threads on which attempts and timers run.
//
// Attempts do not use gRPC's callback API: on 1.51 and 1.62 it crashes when a
// channel's last reference drops on one of its threads, and it stalls after
// idling.
#ifndef GRPC_RETRY_SRC_CALL_EVENT_LOOP_H_
#define GRPC_RETRY_SRC_CALL_EVENT_LOOP_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "grpcpp/completion_queue.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

// A loop's queue takes the address of one of these as a tag, and calls it with
// the operation's `ok`. It may destroy itself as its last step.
using Tag = std::function<void(bool ok)>;

// One thread and one completion queue, neither ever destroyed. The thread polls
// only while it has work, since an idle poller slows blocking calls.
class EventLoop {
 public:
  using Task = std::function<void()>;
  class Timer;
  class Lease;

  // The first loop that is not busy, or else the least busy. There is at most
  // one for each core, started on demand. On a loop's own thread, it is
  // that loop's helper.
  static EventLoop& Pick();

  // Runs `task` on the loop's thread, after those posted before it.
  // Thread-safe.
  void Post(Task task);

  grpc::CompletionQueue* queue() { return &queue_; }

 private:
  using Instant = std::chrono::steady_clock::time_point;
  using Timers = std::multimap<Instant, Timer*>;
  enum class Activity { kRunning, kSleeping, kPolling };

  explicit EventLoop(int depth);
  EventLoop& Helper();
  [[noreturn]] void Run();
  void RunTimers();
  void SleepOrTakeTasks(std::vector<Task>& tasks);
  void Poll();

  grpc::CompletionQueue queue_;
  std::atomic<int> attempts_{0};
  const int depth_;
  // Only the loop's thread touches these three.
  int leases_ = 0;
  Timers timers_;
  EventLoop* helper_ = nullptr;
  Tag wake_up_ = [](bool /*ok*/) {};

  Mutex mu_;
  std::condition_variable posted_;
  std::vector<Task> tasks_ ABSL_GUARDED_BY(mu_);
  Activity activity_ ABSL_GUARDED_BY(mu_) = Activity::kRunning;
};

// A task to run later. While it is set, use it only on its loop's thread.
class EventLoop::Timer {
 public:
  explicit Timer(EventLoop& loop) : loop_(loop) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { Cancel(); }

  // Replaces any earlier task. An infinite delay sets nothing.
  void Set(absl::Duration delay, Task task);
  void Cancel();

 private:
  friend class EventLoop;

  EventLoop& loop_;
  std::optional<Timers::iterator> place_;
  Task task_;
};

// Keeps a loop polling. Hold one, on its thread, for as long as a call may have
// operations on its queue, or needs its channel to connect.
class EventLoop::Lease {
 public:
  // Only attempts make a loop busy.
  enum class Purpose { kAttempt, kWaiting };

  Lease(EventLoop& loop, Purpose purpose)
      : loop_(loop), weight_(purpose == Purpose::kAttempt ? 1 : 0) {
    ++loop_.leases_;
    loop_.attempts_ += weight_;
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    --loop_.leases_;
    loop_.attempts_ -= weight_;
  }

 private:
  EventLoop& loop_;
  const int weight_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_EVENT_LOOP_H_
