// How a Call watches for its end, and brings it about.
#include <cassert>
#include <utility>

#include "interceptor/src/call/call.h"

namespace grpc_retry::internal {

// The last step of an event.
void Call::Advance() {
  if (state_ == State::kDelivering && queue().empty()) {
    state_ = State::kClosing;
  } else if (state_ == State::kUnstarted && !has_batches_) {
    return;  // The first batch may yet make the caller's own attempt.
  } else if (cancelled &&
             (state_ == State::kUnstarted || state_ == State::kDelivering)) {
    Interrupt(Obstacle::kCancel);
  }
  assert(state_ != State::kOpen || pending_ != nullptr || !attempts_.empty());
  assert(state_ == State::kOpen || pending_ == nullptr);
  if (pending_ != nullptr && attempts_.empty() && stream.writes() != nullptr) {
    stream.writes()->OnDown();
  }
  if (state_ < State::kClosing) {
    ReportPhase();
    WatchForInterruptions();
  } else if (state_ == State::kClosing && attempts_.empty()) {
    Finish();
  }
}

void Call::ReportPhase() {
  using Phase = Census::Phase;
  using Wait = PendingAttempt::Wait;
  Phase phase = Phase::kInFlight;
  if (pending_ != nullptr && attempts_.empty()) {
    switch (pending_->wait()) {
      case Wait::kDelay:
      case Wait::kBudget:
        phase = Phase::kInBackoff;
        break;
      case Wait::kConnection:
      case Wait::kGate:
        phase = Phase::kHeld;
        break;
      case Wait::kReader:
      case Wait::kHook:
        break;  // The user's own code is at work.
    }
  }
  if (retry->census().MoveTo(phase) && phase == Phase::kHeld) {
    reporter.OnHeld(retry->attempts() + 1);
  }
}

// An attempt that is being read notices the deadline and the parent's end by
// itself. While there is none, the call has to watch for both.
void Call::WatchForInterruptions() {
  if (attempts_.AnyWatchesTheTime() || !OpenTransport()) return;
  // No delay outlasts the deadline, so a call in backoff needs no timer for it.
  if (wait() != PendingAttempt::Wait::kDelay) WatchDeadline();
  if (parent_watch_ != nullptr) return;
  parent_watch_ =
      transport.WhenParentEnds(AsEvent([this](grpc::StatusCode code) {
        if (state_ >= State::kClosing) return;
        Interrupt(code == grpc::DEADLINE_EXCEEDED ? Obstacle::kDeadline
                                                  : Obstacle::kCancel);
      }));
}

void Call::WatchDeadline() {
  if (deadline_timer_ != nullptr || retry->deadline() == Instant::Never()) {
    return;
  }
  deadline_timer_ = RunAt(retry->deadline(), [this] {
    deadline_timer_.reset();
    if (state_ >= State::kClosing) return;
    if (attempts_.wanted_own() != nullptr) {
      // The attempt may have succeeded, and be waiting for its caller to poll.
      own_->Expire();
    } else if (!attempts_.AnyWatchesTheTime()) {
      Interrupt(Obstacle::kDeadline);
    }
  });
}

// The statuses are those of a bare channel.
void Call::Interrupt(Obstacle obstacle) {
  queue().DropMessages();
  Conclude(
      ReplyOf(obstacle == Obstacle::kDeadline
                  ? grpc::Status(grpc::DEADLINE_EXCEEDED, "Deadline Exceeded")
                  : grpc::Status(grpc::CANCELLED, "CANCELLED")),
      *Blocked(obstacle).stop);
}

void Call::Conclude(Reply reply, StopReason reason) {
  reply_ = std::make_unique<Reply>(std::move(reply));
  Close(reason);
  // As on a bare channel, a stream is OK only once it has been read to the end.
  if (reply_->status.ok() && StreamsReplies(kind())) {
    state_ = State::kDelivering;
  }
}

void Call::Close(StopReason reason) {
  DropPending();
  state_ = State::kClosing;
  stop_reason_ = reason;
  attempts_.DismissAllBut(nullptr);
  if (stream.writes() != nullptr) {
    for (size_t left = stream.writes()->CountStranded(); left > 0; --left)
      reporter.OnWriteDropped();
  }
  for (const Batch& batch : stream.Close()) AnswerLateWrite(batch);
}

// As on a bare channel, a half-close alone fails only if the call has failed.
void Call::AnswerLateWrite(const Batch& batch) {
  if (batch.sends_message || has_failed()) return caller_.FailWrite(batch);
  caller_.ConfirmWrite(batch);
}

// The user may destroy everything once the status is delivered, and may expect
// that to release it. So the status goes out last.
void Call::Finish() {
  state_ = State::kDone;
  reporter.OnCallEnd(reply_ != nullptr ? reply_->status : *own_status_,
                     stop_reason_, request.metadata, Now());
  deadline_timer_.reset();
  parent_watch_.reset();
  request = {};
  checks.reset();
  last_failure.reset();
  last_trailers.reset();
  retry.reset();
  transport.Close();
  scheduler.Detach();
  if (reply_ == nullptr) return own_->Finish();
  queue().Finish(std::move(reply_));
}

}  // namespace grpc_retry::internal
