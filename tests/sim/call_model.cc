#include "tests/sim/call_model.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"

namespace grpc_retry::sim {

using internal::Call;

CallModel::CallModel(FakeScheduler& scheduler, const CallSetup& setup)
    : scheduler_(scheduler),
      setup_(setup),
      retry_(scheduler, setup),
      requests_(scheduler, setup.replay),
      responses_(scheduler),
      last_event_(setup.start) {}

// ---- As time passes ----

void CallModel::BeforeEvent() {
  if (now() == last_event_ || is_done()) return;
  const absl::Duration elapsed = now() - std::exchange(last_event_, now());
  if (owed_) CheckOwedAttempt(elapsed);
  // A hedge that its ration has denied may come when the call is twice as old.
  while (setup_.tuner != nullptr && next_hedge_ < now()) {
    next_hedge_ = next_hedge_ +
                  std::max(next_hedge_ - setup_.start, absl::Milliseconds(1));
  }
  if (next_hedge_ < now()) {
    Expect(!retry_.AllowsHedge(next_hedge_),
           "a hedge that is allowed starts on time");
    next_hedge_ = Instant::Never();
  }
  for (const Try& attempt : tries_) {
    Expect(!attempt.is_wanted() || now() <= attempt.timeout,
           "an attempt is cancelled when it times out");
  }
  CheckPromptness();
}

void CallModel::CheckOwedAttempt(absl::Duration elapsed) {
  if (running_ == 0 && !tries_.empty()) time_in_backoff_ += elapsed;
  if (setup_.connection->IsWatchedBy(scheduler_)) {
    time_connecting_ += elapsed;
    Expect(time_connecting_ <= rule().wait_for_connection &&
               now() <= setup_.LatestWait(),
           "the wait for the connection ends on time");
  } else if (owed_->reader_holds_it || retry_.is_in_debt()) {
    if (owed_->reader_holds_it) retry_.ForgiveTime(elapsed);
    owed_->due = std::max(owed_->due, now());
  } else {
    Expect(owed_->hook_holds_it || now() <= owed_->due,
           "an attempt that was allowed and paid for starts on time");
  }
}

void CallModel::CheckPromptness() {
  // An attempt takes up to 1 ms to obey a cancel, and one cancel may follow
  // another.
  constexpr absl::Duration kPromptly = absl::Milliseconds(2);
  if ((has_own_ && tries_[0].running) ||
      (!scheduler_.attached() && excused_until_ == Instant::Never())) {
    if (excused_until_ != Instant::Never()) excused_until_ = now();
    return;
  }
  const auto in_time = [&](Instant cause) {
    return now() <= std::max(cause, excused_until_) + kPromptly;
  };
  Expect(in_time(setup_.deadline), "a call ends by its deadline");
  Expect(in_time(cancelled_at_), "a call ends promptly when it is cancelled");
  Expect(in_time(setup_.parent.end), "a call ends promptly with its parent");
}

// ---- After each event ----

void CallModel::AfterEvent(const Call& call, const AccountUse& account_use) {
  const Call::State state = call.state();
  if (phase_ == Phase::kDelivering && responses_.unread() == 0) {
    phase_ = Phase::kClosing;
  } else if (cancelled_at_ != Instant::Never() &&
             (phase_ == Phase::kUnstarted || phase_ == Phase::kDelivering)) {
    Interrupt(grpc::CANCELLED);
  } else if (phase_ != Phase::kClosing && state >= Call::State::kClosing) {
    // The model is not told when a timer fires.
    Expect(now() >= setup_.deadline && !own_is_wanted(),
           "a call goes on until it has a reason to stop");
    Interrupt(grpc::DEADLINE_EXCEEDED);
  }
  Expect(is_done() == (state == Call::State::kDone),
         "a call is done once it has its outcome and its attempts have ended");
  Expect(account_use == retry_.account_use(),
         "the budget hears once of each call, success, failure and retry");
  const bool paused = call.wait() == internal::PendingAttempt::Wait::kReader;
  if (owed_) owed_->reader_holds_it = paused;
  Expect(!paused || responses_.unread() > 0,
         "an attempt waits only for a reader that has messages");
  CheckAttempts();
  CheckWrite();
  responses_.CheckDeliveries(is_done() ? &*ending_ : nullptr);

  // A call that was refused a thread cannot watch the time until it has one.
  if (!scheduler_.can_attach()) {
    excused_until_ = Instant::Never();
  } else if (scheduler_.attached() && excused_until_ == Instant::Never()) {
    excused_until_ = now();
  }
}

void CallModel::CheckAttempts() {
  for (int number = 1; number <= attempts(); ++number) {
    Try& attempt = at(number);
    if (!attempt.running) continue;
    if (attempt.is_wanted() && attempt.cancelled) {
      Expect(now() == attempt.timeout,
             "an attempt is cancelled only if it timed out or is not needed");
      attempt.standing = Standing::kTimedOut;
      requests_.OnAttemptStopped();
    }
    Expect(attempt.is_wanted() || attempt.cancelled,
           "an attempt that is not needed is cancelled at once");
    if (!attempt.is_wanted() || (has_own_ && number == 1)) continue;
    Expect(attempt.asked || responses_.unread() > 0,
           "an attempt is read while the caller has nothing to read");
    Expect(!attempt.asked || !responses_.is_full(),
           "a stream reads ahead by at most the window");
  }
}

void CallModel::CheckWrite() {
  const bool is_over = phase_ >= Phase::kDelivering;
  if (const auto result = std::exchange(write_result_, std::nullopt)) {
    const bool may_retry = !commit_ || can_resume();
    if (is_over) {
      Expect(result->ok == (!result->sends_message &&
                            ending_->reason == StopReason::kSucceeded),
             "after the call, only a half-close of a success completes well");
    } else if (!result->ok) {
      Expect(result->sends_message && !may_retry && requests_.is_broken(),
             "a write does not fail while it can still be sent");
    } else if (result->sends_message) {
      requests_.ExpectRoomForWrite();
    }
  }
  Expect(!is_over || !requests_.has_batch(), "no write outlasts the call");
  requests_.ExpectNoStall();
}

// ---- The caller ----

void CallModel::OnCallStart() {
  if (phase_ != Phase::kUnstarted || cancelled_at_ != Instant::Never()) return;
  phase_ = Phase::kOpen;
  owed_ = Owed{now()};
  if (!scheduler_.can_attach()) {
    Conclude({grpc::UNAVAILABLE, StopReason::kNoThread, 0});
  }
}

void CallModel::OnReceive(const internal::Batch& batch) {
  responses_.OnBatch(batch);
  ShareHeadersIfAsked();
}

void CallModel::OnSendBatch(const internal::Batch& batch,
                            const internal::Write& write) {
  requests_.OnBatch(batch);
  if (phase_ < Phase::kDelivering) OnWrite(write);
}

void CallModel::OnWrite(const internal::Write& write) {
  requests_.OnWrite(write);
  if (write.message && !commit_ && !requests_.Keep()) {
    Commit(StopReason::kBufferFull);
  }
}

void CallModel::OnWriteDone(const internal::Batch& batch, bool ok) {
  requests_.OnCompleted();
  write_result_ = {batch.sends_message, ok};
}

void CallModel::OnCallerCancel() {
  cancelled_at_ = std::min(cancelled_at_, now());
  if (own_is_wanted()) {
    // As on a bare channel, that attempt's end is the call's.
    DismissAllBut(1);
    at(1).timeout = Instant::Never();
  } else if (phase_ == Phase::kOpen || phase_ == Phase::kDelivering) {
    Interrupt(grpc::CANCELLED);
  }
}

void CallModel::OnOwnStart() {
  phase_ = Phase::kOpen;
  has_own_ = true;
  Begin({now()});
  if (cancelled_at_ == Instant::Never()) OnRead(1);
}

bool CallModel::OnOwnHeaders() {
  if (own_is_wanted()) Choose(1);
  return own_is_wanted();
}

void CallModel::OnOwnExpire() {
  Expect(now() >= setup_.deadline, "an attempt expires only at the deadline");
}

// ---- The way to an attempt ----

void CallModel::OnCharge(int charges_so_far, bool granted) {
  if (charges_so_far <= retry_.account_use().charges) return;
  if (owed_ && retry_.is_in_debt()) {
    return Expect(retry_.PayDebt() == granted, "the budget is exact");
  }
  Expect(now() == std::exchange(next_hedge_, Instant::Never()) &&
             retry_.AllowsHedge(now()),
         "only a retry or a hedge that is allowed is charged, and once");
  if (setup_.tuner != nullptr) {
    *setup_.hedges_earned -= 1;
    Expect(*setup_.hedges_earned >= 0, "adaptive hedges keep to their ration");
  }
  Expect(retry_.Pay() == granted, "the budget is exact");
  if (granted) owed_ = Owed{now(), /*hedge=*/true};
}

void CallModel::OnRefund() {
  Expect(retry_.OnRefund(tries_.back().start),
         "the budget is refunded only for a retry that proved harmless");
}

void CallModel::ExpectReadyToStart() {
  Expect(retry_.OnRetryStarts(),
         "a retry goes unpaid only once it has waited a second");
  Expect(!responses_.is_full() || requests_.written() > 1,
         "no attempt is spent while the reader has no room");
  Expect(owed_.has_value(), "no attempt starts but those allowed and paid for");
  if (!owed_) owed_ = Owed{now()};
  Expect(now() >= owed_->due, "no attempt starts before its delay has passed");
  Expect(setup_.connection->is_up() ||
             time_connecting_ >= rule().wait_for_connection ||
             now() >= setup_.LatestWait(),
         "no attempt is spent while the call may wait for the connection");
}

int CallModel::OnHook(const NextAttempt& next) {
  ExpectReadyToStart();
  if (!owed_) return 0;
  Expect(owed_->hook == 0, "the hook runs once for an attempt");
  Expect(next.number() == attempts() + 1 && next.number() > 1 &&
             next.last_status().error_code() == last_failure_,
         "the hook is told the attempt's number and the latest failure");
  owed_->hook_holds_it = true;
  return owed_->hook = ++hooks_;
}

void CallModel::OnHookReleased(int hook) {
  if (owed_ && owed_->hook == hook) owed_->hook_holds_it = false;
}

void CallModel::OnStart(int attempt, const internal::Request& request,
                        Instant deadline) {
  ExpectReadyToStart();
  const Owed owed = std::exchange(owed_, std::nullopt).value_or(Owed());
  Expect(attempt == attempts() + 1 && deadline == setup_.deadline,
         "an attempt has the next number, and the call's deadline");
  if (rule().before_retry && attempt > 1) {
    const auto edit = request.metadata.find(kHookKey);
    Expect(!owed.hook_holds_it && edit != request.metadata.end() &&
               edit->second == std::to_string(owed.hook),
           "an attempt waits for its hook, and carries the hook's edits");
  }
  if (!StreamsRequests(setup_.kind)) {
    Expect(Payload::From(request.message.bytes()) == requests_.first(),
           "an attempt sends the caller's request, or the one that resumes it");
  }
  Begin({now(), owed.hedge});
}

void CallModel::Begin(const Try& attempt) {
  tries_.push_back(attempt);
  ++running_;
  if (attempt.hedge) ++hedges_;
  retry_.OnAttempt();
  const std::optional<Hedging>& hedging = rule().hedging;
  if (hedging && attempts() < hedging->max_attempts && !rule().at_most_once &&
      !StreamsRequests(setup_.kind) && !commit_ &&
      cancelled_at_ == Instant::Never() && scheduler_.can_attach()) {
    next_hedge_ = now() + (setup_.tuner != nullptr ? setup_.tuner->delay()
                                                   : hedging->delay);
  }
}

// ---- Attempts that are running ----

void CallModel::OnCancel(int attempt) { at(attempt).cancelled = true; }

void CallModel::OnRead(int attempt) {
  Try& reading = at(attempt);
  reading.asked = true;
  if (!std::exchange(reading.ever_asked, true) && scheduler_.can_attach()) {
    reading.timeout = now() + rule().attempt_timeout;
  }
}

void CallModel::OnSend(int attempt, const internal::Message& message) {
  Expect(at(attempt).is_wanted(), "nothing is sent on a cancelled attempt");
  requests_.OnSend(message);
}

void CallModel::OnWritable(int attempt, bool ok) {
  if (at(attempt).is_wanted()) requests_.OnWritable(ok);
}

void CallModel::OnHeaders(int attempt) {
  at(attempt).has_headers = true;
  ShareHeadersIfAsked();
}

void CallModel::ShareHeadersIfAsked() {
  if (!responses_.wants_headers_alone()) return;
  for (int number = 1; number <= attempts(); ++number) {
    if (!at(number).is_wanted() || !at(number).has_headers) continue;
    Choose(number);
    responses_.ShareHeadersOf(number);
  }
}

void CallModel::OnMessage(int attempt, const grpc::ByteBuffer& message) {
  const Payload payload = Payload::From(message);
  at(attempt).asked = false;
  if (Accept(attempt, payload)) responses_.Push(payload);
  // A plain unary call has its headers only with its status.
  const bool plain = setup_.kind == CallKind::kUnary && !setup_.headers_first;
  if (at(attempt).is_wanted() && !plain) responses_.ShareHeadersOf(attempt);
}

bool CallModel::Accept(int attempt, const Payload& message) {
  if (!at(attempt).is_wanted()) return false;
  at(attempt).timeout = Instant::Never();
  at(attempt).got_message = true;
  Choose(attempt);
  if (!is_resumable()) return true;
  const bool lacks_request = StreamsRequests(setup_.kind) && !resume_after_ &&
                             requests_.written() != 1;
  if (is_complete_ && !message.verdict) return true;
  hook_missed_message_ |= lacks_request || !message.verdict;
  if (hook_missed_message_) return true;
  resume_after_ = message;
  is_complete_ |= message.verdict == Verdict::kDeliverLast;
  if (message.verdict == Verdict::kDrop) return false;
  const bool heartbeat = message.verdict == Verdict::kDropAsProgress;
  progress_ = std::max(progress_, heartbeat ? RetryModel::Progress::kHeartbeat
                                            : RetryModel::Progress::kFull);
  return !heartbeat;
}

void CallModel::Choose(int winner) {
  if (commit_) return;
  Commit(StopReason::kCommitted);
  DismissAllBut(winner);
  const std::optional<Hedging>& hedging = rule().hedging;
  if (hedging && hedging->max_extra_load) {
    *setup_.hedges_earned =
        std::min(*setup_.hedges_earned + *hedging->max_extra_load, 20.0);
  }
}

void CallModel::Commit(StopReason reason) {
  commit_ = reason;
  requests_.Release();
}

// ---- After an attempt ----

void CallModel::OnEnd(int attempt, const internal::AttemptResult& result) {
  Try& ended = at(attempt);
  ended.running = false;
  --running_;
  requests_.OnAttemptStopped();
  const bool timed_out = ended.standing == Standing::kTimedOut;
  const grpc::StatusCode code =
      timed_out ? grpc::DEADLINE_EXCEEDED : result.status.error_code();

  std::optional<Decision> next;
  const bool cancelled = cancelled_at_ != Instant::Never() ||
                         (result.has_parent && code == grpc::CANCELLED);
  const bool succeeded = code == grpc::OK || (is_complete_ && !cancelled);
  if (ended.standing != Standing::kDismissed && succeeded) {
    retry_.OnSuccess();
    next = Decision::Stop(StopReason::kSucceeded);
  } else if (ended.standing != Standing::kDismissed) {
    last_failure_ = code;
    RetryModel::Failed failed{code, std::nullopt, timed_out,
                              Barrier(result.has_parent && !timed_out, code),
                              std::nullopt};
    for (const auto& [key, value] : result.trailers) {
      failed.pushback_ms = std::stoi(std::string(value.data(), value.size()));
    }
    failed.unsent = result.start_failed;
    failed.got_message = ended.got_message;
    failed.progress = TakeProgress(attempt);
    if (owed_) failed.pending_due = owed_->due;
    next = retry_.OnFailure(failed);
  }
  if (record_) {
    record_->push_back({attempt, ended.hedge, grpc::Status(code, ""),
                        ended.start - setup_.start, now() - ended.start,
                        std::nullopt});
    if (next && !next->stop_reason()) record_->back().delay = next->delay();
  }
  if (next) Follow(attempt, succeeded ? grpc::OK : code, *next);
}

RetryModel::Progress CallModel::TakeProgress(int attempt) {
  using Progress = RetryModel::Progress;
  if (!can_resume()) return Progress::kNone;
  const Try& ended = at(attempt);
  Progress progress = std::exchange(progress_, Progress::kNone);
  if ((ended.has_headers || (has_own_ && attempt == 1)) &&
      ended.standing == Standing::kWanted &&
      now() >= ended.start + absl::Seconds(1)) {
    progress = Progress::kFull;
  }
  if (progress != Progress::kNone) time_connecting_ = absl::ZeroDuration();
  return progress;
}

// Says why the call cannot be sent again, if it cannot.
std::optional<StopReason> CallModel::Barrier(bool parent_ended,
                                             grpc::StatusCode code) {
  if (cancelled_at_ != Instant::Never()) return StopReason::kCancelled;
  if (parent_ended) {
    return code == grpc::CANCELLED ? StopReason::kCancelled
                                   : StopReason::kDeadline;
  }
  return can_resume() ? std::nullopt : commit_;
}

void CallModel::Follow(int attempt, grpc::StatusCode code,
                       const Decision& decision) {
  next_hedge_ = Instant::Never();
  const std::optional<StopReason> reason = decision.stop_reason();
  if (!reason) {
    if (!owed_) owed_ = Owed{now()};
    owed_->due = now() + decision.delay();
    requests_.Rewind(resume_after_);
    if (commit_) ++resumes_;
    return;
  }
  owed_.reset();
  const bool another_may_answer = absl::c_any_of(tries_, [](const Try& other) {
    return other.running && other.standing != Standing::kDismissed;
  });
  if (another_may_answer && reason != StopReason::kSucceeded &&
      reason != StopReason::kPermanent) {
    return;
  }
  Conclude({code, *reason, attempt});
  if (code == grpc::OK && StreamsReplies(setup_.kind) &&
      responses_.unread() > 0) {
    phase_ = Phase::kDelivering;
  }
}

// ---- The end of the call ----

void CallModel::OnParentEnd(grpc::StatusCode code) {
  if (phase_ != Phase::kClosing) Interrupt(code);
}

void CallModel::DismissAllBut(int attempt) {
  owed_.reset();
  next_hedge_ = Instant::Never();
  for (int number = 1; number <= attempts(); ++number) {
    if (number != attempt) at(number).standing = Standing::kDismissed;
  }
}

void CallModel::Interrupt(grpc::StatusCode code) {
  responses_.DropMessages();
  Conclude(
      {code,
       code == grpc::CANCELLED ? StopReason::kCancelled : StopReason::kDeadline,
       0});
}

void CallModel::Conclude(const Ending& ending) {
  ending_ = ending;
  phase_ = Phase::kClosing;
  DismissAllBut(0);
  requests_.OnAttemptStopped();
  requests_.Release();
}

CallRecord CallModel::Record() const {
  if (!record_ || !ending_) return {};
  CallSummary summary;
  summary.status = {ending_->code, ""};
  summary.stop_reason = ending_->reason;
  summary.attempts = attempts();
  summary.hedges = hedges_;
  summary.hedge_won =
      ending_->code == grpc::OK && tries_[ending_->attempt - 1].hedge;
  summary.duration = scheduler_.Now() - setup_.start;
  summary.time_in_backoff = time_in_backoff_;
  return {*record_, summary};
}

}  // namespace grpc_retry::sim
