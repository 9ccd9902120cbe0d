#include "interceptor/src/sim/fake_connection.h"

#include <memory>
#include <utility>

#include "absl/algorithm/container.h"

namespace grpc_retry::sim {

class FakeConnection::Waiter final : public internal::Registration {
 public:
  Waiter(FakeConnection& connection, FakeScheduler& scheduler, Awaits awaits,
         Task task)
      : connection_(connection),
        scheduler_(scheduler),
        awaits_(awaits),
        task_(std::move(task)),
        place_(connection.waiters_.insert(connection.waiters_.end(), this)) {}
  ~Waiter() override {
    scheduler_.world().Cancel(event_);
    connection_.waiters_.erase(place_);
  }

  void OnChange(State state) {
    if (task_ && (state == State::kConnected ||
                  (state == State::kFailed && awaits_ == Awaits::kUpOrDown))) {
      event_ = scheduler_.After({}, std::exchange(task_, nullptr));
    }
  }
  const FakeScheduler& scheduler() const { return scheduler_; }

 private:
  FakeConnection& connection_;
  FakeScheduler& scheduler_;
  const Awaits awaits_;
  Task task_;
  const std::list<Waiter*>::iterator place_;
  World::EventId event_;
};

void FakeConnection::Become(State state) {
  state_ = state;
  for (Waiter* waiter : waiters_) waiter->OnChange(state);
}

internal::Watch FakeConnection::WhenRestored(FakeScheduler& scheduler,
                                             Task task) {
  return std::make_unique<Waiter>(*this, scheduler, Awaits::kUp,
                                  std::move(task));
}

internal::Watch FakeConnection::WhenSettled(FakeScheduler& scheduler,
                                            Task task) {
  return std::make_unique<Waiter>(*this, scheduler, Awaits::kUpOrDown,
                                  std::move(task));
}

bool FakeConnection::IsWatchedBy(const FakeScheduler& scheduler) const {
  return absl::c_any_of(waiters_, [&](const Waiter* waiter) {
    return &waiter->scheduler() == &scheduler;
  });
}

}  // namespace grpc_retry::sim
