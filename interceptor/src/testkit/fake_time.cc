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

void SkipOneWait() {
  // A call whose timer has just fired is still counted as waiting. The loop is
  // then at work, has another timer next, or has left the task to a thread
  // that was busy with that call.
  const Instant next = internal::NextWorkOfLoops();
  if (next != Instant::Never() &&
      !internal::CallScheduler::AnyTriggerIsUnfinished() && EveryCallWaits() &&
      internal::NextWorkOfLoops() == next) {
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
