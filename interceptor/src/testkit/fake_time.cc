#include "grpc_retry/testkit/fake_time.h"

#include <algorithm>

#include "interceptor/src/options/channel_list.h"
#include "interceptor/src/transport/call_scheduler.h"
#include "interceptor/src/transport/loop_pool.h"

namespace grpc_retry::testkit {
namespace {

using internal::Instant;

bool EveryCallWaits() {
  using Phase = internal::Census::Phase;
  bool any = false;
  for (const internal::ListedChannel& listed : internal::ChannelList()) {
    const auto state = listed.state.lock();
    if (state == nullptr) continue;
    if (state->census.Count(Phase::kInFlight) > 0) return false;
    const bool holds = state->census.Count(Phase::kHeld) > 0;
    any |= holds || state->census.Count(Phase::kInBackoff) > 0;
    const auto channel = holds ? listed.channel.lock() : nullptr;
    if (channel != nullptr && channel->GetState(/*try_to_connect=*/false) <=
                                  GRPC_CHANNEL_CONNECTING) {
      return false;
    }
  }
  return any;
}

// A call that has just been woken is still counted as waiting. So the count
// holds only if no call was being woken, and no loop worked, while it was read.
void SkipOneWait() {
  using internal::CallScheduler;
  const auto wake_ups = CallScheduler::WakeUpsIfAllEnded();
  const Instant next = internal::NextWorkOfLoops();
  if (wake_ups.has_value() && next != Instant::Never() && EveryCallWaits() &&
      internal::NextWorkOfLoops() == next &&
      CallScheduler::WakeUpsIfAllEnded() == wake_ups) {
    AdvanceTime(next - Instant::Now());
  }
}

}  // namespace

void AdvanceTime(absl::Duration time) {
  if (time <= absl::ZeroDuration()) return;
  internal::SkipTime(std::min(time, absl::Hours(24 * 366)));
}

SkipWaits::SkipWaits()
    : thread_([this] {
        while (!stop_.WaitFor(absl::Microseconds(100))) SkipOneWait();
      }) {}

SkipWaits::~SkipWaits() {
  stop_.Cancel();
  thread_.join();
}

}  // namespace grpc_retry::testkit
