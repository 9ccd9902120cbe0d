#include "interceptor/src/call/call_core.h"

#include <algorithm>
#include <vector>

namespace grpc_retry::internal {

[[gnu::hot]] CallCore::CallCore(RetryState&& state, Scheduler& scheduler,
                                Transport& transport, Caller& caller)
    : scheduler(scheduler),
      transport(transport),
      kind(state.kind()),
      retry(std::move(state)),
      stream(*retry, request, commit, caller),
      reporter(retry->config(), retry->start()) {
  // Such a stream is never sent again from its start.
  if (stream.reopens()) commit = Commit::kAnswered;
  if (retry->checks_replies()) {
    checks = std::make_unique<ReplyChecks>(rule().check_reply);
  }
  const std::optional<Permit>& first = retry->first_permit();
  if (first && first->is_pinned) itinerary.pin = first->route;
  if (const std::string* const target = retry->config().pinned_target()) {
    pinned_target = std::make_unique<std::string>(*target);
  }
}

bool CallCore::OpenTransport() {
  if (!scheduler.Attach()) return false;
  transport.Open();
  return true;
}

Watch CallCore::WhenAnyConnects(const Routes& routes, const Task& task) {
  struct Watches final : Registration {
    std::vector<Watch> each;
  };
  auto all = std::make_unique<Watches>();
  for (const RouteId route : routes) {
    if (all->each.emplace_back(transport.WhenConnected(route, task)) ==
        nullptr) {
      return nullptr;
    }
  }
  return all;
}

Candidate CallCore::AsCandidate() const {
  Candidate call;
  call.start = retry->start();
  call.attempts = retry->attempts();
  call.itinerary = itinerary;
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
