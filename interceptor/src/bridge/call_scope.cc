#include "grpc_retry/call_scope.h"

#include <optional>
#include <utility>

#include "interceptor/src/bridge/grpc_internals.h"
#include "interceptor/src/call/scope_state.h"
#include "interceptor/src/options/settings.h"

namespace grpc_retry {

CallScope::CallScope(const grpc::ClientContext& context)
    : state_(std::make_shared<internal::ScopeState>(std::nullopt)) {
  internal::PutScope(context, state_);
}

CallScope::CallScope(const grpc::ClientContext& context, Rule rule)
    : state_(std::make_shared<internal::ScopeState>(
          internal::Normalize(std::move(rule)))) {
  internal::PutScope(context, state_);
}

CallScope::~CallScope() {
  if (state_->Claim()) state_->rule().reset();
}

void CallScope::SetTarget(std::string target) {
  state_->target() = std::move(target);
}

CallRecord CallScope::record() const { return state_->record(); }

}  // namespace grpc_retry
