#ifndef GRPC_RETRY_SRC_CALL_SCOPE_STATE_H_
#define GRPC_RETRY_SRC_CALL_SCOPE_STATE_H_

#include <optional>
#include <string>
#include <utility>

#include "grpc_retry/call_scope.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

// What a CallScope shares with its call. Thread-safe.
class ScopeState {
 public:
  explicit ScopeState(std::optional<Rule> rule,
                      std::optional<std::string> target = std::nullopt)
      : rule_(std::move(rule)), target_(std::move(target)) {}

  // Returns whether this is the first to ask. A call asks as it begins, and the
  // CallScope as it is destroyed.
  bool Claim();
  // For whoever has claimed it.
  std::optional<Rule>& rule() { return rule_; }
  // It is set before the call begins.
  std::optional<std::string>& target() { return target_; }

  void Add(const AttemptRecord& attempt);
  void End(const CallSummary& summary);
  CallRecord record() const;

 private:
  std::optional<Rule> rule_;
  std::optional<std::string> target_;
  mutable Mutex mu_;
  bool claimed_ ABSL_GUARDED_BY(mu_) = false;
  CallRecord record_ ABSL_GUARDED_BY(mu_);
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_SCOPE_STATE_H_
