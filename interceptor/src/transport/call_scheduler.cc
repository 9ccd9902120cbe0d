#include "interceptor/src/transport/call_scheduler.h"

#include <atomic>

#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/transport/loop_pool.h"

namespace grpc_retry::internal {
namespace {

std::atomic<uint64_t> wake_ups_begun{0};
std::atomic<uint64_t> wake_ups_ended{0};

// The result must be run, once.
template <typename Event>
auto AsWakeUp(Event event) {
  ++wake_ups_begun;
  return [event = std::move(event)] {
    event();
    ++wake_ups_ended;
  };
}

class LoopTimer final : public Registration {
 public:
  LoopTimer(CallScheduler& scheduler, Instant when, Task task)
      : task_(std::make_shared<Task>(std::move(task))),
        loop_(scheduler.loop()),
        id_(loop_.PostAt(when, scheduler.channel(),
                         scheduler.NewTrigger(task_))) {}
  ~LoopTimer() override { loop_.Cancel(id_); }

 private:
  const std::shared_ptr<Task> task_;
  EventLoop& loop_;
  const EventLoop::TimerId id_;
};

}  // namespace

void CallScheduler::Post(Task event) {
  Lock lock(mu_);
  PostLocked(std::move(event));
}

void CallScheduler::PostLocked(Task event) {
  queued_.push_back(std::move(event));
  if (!busy_ && loop_ != nullptr) HandToLoop();
}

void CallScheduler::RunOnLoop(Task event) {
  Run([this, event = std::move(event)] {
    Attach();
    Post(event);
  });
}

void CallScheduler::RunAsLoop(absl::FunctionRef<void()> event) {
  EventLoop* borrowed = nullptr;
  const auto with_leave_to_borrow = [&] {
    may_borrow_ = true;
    event();
    may_borrow_ = false;
    borrowed = borrowed_;
  };
  if (!RunIfIdle(with_leave_to_borrow)) return RunAndWait(event);
  if (borrowed != nullptr) borrowed->RunHere();
}

absl::BitGenRef CallScheduler::random() { return ThreadRandom(); }

bool CallScheduler::Attach() {
  if (loop_ != nullptr || detached_) return !detached_;
  if (may_borrow_) borrowed_ = BorrowLoop();
  EventLoop* const loop =
      borrowed_ != nullptr ? borrowed_ : AttachToLoop(channel_, depth_);
  if (loop == nullptr) return false;
  self_ = shared_from_this();
  Lock lock(mu_);
  loop_ = loop;
  return true;
}

EventLoop& CallScheduler::AttachToSharedLoop() {
  if (borrowed_ != nullptr) {
    if (EventLoop* const shared = AttachToLoop(channel_, depth_))
      return *shared;
  }
  loop_->Attach();  // It is running, so this cannot fail.
  return *loop_;
}

[[gnu::hot]] void CallScheduler::Detach() {
  detached_ = true;
  EventLoop* const loop = loop_;
  if (loop == nullptr) return;
  {
    Lock lock(mu_);
    loop_ = nullptr;
  }
  loop->Detach();
  self_.reset();
}

Timer CallScheduler::RunAt(Instant when, Task task) {
  return std::make_unique<LoopTimer>(*this, when, std::move(task));
}

Scheduler::Poster CallScheduler::NewPoster() {
  return [weak = weak_from_this()](Task task) {
    const auto self = weak.lock();
    if (self == nullptr) return;
    Lock lock(self->mu_);
    // An idle call with no loop may never run the task. Counting it would keep
    // the test kit's clock from ever skipping again.
    if (self->busy_ || self->loop_ != nullptr) task = AsWakeUp(std::move(task));
    self->PostLocked(std::move(task));
  };
}

Task CallScheduler::NewTrigger(std::weak_ptr<Task> task) {
  return [weak = weak_from_this(), task = std::move(task)] {
    const auto self = weak.lock();
    if (self == nullptr) return;
    self->Run(AsWakeUp([task] {
      if (const auto live = task.lock()) (*live)();
    }));
  };
}

std::optional<uint64_t> CallScheduler::WakeUpsIfAllEnded() {
  const uint64_t ended = wake_ups_ended;
  if (wake_ups_begun != ended) return std::nullopt;
  return ended;
}

[[gnu::hot]] bool CallScheduler::TryEnter() {
  Lock lock(mu_);
  if (busy_ || !queued_.empty()) return false;
  busy_ = true;
  return true;
}

void CallScheduler::Enqueue(Task event) {
  const std::shared_ptr<CallScheduler> alive = shared_from_this();
  std::vector<Task> events;
  {
    Lock lock(mu_);
    queued_.push_back(std::move(event));
    if (std::exchange(busy_, true)) return;
    // Only cancels can be ahead of it, or else the call would be busy. Once the
    // lock is free, other threads add events that must not run on this one.
    events.swap(queued_);
  }
  for (Task& each : events) std::exchange(each, nullptr)();
  Leave();
}

// This thread may be inside other interceptors, or hold the user's locks. So it
// leaves other threads' events to the loop, unless the call is over or no
// thread can start.
[[gnu::hot]] void CallScheduler::Leave() {
  for (;; RunQueued()) {
    {
      Lock lock(mu_);
      busy_ = !queued_.empty();
      if (!busy_) return;
    }
    if (!Attach()) continue;
    Lock lock(mu_);
    return HandToLoop();
  }
}

void CallScheduler::HandToLoop() {
  busy_ = handed_over_ = true;
  loop_->Post(channel_,
              [self = shared_from_this()] { self->RunIfHandedOver(); });
}

void CallScheduler::RunIfHandedOver() {
  {
    Lock lock(mu_);
    if (!std::exchange(handed_over_, false)) return;
  }
  RunQueued();
  Leave();
}

// A user's callback may be running on the very loop that the call's events have
// been handed to. That thread has to run them itself, or it would wait for
// ever.
void CallScheduler::Await(const std::future<void>& done) {
  if (EventLoop::ThreadDepth() == 0) return done.wait();
  const std::shared_ptr<CallScheduler> alive = shared_from_this();
  do {
    RunIfHandedOver();
  } while (done.wait_for(std::chrono::milliseconds(1)) !=
           std::future_status::ready);
}

void CallScheduler::RunQueued() {
  std::vector<Task> events;
  {
    Lock lock(mu_);
    events.swap(queued_);
  }
  for (Task& event : events) std::exchange(event, nullptr)();
}

}  // namespace grpc_retry::internal
