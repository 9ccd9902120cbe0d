#include "interceptor/src/call/judge.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "interceptor/src/call/server_hint.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

// gRPC counts whole milliseconds, on a clock of its own.
constexpr absl::Duration kDeadlineSlack = absl::Milliseconds(5);

bool IsRetryable(const Rule& rule, const Ending& ending,
                 const ServerHint& hint) {
  if (ending.timed_out) return true;
  if (rule.retry_if) {
    return rule.retry_if(ending.status,
                         ending.context.GetServerTrailingMetadata());
  }
  const grpc::StatusCode code = ending.status.error_code();
  return hint.kind == ServerHint::Kind::kDelay
             ? rule.codes.ContainsWithDelay(code)
             : rule.codes.Contains(code);
}

}  // namespace

[[gnu::hot]] Judge::Judge(Terms&& terms, absl::Time callers_deadline)
    : terms_(std::move(terms)),
      watched_(terms_.scope != nullptr ||
               !terms_.channel->settings->observers.empty()),
      start_(absl::Now()),
      engine_(rule().policy, start_,
              {rule().timeout == absl::InfiniteDuration()
                   ? callers_deadline
                   : std::min(callers_deadline, start_ + rule().timeout),
               rule().max_server_delay, terms_.channel->account.get(),
               kDeadlineSlack}) {}

[[gnu::hot]] Ticket Judge::Begin(AttemptKind kind) {
  engine_.CountAttempt();
  SaturatingIncrement(summary_.attempts);
  if (kind == AttemptKind::kHedge) ++summary_.hedges;
  if (!watched_) return {summary_.attempts, kind, start_};
  const absl::Time now = absl::Now();
  if (idle_since_) summary_.time_in_backoff += now - *idle_since_;
  idle_since_.reset();
  ++running_;
  return {summary_.attempts, kind, now};
}

[[gnu::hot]] Decision Judge::Assess(const Ticket& ticket,
                                    const Ending& ending) {
  Decision decision = Decision::Stop(StopReason::kSucceeded);
  if (ending.status.ok()) {
    engine_.RecordSuccess();
    summary_.hedge_won = ticket.kind == AttemptKind::kHedge;
  } else {
    decision = AssessFailure(ending);
  }
  if (!watched_) return decision;
  if (decision.stop_reason()) {
    Report(ticket, ending.status, std::nullopt);
  } else {
    Report(ticket, ending.status, decision.delay());
    if (running_ == 0) idle_since_ = absl::Now();
  }
  return decision;
}

Decision Judge::AssessFailure(const Ending& ending) {
  const absl::Status status(
      static_cast<absl::StatusCode>(ending.status.error_code()),
      ending.status.error_message());
  const ServerHint hint =
      ReadServerHint(ending.status, ending.context.GetServerTrailingMetadata());
  FailedAttempt failed{status,
                       IsRetryable(rule(), ending, hint) ? Outcome::kRetryable
                                                         : Outcome::kPermanent,
                       hint, ending.barrier};
  if (!failed.barrier && rule().at_most_once &&
      hint.kind == ServerHint::Kind::kNone) {
    failed.barrier = StopReason::kAtMostOnce;
  }
  return engine_.Decide(failed, absl::Now(), ThreadRandom());
}

void Judge::Dismiss(const Ticket& ticket, const grpc::Status& status) {
  if (watched_) Report(ticket, status, std::nullopt);
}

bool Judge::MayHedge() { return engine_.MayHedge(absl::Now(), ThreadRandom()); }

void Judge::NoteProgress() { engine_.Restart(absl::Now()); }

[[gnu::hot]] void Judge::End(const grpc::Status& status, StopReason reason) {
  if (!watched_) return;
  const absl::Time now = absl::Now();
  if (idle_since_) summary_.time_in_backoff += now - *idle_since_;
  summary_.status = status;
  summary_.stop_reason = reason;
  summary_.duration = now - start_;
  if (terms_.scope != nullptr) terms_.scope->End(summary_);
  for (const auto& observer : terms_.channel->settings->observers) {
    observer->OnCallEnd(terms_.method(), summary_);
  }
}

void Judge::Report(const Ticket& ticket, const grpc::Status& status,
                   std::optional<absl::Duration> delay) {
  --running_;
  const AttemptRecord record{
      ticket.number,         ticket.kind == AttemptKind::kHedge, status,
      ticket.start - start_, absl::Now() - ticket.start,         delay};
  if (terms_.scope != nullptr) terms_.scope->Add(record);
  for (const auto& observer : terms_.channel->settings->observers) {
    observer->OnAttemptEnd(terms_.method(), record);
  }
}

}  // namespace grpc_retry::internal
