// What a Call does when an attempt ends: classify it, record it, decide, and
// act on that decision.
#include <algorithm>
#include <utility>

#include "interceptor/src/call/call.h"
#include "interceptor/src/call/classify.h"
#include "interceptor/src/call/notices.h"

namespace grpc_retry::internal {

// Every attempt ends here, the caller's own included. Returns a reason if the
// call ends with this attempt's status.
std::optional<StopReason> Call::AfterAttempt(RunningAttempt& ended,
                                             const AttemptResult& result) {
  const Instant now = Now();
  held_since = held_since + (now - ended.info.start);
  if (ended.is_dismissed()) {
    reporter.OnAttemptDismissed(ended.info, *ended.attempt, result, now);
    return std::nullopt;
  }
  if (ended.fate == RunningAttempt::Fate::kTimedOut) {
    // Even if the server answered meanwhile: its messages were not passed on.
    result.status = {grpc::DEADLINE_EXCEEDED,
                     ended.listening_since ? "the stream went silent"
                     : ended.sending_since ? "the server stopped reading"
                                           : "the attempt timed out"};
  } else if (ended.fate == RunningAttempt::Fate::kRerouted) {
    result.status = {grpc::UNAVAILABLE, "the channel is still connecting"};
  }

  AttemptFacts facts = FactsOf(ended, result);
  if (ended.has_reply_to_check(result.status)) {
    facts.on_reply = checks->Check(ended.exchange->reply,
                                   ended.exchange->request, request.message);
    if (!*facts.on_reply) retry->OnAnswer(now);
  }
  const AttemptOutcome outcome = Classify(result, facts, rule());
  const NextStep next = ChooseNextStep(ended, result, facts, outcome);
  if (!next.stop && next.cost == Cost::kFree && pending_ == nullptr &&
      outcome.cause == Cause::kNoConnection && !outcome.redirect) {
    retry->UncountAttempt();
    if (retry->attempts() == 0) itinerary.tried.clear();
    reporter.OnAttemptTakenBack(ended.info, result.status, Now());
  } else {
    reporter.OnAttemptEnd(ended.info, *ended.attempt, result.status, outcome,
                          next, Now());
  }

  if (!next.stop && pending_ != nullptr) {
    pending_->Postpone(now + next.delay);
  } else if (!next.stop) {
    transport.Open();
    Plan(AttemptKind::kInTurn).StartAt(Now() + next.delay);
    if (next.cost == Cost::kTryAndBudgetLater) pending_->PayAtGate();
  } else {
    DropPending();
  }
  if (next.stop == StopReason::kSucceeded) {
    retry->RecordSuccess();
    if (!result.status.ok()) result.status = grpc::Status::OK;
    return next.stop;
  }
  // No further attempt may start, but a hedge in flight can still succeed.
  const bool waits_for_hedges =
      next.stop != StopReason::kPermanent && attempts_.AnyMayAnswer();
  return waits_for_hedges ? std::nullopt : next.stop;
}

AttemptFacts Call::FactsOf(const RunningAttempt& ended,
                           const AttemptResult& result) {
  AttemptFacts facts;
  stream.TakeFacts(*retry, facts);
  if (result.status.ok() && !facts.resumes_after_ok && checks == nullptr) {
    return facts;
  }
  const auto& channel = retry->config().channel;
  facts.retries_transport_failures =
      channel != nullptr && channel->settings->retry_transport_failures;
  facts.cancelled = cancelled;
  facts.timed_out = ended.fate == RunningAttempt::Fate::kTimedOut;
  facts.near_deadline = Now() >= retry->end_of_waiting();
  // A busy server can end an attempt long before the timeout that it was sent.
  // So the time matters only if another deadline could be to blame.
  facts.may_be_sent_timeout =
      retry->sends_attempt_timeout() &&
      (!(facts.near_deadline || result.has_parent) ||
       Now() - ended.info.start >= rule().attempt_timeout * 0.75);
  // Once it has committed, we no longer see what the caller's own stream reads.
  facts.got_message =
      ended.has_message || (ended.is_callers_own() && ignores_own_traffic() &&
                            StreamsReplies(kind()));
  facts.streams_requests = StreamsRequests(kind());
  facts.grpc_retries = retry->GrpcRetries();
  if (!stream.can_resume()) return facts;

  // An attempt that timed out was up only until it fell silent.
  const Instant up_until =
      facts.timed_out ? ended.listening_since.value_or(
                            ended.sending_since.value_or(ended.up_since))
                      : Now();
  facts.lasted =
      !ended.permit.connecting && up_until - ended.up_since >= kSteady;
  if (facts.lasted) facts.headers = ended.attempt->CopyHeaders().kind;
  return facts;
}

// Tells the gate, the policy and the budget of the outcome, and then decides. A
// retry that it returns has been paid for.
NextStep Call::ChooseNextStep(RunningAttempt& ended,
                              const AttemptResult& result,
                              const AttemptFacts& facts,
                              const AttemptOutcome& outcome) {
  if (outcome.cause <= Cause::kApplication && !outcome.moves_on) {
    attempts_.RecordAnswer(ended, outcome.cause);
  }
  CallFacts call;
  if (outcome.cause != Cause::kOk) {
    if (outcome.progress != Progress::kNone) {
      time_connecting = absl::ZeroDuration();
      held_since = Instant::Never();
    }
    // A proxy takes writes even while it has no server, and they would be lost.
    // So after an attempt that got nowhere, the next has to prove itself first.
    if (stream.reopens() && stream.writes() != nullptr &&
        outcome.progress == Progress::kNone &&
        outcome.delivery != Delivery::kNeverSent) {
      stream.writes()->Pause();
    }
    const Connectivity connection = ConnectionAfter(ended, facts, outcome);
    call = retry->Facts();
    if (!stream.can_resume()) call.commit = commit;
    // Attempts that find no connection are no load on any server.
    call.retried_by_grpc =
        facts.grpc_retries && connection == Connectivity::kConnected;
    if (pending_ != nullptr) call.pending_due = pending_->due();
    call.has_new_target = NoteWayOnward(outcome);
    call.gate = TellChannel(ended, outcome, connection);
    const bool is_free =
        call.has_new_target || (call.gate == RetryGate::kReconnecting &&
                                outcome.delivery == Delivery::kNeverSent);
    if (!is_free) retry->RecordFailure(outcome, Now());
    if (itinerary.pin && itinerary.redirect) *pinned_target = *outcome.redirect;
    last_failure = result.status.ok()
                       ? nullptr
                       : std::make_unique<grpc::Status>(result.status);
    if (rule().before_retry) {
      last_trailers = std::make_unique<Metadata>(CopyMetadata(result.trailers));
    }
  }
  const NextStep next = Decide(outcome, call, retry->counters(), rule().policy,
                               Now(), scheduler.random());
  if (next.stop == StopReason::kNotIdempotent) {
    NoteUndeclaredFailure(retry->config().method());
  }
  return next.stop ? next : Secure(next);
}

// Notes where the next attempt should go. Returns whether the outcome redirects
// to a target that is allowed, and that the call has not tried.
bool Call::NoteWayOnward(const AttemptOutcome& outcome) {
  // A stream that has made progress starts afresh, as a new call would. Its
  // redirects do not, or two servers could pass it back and forth with no
  // delay.
  if (outcome.progress != Progress::kNone && !outcome.redirect)
    itinerary.tried.clear();
  itinerary.moves_on = outcome.moves_on;
  itinerary.redirect.reset();
  if (!outcome.redirect) return false;
  const absl::StatusOr<RouteId> route =
      gate().Resolve(*outcome.redirect, Now());
  if (!route.ok()) {
    NoteIgnoredRedirect(retry->config(), route.status());
    return false;
  }
  itinerary.redirect = *route;
  if (itinerary.HasTried(*route)) return false;
  itinerary.tried.push_back(*route);
  return true;
}

// Looking at the channel takes a thread, so we look only if it matters. A call
// that was cancelled must not, since its context may be half destroyed.
Connectivity Call::ConnectionAfter(const RunningAttempt& ended,
                                   const AttemptFacts& facts,
                                   const AttemptOutcome& outcome) {
  const bool matters = (gate().exists() || facts.grpc_retries) &&
                       !outcome.was_answered() &&
                       outcome.cause != Cause::kCancelled &&
                       ended.permit.route != RouteId::kSpare;
  return matters && OpenTransport() ? transport.Connect(ended.permit.route)
                                    : Connectivity::kConnected;
}

// Tells the channel's health of a failure, and returns what that would do with
// a retry.
RetryGate Call::TellChannel(const RunningAttempt& ended,
                            const AttemptOutcome& outcome,
                            Connectivity connection) {
  constexpr absl::Duration kShortestStall = absl::Milliseconds(20);
  if (!gate().exists() ||
      (outcome.cause <= Cause::kApplication && !outcome.moves_on) ||
      outcome.cause == Cause::kCancelled) {
    return RetryGate::kOpen;
  }
  if (ended.fate == RunningAttempt::Fate::kRerouted) {
    return RetryGate::kReconnecting;
  }
  Evidence evidence{ended.permit, ended.info.start, Now(), outcome};
  evidence.is_calls_first = last_failure == nullptr || ended.info.number == 1;
  // A stream may be meant to last until its deadline.
  evidence.is_beside_the_point =
      ended.has_answered || outcome.progress == Progress::kFull ||
      (outcome.cause == Cause::kDeadline &&
       (kind() != CallKind::kUnary ||
        evidence.end - evidence.start < kShortestStall));
  evidence.redirect = itinerary.redirect;
  evidence.connection = connection;
  if (gate().steers() && !outcome.was_answered() && OpenTransport()) {
    evidence.balancing = transport.HowItBalances();
  }
  const RetryGate answer =
      gate().RecordFailure(evidence, AsCandidate(), held_since);

  // Only a call's latest attempt can be made again under the same number.
  if (answer == RetryGate::kReconnecting &&
      (pending_ != nullptr || !attempts_.empty() ||
       ended.info.number != retry->attempts() ||
       ended.info.kind == AttemptKind::kHedge)) {
    return RetryGate::kMoving;
  }
  // A caller that has asked to fail fast does not wait for a circuit.
  if (request.wait_for_ready == false && answer == RetryGate::kHolding) {
    return RetryGate::kFailing;
  }
  return request.wait_for_ready == false && answer == RetryGate::kPacing
             ? RetryGate::kOpen
             : answer;
}

// Gets what a retry needs. The budget comes last, so that it pays for nothing
// that cannot happen.
NextStep Call::Secure(const NextStep& planned) {
  if (!stream.Rewind(commit)) return Blocked(Obstacle::kCannotResume);
  if (!scheduler.Attach()) return Blocked(Obstacle::kNoThread);
  if (planned.cost != Cost::kTryAndBudget ||
      retry->budget().TryPayForRetry(Now())) {
    return planned;
  }
  const NextStep next = Blocked(Obstacle::kNoBudget, planned);
  if (next.cost == Cost::kTryAndDebt) retry->budget().Owe(Now());
  return next;
}

NextStep Call::Blocked(Obstacle obstacle, const NextStep& planned) {
  return DecideBlocked(obstacle, planned, retry->Facts(), retry->counters(),
                       rule().policy, Now(), scheduler.random());
}

void Call::OnBlocked(Obstacle obstacle, const absl::Status& error) {
  const NextStep next = Blocked(obstacle);
  if (!next.stop) {
    const absl::Duration pause =
        std::max(next.delay, PendingAttempt::RandomPause(scheduler));
    return pending_->AskAgainAt(std::min(Now() + pause, retry->deadline()));
  }
  DropPending();
  if (attempts_.AnyMayAnswer()) return;
  if (last_failure == nullptr && checks != nullptr && checks->rejected) {
    queue().Push(checks->rejected->message);
    return Conclude(std::move(checks->rejected->reply), *next.stop);
  }
  grpc::Status status = grpc::Status::OK;
  if (next.stop != StopReason::kSucceeded) {
    status = last_failure != nullptr ? *last_failure : ToGrpc(error);
  }
  Conclude(ReplyOf(status), *next.stop);
}

}  // namespace grpc_retry::internal
