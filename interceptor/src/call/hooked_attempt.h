#ifndef GRPC_RETRY_SRC_CALL_HOOKED_ATTEMPT_H_
#define GRPC_RETRY_SRC_CALL_HOOKED_ATTEMPT_H_

#include <functional>
#include <memory>

#include "grpc_retry/rule.h"
#include "interceptor/src/call/messages.h"
#include "interceptor/src/call/scheduler.h"

namespace grpc_retry::internal {

// The NextAttempt that a Rule::before_retry hook is given. It may outlive the
// call, on any thread, so it edits a copy of the request's metadata and
// credentials. When it is destroyed, it posts `on_release` with that copy.
std::unique_ptr<NextAttempt> NewHookedAttempt(
    int number, grpc::Status last_status, const Request& request,
    Scheduler::Poster post, std::function<void(const Request&)> on_release);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_HOOKED_ATTEMPT_H_
