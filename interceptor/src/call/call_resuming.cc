// The part of Call that keeps a stream open: what counts as progress, and what
// counts as silence.
#include "interceptor/src/call/call.h"

namespace grpc_retry::internal {
namespace {

// An attempt that lasts this long has not been turned away.
constexpr absl::Duration kSteady = absl::Seconds(1);

}  // namespace

// One timer serves many messages: it is set again only when it fires.
void Call::WatchIdleness(InFlight& flight) {
  if (flight.timeout != nullptr || !scheduler_.Attach()) return;
  flight.timeout = scheduler_.RunAt(
      *flight.listening_since + rule().idle_timeout,
      [this, attempt = flight.attempt] {
        InFlight& flight = Find(*attempt);
        flight.timeout.reset();
        if (flight.reading != InFlight::Reading::kAsked) return;
        scheduler_.Now() < *flight.listening_since + rule().idle_timeout
            ? WatchIdleness(flight)
            : Stop(flight, InFlight::Fate::kTimedOut);
      });
}

// A stream may rightly say nothing for long, while other calls wait for the
// circuit to close or for the budget.
void Call::WatchSteadiness(InFlight& flight) {
  flight.steady = scheduler_.RunAt(
      flight.info.start + kSteady, [this, attempt = flight.attempt] {
        InFlight& flight = Find(*attempt);
        if (flight.fate != InFlight::Fate::kWanted ||
            transport_.Connect() != Connectivity::kConnected) {
          return;
        }
        if (flight.permit.kind == Permit::Kind::kProbe) RecordAnswer(flight);
        if (retry_->has_progressed()) retry_->OnSteady(scheduler_.Now());
      });
}

// The one definition of progress. Only a stream that can be resumed makes any.
// The call's waits start afresh here, and its other limits in the engine.
Progress Call::TakeProgress(InFlight& ended) {
  if (resumption_ == nullptr || !resumption_->is_possible()) {
    return Progress::kNone;
  }
  const Progress shown = resumption_->TakeProgress();
  // An attempt that timed out was up only until it fell silent.
  const Instant up_until =
      ended.fate == InFlight::Fate::kTimedOut
          ? ended.listening_since.value_or(ended.info.start)
          : scheduler_.Now();
  const bool stayed_up =
      up_until - ended.info.start >= kSteady &&
      ended.attempt->CopyHeaders().kind == Headers::Kind::kFromServer;
  ended.has_answered |= stayed_up;
  const Progress progress = stayed_up ? Progress::kFull : shown;
  if (progress != Progress::kNone) {
    time_connecting_ = absl::ZeroDuration();
    held_since_ = Instant::Never();
  }
  return progress;
}

bool Call::HasWholeAnswer(const AttemptResult& result) const {
  const bool cancelled =
      cancelled_ ||
      (result.parent_ended && result.status.error_code() == grpc::CANCELLED);
  return resumption_ != nullptr && resumption_->is_complete() && !cancelled;
}

bool Call::ResumesAfterOk() const {
  return rule().resume_after_ok && !rule().at_most_once &&
         resumption_ != nullptr && resumption_->is_possible() &&
         (writes_ == nullptr || !writes_->is_finished());
}

// The caller has read or written, either of which may have made room.
void Call::OnCallerActed() {
  for (InFlight& flight : in_flight_) ReadIfThereIsRoom(flight);
  // The retry goes through a timer, as the caller may be holding its own locks.
  if (state_ == State::kReaderPaused && !WaitForReader()) WaitUntilDue();
}

}  // namespace grpc_retry::internal
