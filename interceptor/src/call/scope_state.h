#ifndef GRPC_RETRY_SRC_CALL_SCOPE_STATE_H_
#define GRPC_RETRY_SRC_CALL_SCOPE_STATE_H_

#include <memory>
#include <optional>
#include <utility>

#include "grpc_retry/call_scope.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

// What a CallScope shares with its call. Thread-safe.
class ScopeState {
 public:
  // Takes the scope that was made for `context`, if any. ClientContext has no
  // slot for user data, so scopes wait in a table under its address. While none
  // is waiting this is one atomic read.
  static std::shared_ptr<ScopeState> Claim(const grpc::ClientContext* context);

  ScopeState(const grpc::ClientContext* context, std::optional<Rule> rule)
      : context_(context), rule_(std::move(rule)) {}

  // Only an address: the context may be gone.
  const grpc::ClientContext* context() const { return context_; }
  const std::optional<Rule>& rule() const { return rule_; }

  void Add(const AttemptRecord& attempt);
  void End(const CallSummary& summary);
  CallRecord record() const;

 private:
  const grpc::ClientContext* const context_;
  const std::optional<Rule> rule_;
  mutable Mutex mu_;
  CallRecord record_ ABSL_GUARDED_BY(mu_);
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_SCOPE_STATE_H_
