#include "interceptor/src/call/call_core.h"

namespace grpc_retry::internal {

CallCore::CallCore(RetryState&& state, Scheduler& scheduler,
                   Transport& transport, Caller& caller)
    : scheduler(scheduler),
      transport(transport),
      kind(state.kind()),
      retry(std::move(state)),
      stream(*retry, request, commit, caller),
      reporter(retry->config(), retry->start()) {}

bool CallCore::OpenTransport() {
  if (!scheduler.Attach()) return false;
  transport.Open();
  return true;
}

bool CallCore::HasRoom() const {
  if (!StreamsReplies(kind) || responses == nullptr || !responses->full()) {
    return true;
  }
  // A caller that is blocked in a write may not read until that completes.
  return stream.writes() != nullptr &&
         stream.writes()->awaits_acknowledgement() &&
         !responses->full_of_bytes();
}

}  // namespace grpc_retry::internal
