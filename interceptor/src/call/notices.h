// Lines on standard error that tell a developer, once, that a call is not
// getting the retries or the hedges that they may expect.
#ifndef GRPC_RETRY_SRC_CALL_NOTICES_H_
#define GRPC_RETRY_SRC_CALL_NOTICES_H_

#include "absl/strings/string_view.h"
#include "interceptor/src/call/retry_state.h"

namespace grpc_retry::internal {

// A call has stopped as kNotIdempotent. Each method gets one line in a process.
void NoteUndeclaredFailure(absl::string_view method);

// For a call whose rule hedges: says why if the call cannot be hedged.
void NoteIfUnhedged(const RetryState& call);

// Once for each channel.
void NoteIgnoredRedirect(const CallConfig& config, const absl::Status& why);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_NOTICES_H_
