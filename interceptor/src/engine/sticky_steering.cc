#include "interceptor/src/engine/sticky_steering.h"

#include <algorithm>
#include <utility>

namespace grpc_retry::internal {
namespace {

constexpr absl::Duration kSilenceBeforeLeaving = absl::Seconds(1);
// Two failures that are this far apart say nothing of the time between them.
constexpr absl::Duration kSilenceMemory = absl::Seconds(30);

constexpr absl::Duration kFirstProbeInterval = absl::Milliseconds(100);
constexpr absl::Duration kLastProbeInterval = absl::Seconds(1);

}  // namespace

Instant StickySteering::RetriesLeaveAt(Instant now) const {
  return is_calm() || now > last_failure_ + kSilenceMemory
             ? Instant::Never()
             : silent_since_ + kSilenceBeforeLeaving;
}

void StickySteering::OnProbe(Instant now) {
  next_probe_ = now + probe_interval_;
  probe_interval_ = std::min(2 * probe_interval_, kLastProbeInterval);
}

void StickySteering::Record(const Evidence& evidence, Sign sign,
                            MethodState& method) {
  if (evidence.permit.route == RouteId::kSpare) {
    if (evidence.outcome.cause != Cause::kOk ||
        evidence.end < RetriesLeaveAt(evidence.end)) {
      return;
    }
    method = silence_.load();
    if (std::exchange(diverts_any_, true)) return;
    probe_interval_ = kFirstProbeInterval;
    return OnProbe(evidence.end);
  }
  if (sign == Sign::kGood || evidence.outcome.was_refused_by_server()) {
    return Forget();
  }
  if (RetriesLeaveAt(evidence.start) == Instant::Never()) {
    silence_ = ++silences_;
    silent_since_ = evidence.end;
    diverts_any_ = false;
  }
  last_failure_ = evidence.end;
}

}  // namespace grpc_retry::internal
