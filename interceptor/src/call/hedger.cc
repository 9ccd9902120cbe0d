#include "interceptor/src/call/hedger.h"

#include <utility>

#include "absl/time/clock.h"

namespace grpc_retry::internal {

Hedger::Hedger(EventLoop& loop, Judge& judge, std::function<void()> on_due)
    : judge_(judge),
      on_due_(std::move(on_due)),
      tuner_(hedging().max_extra_load ? &judge.terms().channel->state->TunerFor(
                                            judge.terms().method())
                                      : nullptr),
      timer_(loop) {}

void Hedger::Arm() {
  if (answered_ || judge_.attempts() >= hedging().max_attempts) return;
  timer_.Set(tuner_ != nullptr ? tuner_->delay() : hedging().delay, [this] {
    if ((tuner_ == nullptr || tuner_->TrySpend()) && judge_.MayHedge()) {
      on_due_();
    }
  });
}

// A call that a hedge answered still took longer than the delay, so it stays on
// the same side of the percentile as the attempt that was cut short.
void Hedger::OnAnswer() {
  Disarm();
  if (std::exchange(answered_, true) || tuner_ == nullptr) return;
  tuner_->Record(absl::Now() - judge_.start(), *hedging().max_extra_load);
}

}  // namespace grpc_retry::internal
