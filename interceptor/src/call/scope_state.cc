#include "interceptor/src/call/scope_state.h"

#include <vector>

namespace grpc_retry::internal {

bool ScopeState::Claim() {
  Lock lock(mu_);
  return !std::exchange(claimed_, true);
}

void ScopeState::Add(const AttemptRecord& attempt) {
  constexpr size_t kFirstAttemptsKept = 8;
  constexpr size_t kAttemptsKept = 32;
  Lock lock(mu_);
  std::vector<AttemptRecord>& attempts = record_.attempts;
  if (attempts.size() == kAttemptsKept) {
    attempts.erase(attempts.begin() + kFirstAttemptsKept);
  }
  attempts.push_back(attempt);
}

void ScopeState::End(const CallSummary& summary) {
  Lock lock(mu_);
  record_.summary = summary;
}

CallRecord ScopeState::record() const {
  Lock lock(mu_);
  return record_;
}

}  // namespace grpc_retry::internal
