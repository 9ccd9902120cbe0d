#include "grpc_retry/counters.h"

#include <algorithm>

#include "interceptor/src/base/mutex.h"
#include "interceptor/src/base/per_method.h"

namespace grpc_retry {
namespace internal {

// The lock keeps a snapshot's numbers consistent with each other.
struct Tally {
  Mutex mu;
  MethodCounts counts ABSL_GUARDED_BY(mu);
};

}  // namespace internal

using internal::Tally;

struct Counters::State {
  internal::PerMethod<Tally> methods;
};

Counters::Counters() : state_(std::make_unique<State>()) {}
Counters::~Counters() = default;

std::map<std::string, MethodCounts> Counters::Snapshot() const {
  std::map<std::string, MethodCounts> snapshot;
  state_->methods.ForEach([&](const std::string& method, Tally& tally) {
    internal::Lock lock(tally.mu);
    if (tally.counts.calls > 0) snapshot[method] = tally.counts;
  });
  return snapshot;
}

void Counters::OnCallEnd(absl::string_view method, const CallSummary& call) {
  Tally& tally = state_->methods[method];
  internal::Lock lock(tally.mu);
  MethodCounts& counts = tally.counts;
  ++counts.calls;
  counts.attempts += call.attempts;
  counts.retries += std::max(call.attempts - call.hedges - 1, 0);
  counts.hedges += call.hedges;
  counts.hedges_won += call.hedge_won ? 1 : 0;
  counts.time_in_backoff += call.time_in_backoff;
  ++counts.stop_reasons[call.stop_reason];
}

}  // namespace grpc_retry
