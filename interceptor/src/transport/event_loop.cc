#include "interceptor/src/transport/event_loop.h"

#include <algorithm>
#include <chrono>

#include "grpc/support/time.h"
#include "grpcpp/alarm.h"
#include "interceptor/src/base/thread.h"
#include "interceptor/src/transport/background.h"
#include "interceptor/src/transport/timespec.h"

namespace grpc_retry::internal {
namespace {

// A thread ends once it has been out of use from one such check to the next.
constexpr absl::Duration kIdleCheck = absl::Milliseconds(250);
// However many tasks are ready, the queue and the timers are looked at this
// often.
constexpr int kTasksBetweenPolls = 16;

thread_local int thread_depth = 0;

std::chrono::steady_clock::time_point ToTimePoint(Instant when) {
  return std::chrono::steady_clock::now() +
         absl::ToChronoNanoseconds(when - Instant::Now());
}

}  // namespace

[[gnu::hot]] int EventLoop::ThreadDepth() { return thread_depth; }

[[gnu::hot]] bool EventLoop::Attach() {
  Lock lock(mu_);
  if (activity_ == Activity::kStopped) {
    if (!StartThread([this] { Run(); })) return false;
    Open();
  }
  ++attachments_;
  attached_lately_ = true;
  if (std::exchange(ending_soon_, false)) ended_.notify_all();
  return true;
}

bool EventLoop::AttachToBorrow() {
  Lock lock(mu_);
  if (threads_ > 0) return false;
  Open();
  ++attachments_;
  ending_soon_ = true;
  return true;
}

void EventLoop::RunHere() {
  const int own_depth = thread_depth;
  Run();
  thread_depth = own_depth;
}

void EventLoop::Open() {
  ++threads_;
  activity_ = Activity::kRunning;
  queue_ = std::make_unique<grpc::CompletionQueue>();
}

void EventLoop::Detach() {
  Lock lock(mu_);
  --attachments_;
  if (ending_soon_) Wake();
}

bool EventLoop::IsAttached() {
  Lock lock(mu_);
  return attachments_ > 0;
}

void EventLoop::Post(ChannelId channel, Task task) {
  Lock lock(mu_);
  tasks_.emplace(channel, std::move(task));
  Wake();
}

EventLoop::TimerId EventLoop::PostAt(Instant when, ChannelId channel,
                                     Task task) {
  Lock lock(mu_);
  const TimerId id(when, ++timers_set_);
  timers_.emplace_hint(timers_.end(), id, Timed{channel, std::move(task)});
  if (when < waking_at_) Wake();
  return id;
}

void EventLoop::Cancel(const TimerId& timer) {
  decltype(timers_)::node_type destroyed_after_the_lock;
  Lock lock(mu_);
  destroyed_after_the_lock = timers_.extract(timer);
}

grpc::CompletionQueue* EventLoop::queue() {
  Lock lock(mu_);
  return queue_.get();
}

void EventLoop::LookAtTheClock() {
  Lock lock(mu_);
  Wake();
}

Instant EventLoop::NextWork() {
  Lock lock(mu_);
  if (activity_ == Activity::kRunning || !tasks_.empty()) return {};
  return timers_.empty() ? Instant::Never() : timers_.begin()->first.first;
}

void EventLoop::EndSoon() {
  Lock lock(mu_);
  ending_soon_ = true;
  Wake();
}

void EventLoop::AwaitEnd(Instant limit) {
  Lock lock(mu_);
  while (threads_ > 0 && ending_soon_ &&
         ended_.wait_until(lock, ToTimePoint(limit)) !=
             std::cv_status::timeout) {
  }
}

void EventLoop::Run() {
  thread_depth = depth_ + 1;
  std::unique_ptr<grpc::CompletionQueue> ended_queue;
  while (AwaitWork(ended_queue)) {
    for (int i = 0; i < kTasksBetweenPolls; ++i) {
      RunLightTimer();
      const Task task = TakeTask();
      if (!task) break;
      task();
    }
  }
  // The queue keeps gRPC from shutting down. All that can be left in it is a
  // wake-up.
  DrainQueue(std::move(ended_queue), absl::InfiniteDuration());
  Lock lock(mu_);
  --threads_;
  ended_.notify_all();
}

void EventLoop::RunLightTimer() {
  LightTimer* due = nullptr;
  {
    Lock lock(mu_);
    if (light_timers_.empty() ||
        light_timers_.begin()->first > Instant::Now()) {
      return;
    }
    firing_ = due = light_timers_.begin()->second;
    light_timers_.erase(*std::exchange(due->place_, std::nullopt));
  }
  due->OnDue();
  Lock lock(mu_);
  firing_ = nullptr;
  fired_.notify_all();
}

// Takes the oldest task of the next channel that has any.
Task EventLoop::TakeTask() {
  Lock lock(mu_);
  if (tasks_.empty()) return nullptr;
  auto next = tasks_.upper_bound(last_served_);
  if (next == tasks_.end()) next = tasks_.begin();
  last_served_ = next->first;
  return std::move(tasks_.extract(next).mapped());
}

bool EventLoop::AwaitWork(std::unique_ptr<grpc::CompletionQueue>& ended_queue) {
  grpc::CompletionQueue* queue = nullptr;
  Instant until;  // Long past.
  {
    Lock lock(mu_);
    const Instant now = Instant::Now();
    PostDueTimers(now);
    if (ShouldEnd(now)) {
      activity_ = Activity::kStopped;
      ended_queue = std::move(queue_);
      return false;
    }
    if (tasks_.empty()) {
      until = next_idle_check_;
      if (!timers_.empty())
        until = std::min(until, timers_.begin()->first.first);
      if (!light_timers_.empty()) {
        until = std::min(until, light_timers_.begin()->first);
      }
      waking_at_ = until;
      activity_ = leases_ > 0 ? Activity::kPolling : Activity::kSleeping;
    }
    if (activity_ == Activity::kSleeping) {
      woken_.wait_until(lock, ToTimePoint(until));
      activity_ = Activity::kRunning;
      return true;
    }
    if (leases_ == 0) return true;
    queue = queue_.get();
  }
  Poll(*queue, until);
  return true;
}

// Events become tasks. A busy loop takes every event that is ready, so that one
// channel's events do not wait in the queue behind another's.
void EventLoop::Poll(grpc::CompletionQueue& queue, Instant until) {
  for (gpr_timespec limit = ToTimespec(until);;
       limit = gpr_time_0(GPR_CLOCK_MONOTONIC)) {
    void* event = nullptr;  // gRPC's type for it. Null is a wake-up.
    bool ok = false;
    const bool got =
        queue.AsyncNext(&event, &ok, limit) == grpc::CompletionQueue::GOT_EVENT;
    Lock lock(mu_);
    activity_ = Activity::kRunning;
    if (Tag* const tag = got ? static_cast<Tag*>(event) : nullptr) {
      tasks_.emplace(tag->channel(), [tag, ok] { tag->OnEvent(ok); });
    }
    if (!got || !busy()) return;
  }
}

void EventLoop::PostDueTimers(Instant now) {
  while (!timers_.empty() && timers_.begin()->first.first <= now) {
    Timed& due = timers_.begin()->second;
    tasks_.emplace(due.channel, std::move(due.task));
    timers_.erase(timers_.begin());
  }
}

bool EventLoop::ShouldEnd(Instant now) {
  const bool in_use = attachments_ > 0 || leases_ > 0 || !tasks_.empty();
  if (ending_soon_ && !in_use) return true;
  if (now < next_idle_check_) return false;
  next_idle_check_ = now + kIdleCheck;
  return !std::exchange(attached_lately_, in_use) && !in_use;
}

// The lock is held throughout, or the thread could end and destroy the queue.
void EventLoop::Wake() {
  if (activity_ == Activity::kSleeping) {
    woken_.notify_one();
  } else if (activity_ == Activity::kPolling) {
    // Destroying an alarm delivers its tag from this thread. An alarm that is
    // due would go through gRPC's timer thread.
    grpc::Alarm().Set(queue_.get(), TimespecAfter(absl::Hours(1)), nullptr);
  } else {
    return;
  }
  activity_ = Activity::kRunning;
}

[[gnu::hot]] void EventLoop::LightTimer::Set(EventLoop& loop, Instant when) {
  loop_ = &loop;
  Lock lock(loop.mu_);
  place_ =
      loop.light_timers_.emplace_hint(loop.light_timers_.end(), when, this);
  if (when < loop.waking_at_) loop.Wake();
}

[[gnu::hot]] void EventLoop::LightTimer::Remove() {
  EventLoop& loop = *std::exchange(loop_, nullptr);
  Lock lock(loop.mu_);
  if (place_) loop.light_timers_.erase(*place_);
  while (loop.firing_ == this) loop.fired_.wait(lock);
  --loop.attachments_;
}

EventLoop::Lease::Lease(EventLoop& loop, Purpose purpose)
    : loop_(loop), weight_(purpose == Purpose::kAttempt ? 1 : 0) {
  loop_.attempts_ += weight_;
  Lock lock(loop_.mu_);
  ++loop_.leases_;
  if (loop_.activity_ == Activity::kSleeping) loop_.Wake();
}

EventLoop::Lease::~Lease() {
  loop_.attempts_ -= weight_;
  Lock lock(loop_.mu_);
  --loop_.leases_;
  if (loop_.ending_soon_) loop_.Wake();
}

}  // namespace grpc_retry::internal
