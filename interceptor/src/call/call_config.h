#ifndef GRPC_RETRY_SRC_CALL_CALL_CONFIG_H_
#define GRPC_RETRY_SRC_CALL_CALL_CONFIG_H_

#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "interceptor/src/call/call_trace.h"
#include "interceptor/src/call/scope_state.h"
#include "interceptor/src/options/channel_rules.h"

namespace grpc_retry::internal {

// What governs one call. It is fixed when the call is created.
struct CallConfig {
  // Null for a call that has no rule, and that only a scope is watching. Such a
  // call touches no budget, and no observer hears of it.
  std::shared_ptr<const ChannelRules> channel;
  std::shared_ptr<ScopeState> scope;  // If the caller made one.
  const Rule* rule;  // Kept alive by one of those two, or never destroyed.
  // A copy, as a generic stub's may dangle. Most fit without an allocation.
  absl::InlinedVector<char, 80> method_name;
  // If the options have a tracer. It must not outlive `channel`.
  std::unique_ptr<CallTrace> trace = nullptr;
  // But for the tracer, the call would have been left alone. So it must have no
  // effect on any other call.
  bool is_only_traced = false;

  // These two are the Reporter's.
  mutable uint64_t id = 0;
  mutable int attempts_announced = 0;

  // Whether anyone gets its records. Counters need none.
  bool is_watched() const {
    return scope != nullptr || !channel->settings->audience.observers.empty() ||
           is_traced();
  }
  bool is_traced() const { return trace != nullptr && trace->is_recording(); }
  // Null, except under the test kit.
  const FaultInjector* faults() const {
    return channel != nullptr ? channel->settings->faults.get() : nullptr;
  }
  // What CallScope::SetTarget was given, or null.
  const std::string* pinned_target() const {
    return scope != nullptr && scope->target() ? &*scope->target() : nullptr;
  }
  absl::string_view method() const {
    return {method_name.data(), method_name.size()};
  }
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_CALL_CONFIG_H_
