// Records as text.
#include <ostream>

#include "grpc_retry/call_scope.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry {
namespace {

using internal::Describe;

std::string DescribeStatus(const grpc::Status& status) {
  return Describe(static_cast<absl::StatusCode>(status.error_code()),
                  status.error_message());
}

std::string DescribePeer(const std::string& peer) {
  return peer.empty() ? "" : " [peer " + internal::Escape(peer) + "]";
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const AttemptRecord& attempt) {
  out << "attempt " << attempt.number << (attempt.hedge ? " (hedge)" : "")
      << (attempt.reopens ? " (reopening)" : "")
      << (attempt.injected ? " (injected fault)" : "") << " at "
      << Describe(attempt.start) << " took " << Describe(attempt.duration)
      << ": " << DescribeStatus(attempt.status);
  if (attempt.rejected) out << ", but its reply was rejected";
  if (!attempt.redirect.empty())
    out << ", redirected to " << internal::Quote(attempt.redirect);
  if (attempt.delay) out << ", retrying in " << Describe(*attempt.delay);
  if (!attempt.is_own_target) {
    out << " [target " << internal::Escape(attempt.target) << "]";
  }
  return out << DescribePeer(attempt.peer);
}

std::ostream& operator<<(std::ostream& out, const CallSummary& call) {
  out << DescribeStatus(call.status) << " after " << call.attempts
      << (call.attempts == 1 ? " attempt in " : " attempts in ")
      << Describe(call.duration) << " (" << call.stop_reason << ")";
  if (call.dropped_writes > 0)
    out << ", with " << call.dropped_writes << " writes dropped";
  out << DescribePeer(call.peer);
  if (!call.idempotency_key.empty())
    out << " [idempotency key " << internal::Quote(call.idempotency_key) << "]";
  if (call.stop_reason == StopReason::kSucceeded) return out;
  if (!call.rule.empty())
    out << " [rule: " << internal::Escape(call.rule) << "]";
  return out << ". " << StopReasonHint(call.stop_reason);
}

std::ostream& operator<<(std::ostream& out, const HealthChange& change) {
  out << (change.method.empty() ? "the channel"
                                : internal::Escape(change.method))
      << " is " << change.health;
  if (!change.last_error.ok())
    out << ", after " << DescribeStatus(change.last_error);
  return out;
}

std::ostream& operator<<(std::ostream& out, const CallRecord& record) {
  for (const AttemptRecord& attempt : record.attempts) out << attempt << "\n";
  if (!record.summary) return out << "not ended\n";
  return out << *record.summary << "\n";
}

}  // namespace grpc_retry
