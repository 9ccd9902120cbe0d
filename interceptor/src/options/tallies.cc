#include "interceptor/src/options/tallies.h"

#include <utility>

namespace grpc_retry::internal {

void Tallies::AddCall(absl::string_view method, const CallSummary& call) {
  Update(method, [&](MethodCounts& counts) {
    ++counts.calls;
    counts.hedges_won += call.hedge_won ? 1 : 0;
    counts.time_in_backoff += call.time_in_backoff;
    ++counts.stop_reasons[call.stop_reason];
  });
}

std::map<std::string, MethodCounts> Tallies::Snapshot() {
  std::map<std::string, MethodCounts> snapshot;
  methods_.ForEach([&](const std::string& method, Tally& tally) {
    Lock lock(tally.mu);
    MethodCounts counts = tally.counts;
    if (const int64_t plain = tally.plain_successes; plain > 0) {
      counts.calls += plain;
      counts.attempts += plain;
      counts.stop_reasons[StopReason::kSucceeded] += plain;
    }
    if (counts.calls + counts.attempts + counts.holds + counts.dropped_writes >
        0) {
      snapshot[method] = std::move(counts);
    }
  });
  return snapshot;
}

}  // namespace grpc_retry::internal
