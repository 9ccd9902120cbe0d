#ifndef GRPC_RETRY_SRC_SIM_FAKE_SCHEDULER_H_
#define GRPC_RETRY_SRC_SIM_FAKE_SCHEDULER_H_

#include <optional>
#include <utility>

#include "interceptor/src/call/scheduler.h"
#include "interceptor/src/sim/world.h"

namespace grpc_retry::sim {

// One call's view of a World. It fails the run if the call breaks the contract
// of a Scheduler. It must outlive the call's timers and posters, and the call
// must last as long as the world runs.
class FakeScheduler final : public internal::Scheduler {
 public:
  // `id` names the call in the history. `probe` sees each of its events.
  FakeScheduler(World& world, int id, World::Probe* probe = nullptr)
      : world_(world), id_(id), probe_(probe) {}

  Instant Now() override { return world_.now(); }
  absl::BitGenRef random() override { return jitter(); }
  bool Attach() override;
  void Detach() override { attached_ = false; }
  internal::Timer RunAt(Instant when, Task task) override;
  Poster NewPoster() override;

  // The call's jitter comes from the world's generator, from which every
  // scheduled event draws too. One of its own lets a model foresee the jitter.
  void UseOwnJitter() { jitter_.emplace(world_.random()()); }
  Random& jitter() { return jitter_ ? *jitter_ : world_.random(); }

  // Makes Attach fail before `when`.
  void WithholdThreadUntil(Instant when) { thread_from_ = when; }

  // An event of the call that the call itself did not ask for.
  World::EventId Schedule(Instant when, Task task) {
    return world_.Schedule(when, std::move(task), probe_);
  }
  World::EventId After(absl::Duration delay, Task task) {
    return Schedule(Now() + delay, std::move(task));
  }

  template <typename... Parts>
  void Note(const Parts&... parts) {
    world_.Note("call ", id_, ": ", parts...);
  }
  // Fails the run unless `kept`.
  void Expect(bool kept, const char* promise) {
    if (kept) return;
    Note("breaks a promise");
    world_.Fail(promise);
  }

  World& world() { return world_; }
  bool can_attach() const { return world_.now() >= thread_from_; }
  bool attached() const { return attached_; }
  int timers() const { return timers_; }

 private:
  class FakeTimer;

  World& world_;
  const int id_;
  World::Probe* const probe_;
  std::optional<Random> jitter_;
  Instant thread_from_;
  bool attached_ = false;
  int timers_ = 0;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_FAKE_SCHEDULER_H_
