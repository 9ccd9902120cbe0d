#include "grpc_retry/clock.h"

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "absl/time/clock.h"
#include "interceptor/src/engine/cancel_watch.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry {
namespace {

class SystemClock final : public Clock {
 public:
  absl::Time Now() override { return absl::Now(); }
  void Sleep(absl::Duration delay, const Cancellation& cancellation) override {
    if (delay > absl::ZeroDuration()) cancellation.WaitFor(delay);
  }
};

}  // namespace

struct Cancellation::State {
  std::mutex mu;  // Held to set `cancelled`, so that no waiter misses it.
  std::condition_variable changed;
  std::atomic<bool> cancelled{false};
  std::map<uint64_t, std::function<void()>> watchers;  // Guarded by `mu`.
  uint64_t watchers_added = 0;
};

Cancellation::Cancellation() : state_(std::make_shared<State>()) {}

void Cancellation::Cancel() const {
  // Another thread may destroy this object as soon as it sees the flag.
  const std::shared_ptr<State> state = state_;
  std::map<uint64_t, std::function<void()>> watchers;
  {
    std::lock_guard lock(state->mu);
    state->cancelled = true;
    state->changed.notify_all();
    watchers.swap(state->watchers);
  }
  for (const auto& [id, task] : watchers) task();
}

internal::CancelWatch::CancelWatch(const Cancellation& cancellation,
                                   std::function<void()> task)
    : cancellation_(cancellation) {
  Cancellation::State& state = *cancellation_.state_;
  std::unique_lock lock(state.mu);
  if (!state.cancelled) {
    state.watchers.emplace(id_ = ++state.watchers_added, std::move(task));
    return;
  }
  lock.unlock();
  task();
}

internal::CancelWatch::~CancelWatch() {
  std::lock_guard lock(cancellation_.state_->mu);
  cancellation_.state_->watchers.erase(id_);
}

bool Cancellation::cancelled() const { return state_->cancelled; }

bool Cancellation::WaitFor(absl::Duration timeout) const {
  // Saturated, since wait_for overflows on an infinite time.
  const absl::Duration finite = internal::FromNanos(internal::ToNanos(timeout));
  std::unique_lock lock(state_->mu);
  return state_->changed.wait_for(lock, absl::ToChronoNanoseconds(finite),
                                  [this] { return cancelled(); });
}

Clock& Clock::System() {
  static auto* const clock = new SystemClock;
  return *clock;
}

}  // namespace grpc_retry
