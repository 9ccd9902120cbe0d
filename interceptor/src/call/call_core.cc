#include "interceptor/src/call/call_core.h"

#include <algorithm>

namespace grpc_retry::internal {

CallCore::CallCore(RetryState&& state, Scheduler& scheduler,
                   Transport& transport, Caller& caller)
    : scheduler(scheduler),
      transport(transport),
      kind(state.kind()),
      retry(std::move(state)),
      stream(*retry, request, commit, caller),
      reporter(retry->config(), retry->start()) {
  if (retry->checks_replies()) {
    checks = std::make_unique<ReplyChecks>(rule().check_reply);
  }
}

bool CallCore::OpenTransport() {
  if (!scheduler.Attach()) return false;
  transport.Open();
  return true;
}

Candidate CallCore::AsCandidate() const {
  Candidate call;
  call.start = retry->start();
  call.attempts = retry->attempts();
  call.previous_route = previous_route;
  call.previous_start = previous_start;
  call.bytes = request.message.size();
  call.minds_connection = gate().MindsConnection(request);
  if (request.wait_for_ready == false) return call;
  const Instant end = retry->end_of_waiting();
  if (time_connecting < rule().wait_for_connection) {
    call.patient_until =
        std::min(end, Now() + (rule().wait_for_connection - time_connecting));
  }
  if (retry->retry_switch().is_on()) {
    call.latest = std::min(end, retry->counters().latest_attempt());
  }
  return call;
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
