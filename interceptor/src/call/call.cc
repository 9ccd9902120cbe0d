#include "interceptor/src/call/call.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {
namespace {

std::unique_ptr<Outbox> OutboxFor(Shape shape, const Terms& terms) {
  if (shape != Shape::kClientStream && shape != Shape::kBidiStream) {
    return nullptr;
  }
  const Settings& settings = *terms.channel->settings;
  return std::make_unique<Outbox>(Outbox::Limits{
      settings.replay_bytes_per_call, settings.replay_bytes_per_channel,
      terms.channel->state->replay_bytes,
      shape == Shape::kBidiStream && terms.rule->resume.has_value()});
}

void WarnOfUnhedgedCall(const Terms& terms) {
  if (terms.channel->state->warned_of_unhedged_call.exchange(true)) return;
  LogLine(absl::StrCat(Escape(terms.method()),
                       " runs unhedged: only unary and server-streaming calls "
                       "can be hedged"));
}

}  // namespace

grpc::Status InterruptedStatus(grpc::StatusCode code) {
  return code == grpc::DEADLINE_EXCEEDED
             ? grpc::Status(code, "Deadline Exceeded")
             : grpc::Status(grpc::CANCELLED, "CANCELLED");
}

Call::Call(Judge judge, std::unique_ptr<Origin> origin, Shape shape)
    : loop_(EventLoop::Pick()),
      shape_(shape),
      judge_(std::move(judge)),
      outbox_(OutboxFor(shape, judge_.terms())),
      origin_(std::move(origin)),
      runway_(*this, loop_, judge_, opening_),
      deadline_timer_(loop_) {
  const Rule& rule = judge_.rule();
  if (rule.resume && streams_replies()) {
    resumption_ =
        std::make_unique<Resumption>(*rule.resume, opening_, outbox_.get());
  }
  if (rule.hedging && outbox_ != nullptr) {
    WarnOfUnhedgedCall(judge_.terms());
  } else if (rule.hedging && !rule.at_most_once) {
    hedger_ = std::make_unique<Hedger>(loop_, judge_, [this] {
      next_kind_ = AttemptKind::kHedge;
      runway_.Begin(absl::ZeroDuration(), grpc::Status::OK);
    });
  }
}

template <typename Step>
void Call::Post(Step step) {
  loop_.Post([self = shared_from_this(), step = std::move(step)]() mutable {
    if (self->state_ == State::kDone) return;
    self->self_ = self;
    step();
  });
}

void Call::Start(Opening opening) {
  Continue(std::move(opening), grpc::Status::OK, absl::ZeroDuration());
}

void Call::Continue(Opening opening, const grpc::Status& failure,
                    absl::Duration delay) {
  // The loop reads opening_ only from the task below on.
  opening_ = std::move(opening);
  Post([this, failure, delay] {
    if (state_ != State::kOpen) return;
    if (!failure.ok()) WatchParent();
    runway_.Begin(delay, failure);
  });
}

void Call::AwaitStart() {
  Post([this] {
    if (state_ == State::kOpen && judge_.attempts() == 0) OnHeld();
  });
}

void Call::Receive(const Batch& batch) {
  switch (inbox_.Submit(batch)) {
    case Inbox::Need::kNothing:
      return;
    case Inbox::Need::kHeaders:
      return Post([this] { OnHeadersWanted(); });
    case Inbox::Need::kRoomNotice:
      return Post([this] { OnRoom(); });
  }
}

void Call::Send(const Batch& batch, Outbox::Write write) {
  if (cancelled_ && write.message) return batch.caller->FailWrite(batch);
  outbox_->Submit(batch, std::move(write));
}

void Call::Cancel() {
  // Set first: a call that has dropped messages must not end as OK.
  if (cancelled_.exchange(true)) return;
  // A sole reply stays, since its OK status may be on its way to the caller.
  if (streams_replies()) inbox_.Discard();
  if (!inbox_.finished()) Post([this] { Interrupt(grpc::CANCELLED); });
}

void Call::OnHeld() {
  WatchParent();
  deadline_timer_.Set(judge_.deadline() - absl::Now(), [this] {
    if (attempts_.empty()) Interrupt(grpc::DEADLINE_EXCEEDED);
  });
}

void Call::OnCleared() {
  if (cancelled_) return Interrupt(grpc::CANCELLED);
  deadline_timer_.Cancel();
  const Attempt::Setup setup{
      *this,
      *origin_,
      loop_,
      opening_,
      judge_.Begin(std::exchange(next_kind_, AttemptKind::kInTurn)),
      judge_.deadline(),
      judge_.rule().attempt_timeout};
  if (shape_ == Shape::kUnary) {
    attempts_.push_back(StartUnaryAttempt(setup, HeaderTiming::kWithReply));
  } else if (shape_ == Shape::kUnaryHeadersFirst) {
    attempts_.push_back(StartUnaryAttempt(setup, HeaderTiming::kEarly));
  } else {
    attempts_.push_back(StartStreamAttempt(setup, outbox_.get()));
    if (inbox_.CheckRoom()) attempts_.back()->ResumeReading();
  }
  if (hedger_ != nullptr) hedger_->Arm();
}

void Call::OnHeaders(Attempt& attempt) {
  if (headers_wanted_) Commit(attempt);
}

void Call::OnHeadersWanted() {
  headers_wanted_ = true;
  for (const auto& attempt : attempts_) {
    if (attempt->has_headers()) return Commit(*attempt);
  }
}

bool Call::OnMessage(Attempt& attempt, grpc::ByteBuffer& message) {
  Commit(attempt);
  if (resumption_ != nullptr &&
      resumption_->OnMessage(message) != Verdict::kDeliver) {
    return true;
  }
  return inbox_.Push(message);
}

void Call::OnRoom() {
  if (state_ == State::kDelivering) return FinishIfIdle();
  if (!inbox_.CheckRoom()) return;
  for (const auto& attempt : attempts_) attempt->ResumeReading();
}

void Call::Commit(Attempt& winner) {
  if (std::exchange(committed_, true)) return;
  runway_.Cancel();
  next_kind_ = AttemptKind::kInTurn;
  if (hedger_ != nullptr) hedger_->OnAnswer();
  for (const auto& attempt : attempts_) {
    if (attempt.get() != &winner) attempt->Dismiss();
  }
  if (outbox_ != nullptr) outbox_->Commit();
  // The reply that follows at once has these headers too.
  if (shape_ != Shape::kUnary) inbox_.SetHeaders(winner.CopyHeaders());
}

void Call::OnEnd(Attempt& attempt) {
  auto* const place = absl::c_find_if(
      attempts_, [&](const auto& each) { return each.get() == &attempt; });
  std::unique_ptr<Attempt> ended = std::move(*place);
  attempts_.erase(place);
  if (ended->fate() != Attempt::Fate::kDismissed) {
    Follow(std::move(ended));
  } else {
    judge_.Dismiss(ended->ticket(), ended->status());
    // An interrupted call describes the attempt that it cut short.
    if (reply_ != nullptr && reply_->headers.call == nullptr) {
      reply_->headers = ended->CopyHeaders();
    }
    ended.reset();
  }
  FinishIfIdle();
}

// Makes the call ready to be sent again, or says why it cannot be.
std::optional<StopReason> Call::Rewind() {
  if (cancelled_) return StopReason::kCancelled;
  std::optional<StopReason> barrier;
  if (outbox_ != nullptr) {
    barrier = outbox_->Rewind();
  } else if (committed_) {
    barrier = StopReason::kCommitted;
  }
  if (!barrier || resumption_ == nullptr || !resumption_->Rewind()) {
    return barrier;
  }
  if (resumption_->TakeProgress()) judge_.NoteProgress();
  return std::nullopt;
}

void Call::Follow(std::unique_ptr<Attempt> attempt) {
  const grpc::Status status = attempt->status();
  const Decision decision = judge_.Assess(
      attempt->ticket(),
      {status, attempt->context(), attempt->fate() == Attempt::Fate::kTimedOut,
       status.ok() ? std::nullopt : Rewind()});
  if (hedger_ != nullptr) hedger_->Disarm();
  next_kind_ = AttemptKind::kInTurn;

  const std::optional<StopReason> reason = decision.stop_reason();
  if (!reason) {
    attempt.reset();
    WatchParent();
    return runway_.Begin(decision.delay(), status);
  }
  runway_.Cancel();
  // No further attempt may start, but a hedge in flight can still succeed.
  const bool others_may_answer =
      reason != StopReason::kSucceeded && reason != StopReason::kPermanent &&
      absl::c_any_of(attempts_, [](const auto& other) {
        return other->fate() != Attempt::Fate::kDismissed;
      });
  if (others_may_answer) return;
  Reply reply = attempt->CopyReply();
  attempt.reset();
  Conclude(std::move(reply), *reason);
}

// Even with no delay: attempts under a dead parent fail at once, without end.
void Call::WatchParent() {
  if (parent_watch_ != nullptr || !origin_->has_parent()) return;
  parent_watch_ = std::make_unique<ParentWatch>(*origin_, loop_,
                                                [this](grpc::StatusCode code) {
                                                  parent_watch_.reset();
                                                  Interrupt(code);
                                                });
}

void Call::Interrupt(grpc::StatusCode code) {
  if (state_ == State::kOpen || state_ == State::kDelivering) {
    inbox_.Discard();
    Reply reply;
    reply.status = InterruptedStatus(code);
    Conclude(std::move(reply), code == grpc::DEADLINE_EXCEEDED
                                   ? StopReason::kDeadline
                                   : StopReason::kCancelled);
  }
  FinishIfIdle();
}

void Call::Conclude(Reply reply, StopReason reason) {
  // As on a bare channel, a stream is OK only once it has been read to the end.
  state_ = reply.status.ok() && streams_replies() ? State::kDelivering
                                                  : State::kClosing;
  reply_ = std::make_unique<Reply>(std::move(reply));
  stop_reason_ = reason;
  runway_.Cancel();
  if (hedger_ != nullptr) hedger_->Disarm();
  for (const auto& attempt : attempts_) attempt->Dismiss();
  if (outbox_ != nullptr) outbox_->Finish(reply_->status);
}

void Call::FinishIfIdle() {
  if (state_ == State::kDelivering) {
    if (!inbox_.CheckDrained()) return OnHeld();
    state_ = State::kClosing;
  }
  if (state_ != State::kClosing) return;
  deadline_timer_.Cancel();
  if (parent_watch_ != nullptr) return parent_watch_->Cancel();
  if (!attempts_.empty()) return;

  // The frames above this one may still use the call.
  loop_.Post([self = std::move(self_)] {});
  state_ = State::kDone;
  origin_.reset();
  resumption_.reset();
  if (cancelled_ && reply_->status.error_code() != grpc::CANCELLED) {
    reply_->status = InterruptedStatus(grpc::CANCELLED);
    stop_reason_ = StopReason::kCancelled;
  }
  judge_.End(reply_->status, stop_reason_);
  inbox_.Finish(std::move(*std::exchange(reply_, nullptr)));
}

}  // namespace grpc_retry::internal
