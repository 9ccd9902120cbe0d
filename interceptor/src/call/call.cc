// The events of a Call, and how it starts attempts and hears from them.
#include "interceptor/src/call/call.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace grpc_retry::internal {
namespace {

bool DescribesAnAttempt(const Headers& headers) {
  return headers.kind != Headers::Kind::kFailed || headers.call != nullptr;
}

}  // namespace

[[gnu::hot]] Call::Call(RetryState&& retry, Scheduler& scheduler,
                        Transport& transport, Caller& caller)
    : CallCore(std::move(retry), scheduler, transport, caller),
      caller_(caller) {}

// ---- From the caller ----

void Call::Start(Request first) {
  Run([&] {
    has_batches_ = true;
    if (state_ != State::kUnstarted || cancelled) return;
    state_ = State::kOpen;
    request = std::move(first);
    if (OpenTransport()) return Plan(AttemptKind::kInTurn).StartNow();
    OnBlocked(Obstacle::kNoThread,
              absl::UnavailableError(
                  "grpc-retry could not start a thread for the call"));
  });
}

void Call::Receive(const Batch& batch) {
  Run([&] {
    has_batches_ = true;
    queue().Submit(batch);
    for (RunningAttempt& each : attempts_) {
      if (each.has_headers && queue().wants_headers()) ShareHeaders(each);
    }
    OnCallerActed();
  });
}

void Call::Send(const Batch& batch, Write write) {
  Run([&] {
    if (state_ > State::kOpen) return AnswerLateWrite(batch);
    has_batches_ = true;
    Keep(std::move(write));
    for (int dropped = stream.writes()->DropOverflow(); dropped > 0;
         --dropped) {
      reporter.OnWriteDropped();
    }
    stream.writes()->Await(batch);
    for (RunningAttempt& each : attempts_) attempts_.WatchWrites(each);
    OnCallerActed();
  });
}

void Call::Cancel() {
  Run([&] {
    cancelled = true;
    if (RunningAttempt* const own = attempts_.wanted_own()) {
      // The cancel reaches the caller's own attempt directly, and that
      // attempt's end is the call's, as on a bare channel.
      own->timeout.reset();
      DropPending();
      attempts_.DismissAllBut(own);
    } else if (state_ == State::kOpen || state_ == State::kDelivering) {
      Interrupt(Obstacle::kCancel);
    }
  });
}

// ---- From the caller's own attempt ----

void Call::StartOwn(Request&& first, OwnAttempt& own, Instant own_deadline) {
  assert(state_ == State::kUnstarted);
  Run([&] {
    state_ = State::kOpen;
    request = std::move(first);
    own_ = &own;
    Launch(own, nullptr, AttemptKind::kInTurn,
           retry->first_permit().value_or(Permit()), retry->sent());
    if (retry->deadline() < own_deadline) WatchDeadline();
  });
}

[[gnu::hot]] void Call::OnPlainSuccess(OwnAttempt& own) {
  assert(state_ == State::kUnstarted);
  state_ = State::kDone;
  retry->OnFirstAttemptSucceeded([this] { return Now(); });
  retry.reset();
  scheduler.Detach();
  own.Finish();
}

// This event and the next two come for each message of a healthy stream. They
// cannot end the call or make it wait, so they skip Advance.
void Call::OnOwnWrite(Write write) {
  Keep(std::move(write));
  stream.writes()->MarkAllSent();
}

bool Call::AcceptOwnHeaders() {
  RunningAttempt* const own = attempts_.wanted_own();
  if (own == nullptr) return false;
  if (kind() != CallKind::kUnary) attempts_.RecordAnswer(*own);
  ChooseWinner(*own);
  return true;
}

bool Call::AcceptOwnMessage(const grpc::ByteBuffer& message) {
  return Accept(attempts_.Find(*own_), message);
}

bool Call::AcceptOwnReply() {
  if (!has_failed()) return AcceptOwnMessage({});
  attempts_.Find(*own_).fate = RunningAttempt::Fate::kRepliedFirst;
  return true;
}

Call::Answerer Call::OnOwnEnd(const AttemptResult& result) {
  using Fate = RunningAttempt::Fate;
  Answerer answerer = Answerer::kCall;
  Run([&] {
    RunningAttempt ended = attempts_.Remove(*own_);
    if (ended.fate == Fate::kRepliedFirst && result.status.ok()) {
      ended.fate = Fate::kWanted;
      reply_.reset();
    }
    if (const std::optional<StopReason> reason = AfterAttempt(ended, result)) {
      answerer = Answerer::kOwnAttempt;
      own_status_ = &result.status;
      Close(*reason);
    } else {
      own_ = nullptr;
    }
  });
  return answerer;
}

// ---- From attempts ----

void Call::OnStarted(Attempt& attempt) {
  Run([&] { StartTimers(attempts_.Find(attempt)); });
}

void Call::OnHeaders(Attempt& attempt) {
  Run([&] {
    RunningAttempt& running = attempts_.Find(attempt);
    running.has_headers = true;
    attempts_.OnSignOfLife(running);
    // A resumed stream may have nothing more to say for a long time.
    if (retry->counters().has_progressed) attempts_.RecordAnswer(running);
    if (queue().wants_headers()) ShareHeaders(running);
  });
}

void Call::OnMessage(Attempt& attempt, grpc::ByteBuffer& message) {
  Run([&] {
    RunningAttempt& running = attempts_.Find(attempt);
    if (checks == nullptr) {
      PassOn(running, message);
    } else if (running.is_wanted()) {
      // It is checked once its status has come, and wins nothing until then.
      attempts_.OnMessage(running);
      running.exchange->reply.Swap(&message);
    }
    running.reading = RunningAttempt::Reading::kPaused;
    attempts_.ReadIfThereIsRoom(running);
  });
}

void Call::OnWritable(Attempt& attempt, bool ok) {
  RunningAttempt& running = attempts_.Find(attempt);
  if (!running.is_wanted()) return;
  running.sending_since.reset();
  stream.writes()->OnWritable(attempt, ok);
  attempts_.WatchWrites(running);
}

void Call::OnEnd(Attempt& attempt, const AttemptResult& result) {
  Run([&] {
    if (&attempt == own_) own_ = nullptr;
    RunningAttempt ended = attempts_.Remove(attempt);
    const std::optional<StopReason> reason = AfterAttempt(ended, result);
    const bool was_checked = ended.has_reply_to_check(result.status);
    if (reason) {
      if (was_checked) queue().Push(ended.exchange->reply);
      Conclude(attempt.CopyReply(), *reason);
    } else if (was_checked) {
      checks->rejected = {ended.exchange->reply, attempt.CopyReply()};
    } else if (reply_ != nullptr && !DescribesAnAttempt(reply_->headers)) {
      // An interrupted call describes the attempt that it cut short.
      reply_->headers = attempt.CopyHeaders();
    }
  });
}

// ---- Starting attempts ----

PendingAttempt& Call::Plan(AttemptKind attempt_kind) {
  assert(state_ == State::kOpen && pending_ == nullptr);
  next_hedge_.reset();
  PendingAttempt::Listener& listener = *this;
  CallCore& core = *this;
  pending_ = std::make_shared<PendingAttempt>(core, listener, attempt_kind);
  return *pending_;
}

void Call::DropPending() {
  next_hedge_.reset();
  pending_.reset();
}

void Call::OnReady(AttemptKind attempt_kind, Permit permit) {
  if (stream.reopens() && retry->attempts() > 0 && !stream.Reopen()) {
    return OnBlocked(
        Obstacle::kCannotResume,
        absl::InternalError("the stream's opening does not serialize"));
  }
  DropPending();
  request.writes_after_start =
      permit.connecting || retry->repeatability() != Repeatability::kRepeatable;
  const Instant now = Now();
  Instant deadline = retry->deadline();
  if (retry->sends_attempt_timeout() && !permit.connecting) {
    deadline = std::min(deadline, now + rule().attempt_timeout);
  }
  const int number = retry->attempts() + 1;
  std::unique_ptr<Attempt> attempt;
  const auto start = [&] {
    attempt = transport.Start(request, number, permit.route, deadline, *this);
  };
  // This may be any thread. Later interceptors and gRPC's plugin look for their
  // parent span on it.
  if (CallTrace* const trace = retry->config().trace.get()) {
    trace->StartAttempt(number, request.metadata).RunAsCurrent(start);
  } else {
    start();
  }
  Attempt& started = *attempt;
  Launch(started, std::move(attempt), attempt_kind, permit, now);
}

// Every attempt begins here, the caller's own included.
void Call::Launch(Attempt& attempt, std::unique_ptr<Attempt> owner,
                  AttemptKind attempt_kind, Permit permit, Instant start) {
  const bool reopens = stream.reopens() && retry->attempts() > 0;
  const AttemptInfo info{
      retry->CountAttempt(), attempt_kind, start,
      permit.route,          reopens,      attempt.is_injected()};
  itinerary.previous = permit.route;
  itinerary.previous_start = info.start;
  if (gate().has_targets() && !itinerary.HasTried(permit.route)) {
    itinerary.tried.push_back(permit.route);
  }
  reporter.OnAttemptStart(info);
  attempts_.Add(attempt, std::move(owner), info, permit);
  if (!permit.connecting) {
    if (!commit && !cancelled) ScheduleHedge(info.start);
  } else if (retry->is_timed()) {
    // It may not start as soon as the channel connects, as when its credentials
    // stall. Its timers must run meanwhile.
    RunningAttempt& running = attempts_.Find(attempt);
    running.connection = transport.WhenConnected(
        permit.route, AsEvent([this, started = &attempt] {
          StartTimers(attempts_.Find(*started));
        }));
    if (running.connection == nullptr) StartTimers(running);
  }
}

// An attempt is not to blame for the time that its channel takes to connect.
void Call::StartTimers(RunningAttempt& running) {
  if (!running.permit.connecting) return;
  attempts_.OnConnected(running);
  if (running.is_wanted() && !commit && pending_ == nullptr) {
    ScheduleHedge(Now());
  }
}

void Call::ScheduleHedge(Instant after) {
  const absl::Duration delay = retry->HedgeDelay();
  if (delay == absl::InfiniteDuration() || !scheduler.Attach()) return;
  next_hedge_ = RunAt(after + delay, [this] { OnHedgeDue(); });
}

void Call::OnHedgeDue() {
  const RetryState::HedgeFare fare = retry->PayForHedge(scheduler);
  if (fare == RetryState::HedgeFare::kPaid) {
    transport.Open();
    Plan(AttemptKind::kHedge).StartNow();
  } else if (fare == RetryState::HedgeFare::kRationed) {
    // A brief pause makes many calls late at once, and they use up the ration.
    // One that has really stalled is still here when it is twice as old, and by
    // then the others have earned some back.
    const Instant now = Now();
    next_hedge_ =
        RunAt(now + std::max(now - retry->start(), absl::Milliseconds(1)),
              [this] { OnHedgeDue(); });
  }
}

// ---- Hearing from them ----

void Call::PassOn(RunningAttempt& running, grpc::ByteBuffer& message) {
  const bool deliver = Accept(running, message);
  // The reply of a plain unary call follows at once, with these headers.
  if (kind() != CallKind::kUnary || request.headers_first) {
    ShareHeaders(running);
  }
  if (deliver) queue().Push(message);
}

// Returns whether the caller is to get `message`.
bool Call::Accept(RunningAttempt& running, const grpc::ByteBuffer& message) {
  if (!running.is_wanted()) return false;
  attempts_.OnMessage(running);
  if (StreamsReplies(kind())) attempts_.RecordAnswer(running);
  ChooseWinner(running);
  return stream.OnMessage(message, running.info.number);
}

// A resumed stream keeps the first headers that were shared. Under a check of
// replies, the caller gets its headers only with the reply that has passed.
void Call::ShareHeaders(RunningAttempt& running) {
  if (!running.is_wanted() || checks != nullptr) return;
  if (kind() != CallKind::kUnary) attempts_.RecordAnswer(running);
  ChooseWinner(running);
  if (!queue().has_headers())
    queue().SetHeaders(running.attempt->CopyHeaders());
}

// The caller is about to see something of this attempt, so the call commits to
// it.
void Call::ChooseWinner(RunningAttempt& winner) {
  if (commit) return;
  commit = Commit::kAnswered;
  stream.OnCommit();
  DropPending();
  retry->OnAnswer(Now());
  attempts_.DismissAllBut(&winner);
}

// A stream whose writes no longer fit in the replay buffer commits, and carries
// on.
void Call::Keep(Write write) {
  if (stream.writes()->Append(std::move(write))) return;
  commit = Commit::kBufferFull;
  stream.OnCommit();
}

void Call::OnCallerActed() {
  for (RunningAttempt& each : attempts_) attempts_.ReadIfThereIsRoom(each);
  if (pending_ != nullptr) pending_->OnCallerActed();
}

ResponseQueue& Call::queue() {
  if (responses == nullptr)
    responses = std::make_unique<ResponseQueue>(caller_);
  return *responses;
}

}  // namespace grpc_retry::internal
