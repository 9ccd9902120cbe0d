#ifndef GRPC_RETRY_SRC_CALL_HOOKED_ATTEMPT_H_
#define GRPC_RETRY_SRC_CALL_HOOKED_ATTEMPT_H_

#include <functional>
#include <memory>
#include <optional>

#include "grpc_retry/rule.h"
#include "interceptor/src/call/messages.h"
#include "interceptor/src/call/scheduler.h"

namespace grpc_retry::internal {

// What a Rule::before_retry hook is shown, and may change.
struct HookState {
  int number;
  grpc::Status last_status;
  Metadata last_trailers;
  Metadata metadata;
  std::shared_ptr<grpc::CallCredentials> credentials;
  std::optional<grpc::Status> given_up = std::nullopt;
};

// The NextAttempt that the hook is given. It may outlive the call, on any
// thread, so it edits its own `state`. When it is destroyed, it posts
// `on_release` with that.
std::unique_ptr<NextAttempt> NewHookedAttempt(
    HookState state, Scheduler::Poster post,
    std::function<void(const HookState&)> on_release);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_HOOKED_ATTEMPT_H_
