#include "grpc_retry/counters.h"

#include "interceptor/src/options/tallies.h"

namespace grpc_retry {

Counters::Counters() : tallies_(std::make_unique<internal::Tallies>()) {}
Counters::~Counters() = default;

std::map<std::string, MethodCounts> Counters::Snapshot() const {
  return tallies_->Snapshot();
}

}  // namespace grpc_retry
