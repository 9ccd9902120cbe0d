#include "interceptor/src/sim/fake_scheduler.h"

#include <memory>

namespace grpc_retry::sim {

class FakeScheduler::FakeTimer final : public internal::Registration {
 public:
  FakeTimer(FakeScheduler& scheduler, World::EventId event)
      : scheduler_(scheduler), event_(event) {
    ++scheduler_.timers_;
  }
  ~FakeTimer() override {
    scheduler_.Expect(scheduler_.attached_, "no timer outlives the thread");
    --scheduler_.timers_;
    scheduler_.world_.Cancel(event_);
  }

 private:
  FakeScheduler& scheduler_;
  const World::EventId event_;
};

bool FakeScheduler::Attach() {
  attached_ = can_attach();
  if (!attached_) Note("gets no thread");
  return attached_;
}

internal::Timer FakeScheduler::RunAt(Instant when, Task task) {
  Expect(attached_, "a timer needs a thread");
  return std::make_unique<FakeTimer>(*this, Schedule(when, std::move(task)));
}

FakeScheduler::Poster FakeScheduler::NewPoster() {
  Expect(attached_, "a poster needs a thread");
  return [this](Task task) { Schedule(Now(), std::move(task)); };
}

}  // namespace grpc_retry::sim
