#include "interceptor/src/call/event_loop.h"

#include <algorithm>
#include <array>
#include <thread>

#include "grpc/support/time.h"
#include "grpcpp/alarm.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

constexpr size_t kMostLoops = 8;
// A loop with this many attempts in flight is busy.
constexpr int kBusy = 16;
constexpr int kDeepestHelper = 3;

thread_local EventLoop* current = nullptr;

gpr_timespec After(std::chrono::nanoseconds delay) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(delay.count(), GPR_TIMESPAN));
}

}  // namespace

EventLoop& EventLoop::Pick() {
  if (current != nullptr) return current->Helper();
  static const size_t count =
      std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMostLoops);
  static std::array<std::once_flag, kMostLoops> started;
  static std::array<EventLoop*, kMostLoops> loops;
  size_t best = 0;
  for (size_t i = 0; i < count; ++i) {
    std::call_once(started[i], [i] { loops[i] = new EventLoop(0); });
    if (loops[i]->attempts_ < kBusy) return *loops[i];
    if (loops[i]->attempts_ < loops[best]->attempts_) best = i;
  }
  return *loops[best];
}

EventLoop::EventLoop(int depth) : depth_(depth) {
  std::thread([this] { Run(); }).detach();
}

// Another interceptor, running on this loop, may be blocked on the new call, as
// when it fetches a token. The depth is bounded, since calls that block nothing
// can follow each other without end.
EventLoop& EventLoop::Helper() {
  if (depth_ == kDeepestHelper) return *this;
  if (helper_ == nullptr) helper_ = new EventLoop(depth_ + 1);
  return *helper_;
}

void EventLoop::Post(Task task) {
  Activity was = Activity::kRunning;
  {
    Lock lock(mu_);
    tasks_.push_back(std::move(task));
    was = std::exchange(activity_, Activity::kRunning);
  }
  if (was == Activity::kSleeping) posted_.notify_one();
  if (was == Activity::kPolling) {
    // Destroying an alarm delivers its tag from this thread. One that is due
    // would go through gRPC's timer thread.
    grpc::Alarm().Set(&queue_, After(std::chrono::hours(1)), &wake_up_);
  }
}

void EventLoop::Run() {
  current = this;
  std::vector<Task> tasks;
  for (;;) {
    RunTimers();
    SleepOrTakeTasks(tasks);
    for (Task& task : tasks) std::exchange(task, nullptr)();
    tasks.clear();
    Poll();
  }
}

void EventLoop::RunTimers() {
  if (timers_.empty()) return;
  const Instant now = std::chrono::steady_clock::now();
  while (!timers_.empty() && timers_.begin()->first <= now) {
    Timer& timer = *timers_.begin()->second;
    const Task task = std::move(timer.task_);
    timer.Cancel();
    task();
  }
}

void EventLoop::SleepOrTakeTasks(std::vector<Task>& tasks) {
  Lock lock(mu_);
  if (tasks_.empty() && leases_ == 0) {
    activity_ = Activity::kSleeping;
    if (timers_.empty()) {
      posted_.wait(lock);
    } else {
      posted_.wait_until(lock, timers_.begin()->first);
    }
    activity_ = Activity::kRunning;
  }
  tasks.swap(tasks_);
}

void EventLoop::Poll() {
  if (leases_ == 0) return;
  gpr_timespec until =
      timers_.empty()
          ? gpr_inf_future(GPR_CLOCK_MONOTONIC)
          : After(timers_.begin()->first - std::chrono::steady_clock::now());
  {
    Lock lock(mu_);
    if (tasks_.empty()) {
      activity_ = Activity::kPolling;
    } else {
      until = gpr_time_0(GPR_CLOCK_MONOTONIC);
    }
  }
  void* tag = nullptr;  // gRPC's type for it. Ours are all Tags.
  bool ok = false;
  const auto result = queue_.AsyncNext(&tag, &ok, until);
  {
    Lock lock(mu_);
    activity_ = Activity::kRunning;
  }
  if (result == grpc::CompletionQueue::GOT_EVENT) (*static_cast<Tag*>(tag))(ok);
}

void EventLoop::Timer::Set(absl::Duration delay, Task task) {
  Cancel();
  if (delay == absl::InfiniteDuration()) return;
  const Instant when = std::chrono::steady_clock::now() +
                       absl::ToChronoNanoseconds(FromNanos(ToNanos(delay)));
  task_ = std::move(task);
  place_ = loop_.timers_.emplace(when, this);
}

void EventLoop::Timer::Cancel() {
  if (place_) loop_.timers_.erase(*place_);
  place_.reset();
}

}  // namespace grpc_retry::internal
