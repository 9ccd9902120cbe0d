#include "interceptor/src/call/call.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {
namespace {

bool DescribesAnAttempt(const Headers& headers) {
  return headers.kind != Headers::Kind::kFailed || headers.call != nullptr;
}

void WarnOfUnhedgedCall(const CallConfig& config) {
  if (config.channel->state->warned_of_unhedged_call.exchange(true)) return;
  LogLine(absl::StrCat(Escape(config.method()),
                       " runs unhedged: only unary and server-streaming calls "
                       "can be hedged"));
}

}  // namespace

Call::Call(RetryState&& retry, CallKind kind, Scheduler& scheduler,
           Transport& transport, Caller& caller)
    : scheduler_(scheduler),
      transport_(transport),
      caller_(caller),
      kind_(kind),
      retry_(std::move(retry)),
      reporter_(Reporter::For(retry_->config(), retry_->start())) {
  if (kind == CallKind::kUnary) return;
  const ReplayBuffer::Resumes resumes = HowItResumes(rule(), kind);
  if (StreamsRequests(kind)) {
    writes_ = std::make_unique<ReplayBuffer>(retry_->config().channel.get(),
                                             resumes, commit_, caller);
    if (rule().hedging) WarnOfUnhedgedCall(retry_->config());
  }
  if (resumes != ReplayBuffer::Resumes::kNever) {
    resumption_ = std::make_unique<Resumption>(rule(), request_, writes_.get());
  }
}

bool Call::OpenTransport() {
  if (!scheduler_.Attach()) return false;
  transport_.Open();
  return true;
}

ResponseQueue& Call::responses() {
  if (responses_ == nullptr) {
    responses_ = std::make_unique<ResponseQueue>(caller_);
  }
  return *responses_;
}

// ---- Events ----

void Call::Start(Request request) {
  if (state_ != State::kUnstarted || cancelled_) return Settle();
  request_ = std::move(request);
  if (OpenTransport()) {
    Plan(AttemptKind::kInTurn, retry_->start());
    Proceed();
  } else {
    Conclude(ReplyOf({grpc::UNAVAILABLE,
                      "grpc-retry could not start a thread for the call"}),
             StopReason::kNoThread);
  }
  Settle();
}

void Call::Receive(const Batch& batch) {
  has_batches_ = true;
  responses().Submit(batch);
  for (InFlight& flight : in_flight_) {
    if (flight.has_headers && responses().wants_headers()) ShareHeaders(flight);
  }
  OnCallerActed();
  Settle();
}

void Call::Send(const Batch& batch, Write write) {
  if (!is_open()) return AnswerLateWrite(batch);
  has_batches_ = true;
  if (!writes_->Append(std::move(write))) Commit(StopReason::kBufferFull);
  writes_->Await(batch);
  OnCallerActed();
  Settle();
}

void Call::Cancel() {
  cancelled_ = true;
  // The first batch may yet make the caller's own attempt.
  if (state_ == State::kUnstarted && !has_batches_) return;
  if (InFlight* const own = wanted_own_attempt()) {
    // The cancel reaches the caller's own attempt directly, and that attempt's
    // end is the call's, as on a bare channel.
    own->timeout.reset();
    DropPending();
    for (InFlight& flight : in_flight_) {
      if (&flight != own) Stop(flight, InFlight::Fate::kDismissed);
    }
  } else if (state_ < State::kClosing) {
    Interrupt(grpc::CANCELLED);
  }
  Settle();
}

void Call::StartOwn(Request&& request, OwnAttempt& own, Instant own_deadline) {
  request_ = std::move(request);
  own_ = &own;
  Launch(own, nullptr, AttemptKind::kInTurn, {});
  if (retry_->deadline() < own_deadline) WatchDeadline();
}

void Call::OnOwnWrite(Write write) {
  if (!writes_->Append(std::move(write))) Commit(StopReason::kBufferFull);
  writes_->MarkAllSent();
}

bool Call::AcceptOwnHeaders() {
  InFlight* const own = wanted_own_attempt();
  if (own == nullptr) return false;
  if (kind_ != CallKind::kUnary) RecordAnswer(*own);
  ChooseWinner(*own);
  return true;
}

bool Call::AcceptOwnMessage(const grpc::ByteBuffer& message) {
  return Accept(Find(*own_), message);
}

Call::Answerer Call::OnOwnEnd(const AttemptResult& result) {
  InFlight ended = Remove(*own_);
  const std::optional<StopReason> reason = Follow(ended, result);
  if (reason) {
    own_status_ = &result.status;
    Close(*reason);
  } else {
    own_ = nullptr;
  }
  Settle();
  return reason ? Answerer::kOwnAttempt : Answerer::kCall;
}

void Call::OnHeaders(Attempt& attempt) {
  InFlight& flight = Find(attempt);
  flight.has_headers = true;
  // A resumed stream may have nothing more to say for long.
  if (retry_->has_progressed()) RecordAnswer(flight);
  if (responses().wants_headers()) ShareHeaders(flight);
  Settle();
}

void Call::OnMessage(Attempt& attempt, grpc::ByteBuffer& message) {
  InFlight& flight = Find(attempt);
  const bool deliver = Accept(flight, message);
  // The reply of a plain unary call follows at once, with these headers.
  if (kind_ != CallKind::kUnary || request_.headers_first) ShareHeaders(flight);
  if (deliver) responses().Push(message);
  flight.reading = InFlight::Reading::kPaused;
  ReadIfThereIsRoom(flight);
  Settle();
}

void Call::OnWritable(Attempt& attempt, bool ok) {
  if (Find(attempt).fate == InFlight::Fate::kWanted) {
    writes_->OnWritable(attempt, ok);
  }
}

void Call::OnEnd(Attempt& attempt, const AttemptResult& result) {
  if (&attempt == own_) own_ = nullptr;
  {
    InFlight ended = Remove(attempt);
    if (const std::optional<StopReason> reason = Follow(ended, result)) {
      Conclude(attempt.CopyReply(), *reason);
    } else if (reply_ != nullptr && !DescribesAnAttempt(reply_->headers)) {
      // An interrupted call describes the attempt that it cut short.
      reply_->headers = attempt.CopyHeaders();
    }
  }
  Settle();
}

// ---- Attempts in flight ----

// Every attempt, the caller's own included, begins here.
void Call::Launch(Attempt& attempt, std::unique_ptr<Attempt> owner,
                  AttemptKind kind, Permit permit) {
  state_ = State::kAttempting;
  const Instant start = &attempt == own_ ? retry_->start() : scheduler_.Now();
  InFlight& flight =
      in_flight_.emplace_back(InFlight{&attempt,
                                       std::move(owner),
                                       {retry_->CountAttempt(), kind, start},
                                       permit});
  if (reporter_ != nullptr) reporter_->OnAttemptStart(flight.info);
  ReadIfThereIsRoom(flight);
  if (kind_ != CallKind::kUnary &&
      (permit.kind == Permit::Kind::kProbe || retry_->has_progressed())) {
    WatchSteadiness(flight);
  }
  if (rule().hedging && !commit_ && !cancelled_ && writes_ == nullptr) {
    ScheduleHedge(start);
  }
}

Call::InFlight& Call::Find(const Attempt& attempt) {
  return *absl::c_find_if(in_flight_, [&](const InFlight& flight) {
    return flight.attempt == &attempt;
  });
}

// The caller's own attempt is the first to start, so it is first in the list.
Call::InFlight* Call::wanted_own_attempt() {
  if (in_flight_.empty()) return nullptr;
  InFlight& first = in_flight_.front();
  return first.attempt == own_ && first.fate == InFlight::Fate::kWanted
             ? &first
             : nullptr;
}

bool Call::HasRoom() const {
  if (!StreamsReplies(kind_) || responses_ == nullptr || !responses_->full()) {
    return true;
  }
  // A caller that is blocked in a write may not read until that completes.
  return writes_ != nullptr && writes_->awaits_acknowledgement() &&
         !responses_->full_of_bytes();
}

void Call::ReadIfThereIsRoom(InFlight& flight) {
  if (flight.reading == InFlight::Reading::kAsked ||
      flight.fate != InFlight::Fate::kWanted || !HasRoom()) {
    return;
  }
  // An attempt is not to blame for the time in which the reader has no room.
  if (flight.reading == InFlight::Reading::kNotYet) {
    StartTimeout(flight,
                 flight.attempt == own_ ? flight.info.start : scheduler_.Now());
  } else if (flight.listening_since) {
    flight.listening_since = scheduler_.Now();
    WatchIdleness(flight);
  }
  flight.reading = InFlight::Reading::kAsked;
  flight.attempt->Read();
}

void Call::StartTimeout(InFlight& flight, Instant from) {
  absl::Duration timeout = rule().attempt_timeout;
  if (timeout == absl::InfiniteDuration() && StreamsReplies(kind_)) {
    timeout = rule().idle_timeout;
  }
  if (timeout == absl::InfiniteDuration() || cancelled_ ||
      !scheduler_.Attach()) {
    return;
  }
  flight.timeout =
      scheduler_.RunAt(from + timeout, [this, attempt = flight.attempt] {
        Stop(Find(*attempt), InFlight::Fate::kTimedOut);
      });
}

void Call::Stop(InFlight& flight, InFlight::Fate fate) {
  flight.timeout.reset();
  if (std::exchange(flight.fate, fate) != InFlight::Fate::kWanted) return;
  if (writes_ != nullptr) writes_->Disconnect();
  flight.attempt->Cancel();
}

// Returns whether the caller is to get `message`.
bool Call::Accept(InFlight& flight, const grpc::ByteBuffer& message) {
  if (flight.fate != InFlight::Fate::kWanted) return false;
  if (!flight.listening_since) flight.timeout.reset();
  if (StreamsReplies(kind_)) {
    RecordAnswer(flight);
    if (!flight.listening_since &&
        rule().idle_timeout != absl::InfiniteDuration()) {
      flight.listening_since = scheduler_.Now();
    }
  }
  ChooseWinner(flight);
  return resumption_ == nullptr ||
         resumption_->OnMessage(message, flight.info.number);
}

void Call::ChooseWinner(InFlight& winner) {
  if (commit_) return;
  Commit(StopReason::kCommitted);
  DropPending();
  retry_->OnAnswer(scheduler_.Now());
  for (InFlight& flight : in_flight_) {
    if (&flight != &winner) Stop(flight, InFlight::Fate::kDismissed);
  }
}

// A resumed stream keeps the first headers that were shared.
void Call::ShareHeaders(InFlight& flight) {
  if (flight.fate != InFlight::Fate::kWanted) return;
  if (kind_ != CallKind::kUnary) RecordAnswer(flight);
  ChooseWinner(flight);
  if (!responses().has_headers()) {
    responses().SetHeaders(flight.attempt->CopyHeaders());
  }
}

void Call::Commit(StopReason why) {
  commit_ = why;
  if (writes_ != nullptr) writes_->OnCommit();
}

bool Call::AnyMayAnswer() const {
  return absl::c_any_of(in_flight_, [](const InFlight& flight) {
    return flight.fate != InFlight::Fate::kDismissed;
  });
}

// ---- After an attempt ----

Call::InFlight Call::Remove(const Attempt& attempt) {
  InFlight* const place = &Find(attempt);
  InFlight ended = std::move(*place);
  in_flight_.erase(place);
  ended.timeout.reset();
  ended.steady.reset();
  held_since_ = held_since_ + (scheduler_.Now() - ended.info.start);
  if (writes_ != nullptr) writes_->Disconnect();
  return ended;
}

// Every attempt, the caller's own included, ends here. Returns a reason if the
// call ends with this attempt's status.
std::optional<StopReason> Call::Follow(InFlight& ended,
                                       const AttemptResult& result) {
  std::optional<Decision> next;
  if (ended.fate == InFlight::Fate::kTimedOut) {
    // Even if the server answered meanwhile: its messages were not passed on.
    result.status = {grpc::DEADLINE_EXCEEDED, ended.listening_since
                                                  ? "the stream went silent"
                                                  : "the attempt timed out"};
  }
  if (ended.fate != InFlight::Fate::kDismissed) next = Decide(ended, result);
  if (reporter_ != nullptr) {
    reporter_->OnAttemptEnd(ended.info, *ended.attempt, result.status, next,
                            scheduler_.Now());
  }
  if (!next) return std::nullopt;

  const std::optional<StopReason> reason = next->stop_reason();
  if (!reason) {
    PlanRetry(next->delay());
    return std::nullopt;
  }
  DropPending();
  if (reason == StopReason::kSucceeded && !result.status.ok()) {
    result.status = grpc::Status::OK;
  }
  // No further attempt may start, but a hedge in flight can still succeed.
  const bool others_may_answer = reason != StopReason::kSucceeded &&
                                 reason != StopReason::kPermanent &&
                                 AnyMayAnswer();
  return others_may_answer ? std::nullopt : reason;
}

Decision Call::Decide(InFlight& ended, const AttemptResult& result) {
  if (result.status.ok() || HasWholeAnswer(result)) {
    RecordAnswer(ended);
    if (ResumesAfterOk()) {
      last_failure_.reset();
      const Decision next = retry_->OnEarlyOk(
          Review(ended, TakeProgress(ended), Gate::Outlook::kOrdinary),
          scheduler_);
      if (!next.stop_reason()) return next;
    }
    retry_->OnSuccess();
    return Decision::Stop(StopReason::kSucceeded);
  }
  last_failure_ = std::make_unique<grpc::Status>(result.status);
  const Progress progress = TakeProgress(ended);
  return retry_->OnFailure(
      result, Review(ended, progress, RecordFailure(ended, result)),
      scheduler_);
}

RetryState::Circumstances Call::Review(const InFlight& ended, Progress progress,
                                       Gate::Outlook outlook) {
  const std::optional<StopReason> barrier = Rewind();
  return {ended.fate == InFlight::Fate::kTimedOut,
          progress,
          barrier ? barrier : retry_->Veto(progress),
          pending_ != nullptr ? std::optional(pending_->due) : std::nullopt,
          ended.permit,
          outlook};
}

// Makes the call ready to be sent again, or says why it cannot be.
std::optional<StopReason> Call::Rewind() {
  if (cancelled_) return StopReason::kCancelled;
  if (!commit_) {
    if (writes_ != nullptr) writes_->Rewind();
    return std::nullopt;
  }
  return resumption_ != nullptr && resumption_->Rewind() ? std::nullopt
                                                         : commit_;
}

void Call::PlanRetry(absl::Duration delay) {
  const Instant due = scheduler_.Now() + delay;
  if (pending_ != nullptr) {
    // Proceed looks at the time again before it starts the attempt.
    pending_->due = due;
    return;
  }
  transport_.Open();
  Plan(AttemptKind::kInTurn, due);
  // A timer is set even for no delay. The failure may have come through other
  // interceptors, and a new attempt here would enter them a second time.
  WaitUntilDue();
}

}  // namespace grpc_retry::internal
