#include "grpc_retry/counters.h"

#include <algorithm>

#include "interceptor/src/options/tallies.h"

namespace grpc_retry {

Counters::Counters() : tallies_(std::make_unique<internal::Tallies>()) {}
Counters::~Counters() = default;

std::map<std::string, MethodCounts> Counters::Snapshot() const {
  return tallies_->Snapshot();
}

void Counters::OnCallEnd(absl::string_view method, const CallSummary& call) {
  tallies_->Update(method, [&](MethodCounts& counts) {
    counts.attempts += call.attempts;
    counts.retries += std::max(call.attempts - call.hedges - 1, 0);
    counts.hedges += call.hedges;
  });
  tallies_->AddCall(method, call);
}

}  // namespace grpc_retry
