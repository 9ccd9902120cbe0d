#include "interceptor/src/sim/fake_connection.h"

#include <memory>
#include <utility>

#include "absl/algorithm/container.h"

namespace grpc_retry::sim {

class FakeConnection::Waiter final : public internal::Registration {
 public:
  Waiter(FakeConnection& connection, FakeScheduler& scheduler, Task task)
      : connection_(connection), scheduler_(scheduler), task_(std::move(task)) {
    connection_.waiters_.push_back(this);
  }
  ~Waiter() override {
    scheduler_.world().Cancel(event_);
    connection_.waiters_.erase(absl::c_find(connection_.waiters_, this));
  }

  void Wake() {
    if (task_) event_ = scheduler_.After({}, std::exchange(task_, nullptr));
  }
  const FakeScheduler& scheduler() const { return scheduler_; }

 private:
  FakeConnection& connection_;
  FakeScheduler& scheduler_;
  Task task_;
  World::EventId event_;
};

void FakeConnection::Restore() {
  up_ = true;
  for (Waiter* waiter : waiters_) waiter->Wake();
}

internal::Watch FakeConnection::WhenRestored(FakeScheduler& scheduler,
                                             Task task) {
  return std::make_unique<Waiter>(*this, scheduler, std::move(task));
}

bool FakeConnection::IsWatchedBy(const FakeScheduler& scheduler) const {
  return absl::c_any_of(waiters_, [&](const Waiter* waiter) {
    return &waiter->scheduler() == &scheduler;
  });
}

}  // namespace grpc_retry::sim
