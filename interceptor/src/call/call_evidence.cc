// The part of Call that tells the gate what each attempt shows of its target.
#include <utility>

#include "interceptor/src/call/call.h"
#include "interceptor/src/call/status_source.h"

namespace grpc_retry::internal {
namespace {

// A deadline that is shorter than this says more of the caller than of the
// server.
constexpr absl::Duration kShortestStall = absl::Milliseconds(20);

}  // namespace

void Call::RecordAnswer(InFlight& flight) {
  if (!gate().exists() || std::exchange(flight.has_answered, true)) return;
  gate().Record({Evidence::Kind::kAnswered,
                 flight.permit,
                 flight.info.start,
                 scheduler_.Now(),
                 {}});
}

void Call::RecordSlowness(const InFlight& flight) {
  if (!gate().exists()) return;
  gate().Record({Evidence::Kind::kSlow, flight.permit, flight.info.start,
                 scheduler_.Now(),
                 absl::DeadlineExceededError("a hedge was due")});
}

Gate::Outlook Call::RecordFailure(InFlight& ended,
                                  const AttemptResult& result) {
  using Kind = Evidence::Kind;
  if (!gate().exists() || cancelled_) return Gate::Outlook::kOrdinary;
  const grpc::StatusCode code = result.status.error_code();
  const Instant now = scheduler_.Now();
  Evidence evidence{Kind::kFailed, ended.permit, ended.info.start, now,
                    ToAbsl(result.status)};
  if (ended.fate == InFlight::Fate::kTimedOut) {
    evidence.kind = Kind::kStalled;
  } else if (result.parent_ended || (code == grpc::DEADLINE_EXCEEDED &&
                                     now >= retry_->end_of_waiting())) {
    // A stream may be meant to last until its deadline.
    if (code != grpc::DEADLINE_EXCEEDED || kind_ != CallKind::kUnary ||
        now - ended.info.start < kShortestStall) {
      return Gate::Outlook::kOrdinary;
    }
    evidence.kind = Kind::kStalled;
  } else if (code == grpc::RESOURCE_EXHAUSTED) {
    evidence.kind = Kind::kShed;
  } else if (code != grpc::UNAVAILABLE && !IsTransportFailure(result.status)) {
    RecordAnswer(ended);
    return Gate::Outlook::kOrdinary;
  }
  if (!evidence.is_answer() && ended.permit.path == Path::kPrimary &&
      OpenTransport() && transport_.Connect() != Connectivity::kConnected) {
    evidence.kind = Kind::kDisconnected;
  }
  // The break of a stream that was answered says little of the next one.
  if (!ended.has_answered || evidence.kind == Kind::kDisconnected) {
    gate().Record(evidence);
  }

  if (evidence.kind == Kind::kDisconnected) {
    return gate().MindsConnection(request_) &&
                   time_connecting_ >= rule().wait_for_connection
               ? gate().OutlookForConnection()
               : Gate::Outlook::kOrdinary;
  }
  const Gate::Outlook outlook = gate().OutlookForMethod();
  return outlook == Gate::Outlook::kHolding && request_.wait_for_ready == false
             ? Gate::Outlook::kFailing
             : outlook;
}

}  // namespace grpc_retry::internal
