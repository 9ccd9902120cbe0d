// The part of Call that watches for its end, and brings it about.
#include <utility>

#include "absl/algorithm/container.h"
#include "interceptor/src/call/call.h"

namespace grpc_retry::internal {
namespace {

bool IsGivingUp(StopReason reason, int attempts) {
  switch (reason) {
    case StopReason::kServerRefused:
    case StopReason::kServerDelayTooLong:
    case StopReason::kOutOfBudget:
    case StopReason::kCircuitOpen:
    case StopReason::kTooManyHeld:
    case StopReason::kThrottled:
    case StopReason::kRetriedByGrpc:
      return true;
    case StopReason::kOutOfTries:
    case StopReason::kOutOfTime:
    case StopReason::kDeadline:
      return attempts > 1;
    default:
      return false;
  }
}

}  // namespace

void Call::Interrupt(grpc::StatusCode code) {
  responses().DropMessages();
  if (code == grpc::DEADLINE_EXCEEDED) {
    Conclude(ReplyOf({code, "Deadline Exceeded"}), StopReason::kDeadline);
  } else {
    Conclude(ReplyOf({grpc::CANCELLED, "CANCELLED"}), StopReason::kCancelled);
  }
}

void Call::Conclude(Reply reply, StopReason reason) {
  reply_ = std::make_unique<Reply>(std::move(reply));
  Close(reason);
  // As on a bare channel, a stream is OK only once it has been read to the end.
  if (reply_->status.ok() && StreamsReplies(kind_)) state_ = State::kDelivering;
}

void Call::Close(StopReason reason) {
  DropPending();
  state_ = State::kClosing;
  stop_reason_ = reason;
  gave_up_ = IsGivingUp(reason, retry_->attempts());
  for (InFlight& flight : in_flight_) Stop(flight, InFlight::Fate::kDismissed);
  if (writes_ == nullptr) return;
  const ReplayBuffer::Batches waiting = writes_->TakeWaiting();
  resumption_.reset();
  writes_.reset();
  for (const Batch& batch : waiting) AnswerLateWrite(batch);
}

// As on a bare channel, a half-close alone fails only if the call has failed.
void Call::AnswerLateWrite(const Batch& batch) {
  !batch.sends_message&& stop_reason_ == StopReason::kSucceeded
      ? caller_.ConfirmWrite(batch)
      : caller_.FailWrite(batch);
}

// The last step of every event that can change what the call is waiting for.
void Call::Settle() {
  if (state_ == State::kDelivering && responses().empty()) {
    state_ = State::kClosing;
  } else if (cancelled_ &&
             (state_ == State::kUnstarted || state_ == State::kDelivering)) {
    Interrupt(grpc::CANCELLED);
  }
  if (state_ < State::kClosing) {
    ReportPhase();
    WatchForInterruptions();
  } else if (state_ == State::kClosing && in_flight_.empty()) {
    Finish();
  }
}

void Call::ReportPhase() {
  using Phase = Census::Phase;
  Phase phase = Phase::kInFlight;
  // A call that waits for its hook or its reader is at work.
  if (pending_ != nullptr && in_flight_.empty() && state_ != State::kInHook &&
      state_ != State::kReaderPaused) {
    const bool held = state_ == State::kHeld || state_ == State::kConnecting;
    phase = held ? Phase::kHeld : Phase::kInBackoff;
  }
  if (retry_->census().MoveTo(phase) && phase == Phase::kHeld &&
      reporter_ != nullptr) {
    reporter_->OnHeld(retry_->attempts() + 1);
  }
}

// An attempt that is being read notices the deadline and the parent's end by
// itself. While there is none, the call has to watch for both.
void Call::WatchForInterruptions() {
  if (!IsUnattended() || !OpenTransport()) return;
  // No delay outlasts the deadline.
  if (state_ != State::kBackoff) WatchDeadline();
  if (parent_watch_ != nullptr) return;
  parent_watch_ = transport_.WhenParentEnds([this](grpc::StatusCode code) {
    if (state_ < State::kClosing) Interrupt(code);
    Settle();
  });
}

void Call::WatchDeadline() {
  if (deadline_timer_ != nullptr || retry_->deadline() == Instant::Never()) {
    return;
  }
  deadline_timer_ =
      scheduler_.RunAt(retry_->deadline(), [this] { OnDeadline(); });
}

bool Call::IsUnattended() const {
  return absl::c_none_of(in_flight_, [](const InFlight& flight) {
    return flight.reading == InFlight::Reading::kAsked ||
           flight.fate != InFlight::Fate::kWanted;
  });
}

void Call::OnDeadline() {
  deadline_timer_.reset();
  if (state_ >= State::kClosing) return;
  if (wanted_own_attempt() != nullptr) {
    // The attempt may have succeeded, and be waiting for its caller to poll.
    own_->Expire();
  } else if (IsUnattended()) {
    Interrupt(grpc::DEADLINE_EXCEEDED);
    Settle();
  }
}

// The user may destroy everything once the status is delivered, and may expect
// that to release it. So the status goes out last.
void Call::Finish() {
  state_ = State::kDone;
  if (reporter_ != nullptr) {
    reporter_->OnCallEnd(reply_ != nullptr ? reply_->status : *own_status_,
                         stop_reason_, scheduler_.Now());
  }
  deadline_timer_.reset();
  parent_watch_.reset();
  resumption_.reset();
  request_ = {};
  reporter_.reset();
  retry_.reset();
  transport_.Close();
  scheduler_.Detach();
  reply_ != nullptr ? responses().Finish(std::move(reply_)) : own_->Finish();
}

}  // namespace grpc_retry::internal
