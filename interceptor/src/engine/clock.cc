#include "grpc_retry/clock.h"

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "absl/time/clock.h"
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
};

Cancellation::Cancellation() : state_(std::make_shared<State>()) {}

void Cancellation::Cancel() const {
  // Another thread may destroy this object as soon as it sees the flag.
  const std::shared_ptr<State> state = state_;
  std::lock_guard lock(state->mu);
  state->cancelled = true;
  state->changed.notify_all();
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
