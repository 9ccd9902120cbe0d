#include "interceptor/src/call/retry_state.h"

#include <algorithm>
#include <utility>

#include "interceptor/src/call/server_hint.h"
#include "interceptor/src/call/status_source.h"
#include "interceptor/src/options/tallies.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

// gRPC counts whole milliseconds, on a clock of its own.
constexpr absl::Duration kDeadlineSlack = absl::Milliseconds(5);

constexpr absl::Duration kLastAttemptMargin = absl::Milliseconds(100);

constexpr absl::Duration kWaitBeforeOverdraft = absl::Seconds(1);

}  // namespace

[[gnu::hot]] RetryState::RetryState(CallConfig&& config,
                                    Instant callers_deadline, Instant start)
    : config_(std::move(config)),
      health_(Gate::HealthOf(config_)),
      census_(config_.channel != nullptr
                  ? Census::Entry(config_.channel->state->census,
                                  config_.channel->copy)
                  : Census::Entry()),
      start_(start),
      engine_(rule().policy, start_,
              {rule().timeout == absl::InfiniteDuration()
                   ? callers_deadline
                   : std::min(callers_deadline, start_ + rule().timeout),
               rule().max_server_delay,
               config_.channel != nullptr ? config_.channel->account.get()
                                          : nullptr,
               kDeadlineSlack}) {}

[[gnu::hot]] int RetryState::CountAttempt() {
  engine_.CountAttempt();
  SaturatingIncrement(attempts_);
  return attempts_;
}

[[gnu::hot]] void RetryState::OnFirstAttemptSucceeded(
    absl::FunctionRef<Instant()> now) {
  if (rule().hedging) OnAnswer(now());
  if (gate().exists()) {
    gate().Record({Evidence::Kind::kAnswered, {}, start_, now(), {}});
  }
  OnSuccess();
  census_.Leave();
  for (const auto& tallies : config_.channel->settings->audience.tallies) {
    tallies->AddPlainSuccess(config_.method());
  }
}

Decision RetryState::OnFailure(const AttemptResult& result,
                               const Circumstances& circumstances,
                               Scheduler& scheduler) {
  const absl::Status status = ToAbsl(result.status);
  const ServerHint hint = ReadServerHint(result.status, result.trailers);
  const bool transport_failed =
      config_.channel != nullptr &&
      config_.channel->settings->retry_transport_failures &&
      circumstances.barrier != StopReason::kCancelled && !result.parent_ended &&
      IsTransportFailure(result.status);
  FailedAttempt failed{status,
                       circumstances.timed_out || transport_failed
                           ? Outcome::kRetryable
                           : Classify(result, hint),
                       hint, circumstances.barrier, circumstances.progress};
  if (result.parent_ended && absl::IsCancelled(status)) {
    failed.barrier = StopReason::kCancelled;
  } else if (result.parent_ended && failed.outcome == Outcome::kPermanent) {
    // A timeout that gRPC got from DNS or xDS looks the same as the parent's
    // deadline, so a rule that retries this code still does.
    failed.barrier = StopReason::kDeadline;
  } else if (!failed.barrier && rule().at_most_once && !result.never_sent &&
             (hint.kind == ServerHint::Kind::kNone ||
              hint.kind == ServerHint::Kind::kRetryInfo ||
              circumstances.timed_out)) {
    // A handler that has written may pass on another server's RetryInfo.
    // A timeout hides the server's status, which may not have been retryable.
    failed.barrier = StopReason::kAtMostOnce;
  }
  proxy_answered_ = gate().holds() && hint.kind == ServerHint::Kind::kNone &&
                    IsFromProxy(result.status);
  return Decide(failed, circumstances, scheduler);
}

Decision RetryState::OnEarlyOk(const Circumstances& circumstances,
                               Scheduler& scheduler) {
  const absl::Status status =
      absl::UnavailableError("the server ended the stream");
  proxy_answered_ = false;
  return Decide({status,
                 Outcome::kRetryable,
                 {},
                 circumstances.barrier,
                 circumstances.progress},
                circumstances, scheduler);
}

Decision RetryState::Decide(const FailedAttempt& failed,
                            const Circumstances& circumstances,
                            Scheduler& scheduler) {
  const Instant now = scheduler.Now();
  if (failed.progress == Progress::kFull) Refund();
  has_progressed_ |= failed.progress != Progress::kNone;
  if (circumstances.pending_due) {
    return engine_.Reconsider(failed, *circumstances.pending_due, now);
  }
  charge_ = Charge::kNone;
  const Gate::Outlook outlook = circumstances.outlook;
  // A retry that probes through a proxy stands in for a wait for a connection.
  if (outlook == Gate::Outlook::kHolding && proxy_answered_ && attempts_ > 1 &&
      failed.progress == Progress::kNone &&
      circumstances.permit.kind == Permit::Kind::kProbe &&
      now < engine_.latest_attempt()) {
    engine_.ForgiveAttempt();
    return engine_.Reconsider(failed, now, now);
  }
  const Decision decision = engine_.Decide(failed, now, scheduler.random());
  if (decision.stop_reason()) return decision;
  if (outlook == Gate::Outlook::kFailing && !has_progressed_) {
    return Decision::Stop(StopReason::kCircuitOpen);
  }
  if (outlook == Gate::Outlook::kThrottled && !has_progressed_) {
    return Decision::Stop(StopReason::kThrottled);
  }
  if (!scheduler.Attach()) return Decision::Stop(StopReason::kNoThread);
  // An open circuit limits the attempts by itself.
  if (outlook == Gate::Outlook::kHolding ||
      outlook == Gate::Outlook::kFailing) {
    return decision;
  }
  // The budget comes last, so that it pays for nothing that is refused anyway.
  if (Pay(now)) return decision;
  if (!has_progressed_) return Decision::Stop(StopReason::kOutOfBudget);
  charge_ = Charge::kOwed;
  charged_ = now;
  return decision;
}

bool RetryState::Pay(Instant now) {
  if (!engine_.Pay(now)) return false;
  charge_ = Charge::kPaid;
  charged_ = now;
  return true;
}

bool RetryState::SettleDebt(Instant now) {
  if (charge_ != Charge::kOwed || Pay(now)) return true;
  if (now < charged_ + kWaitBeforeOverdraft ||
      !engine_.account()->TryOverdraw(now)) {
    return false;
  }
  // It counts as paid, so that a success refills the account.
  charge_ = Charge::kPaid;
  charged_ = now;
  return true;
}

void RetryState::OnSteady(Instant now) {
  if (Refund()) engine_.account()->RecordCall(now);
}

bool RetryState::Refund() {
  if (charge_ != Charge::kPaid || engine_.account() == nullptr) return false;
  charge_ = Charge::kNone;
  engine_.account()->Refund(charged_);
  return true;
}

Decision RetryState::OnRefusal(const absl::Status& error,
                               Scheduler& scheduler) {
  return engine_.DecideAfterRefusal(error, scheduler.Now(), scheduler.random());
}

Outcome RetryState::Classify(const AttemptResult& result,
                             const ServerHint& hint) const {
  const grpc::StatusCode code = result.status.error_code();
  bool retryable = rule().codes.Contains(code);
  if (rule().retry_if) {
    retryable = rule().retry_if(result.status, result.trailers);
  } else if (hint.has_delay()) {
    retryable = rule().codes.ContainsWithDelay(code);
  }
  return retryable ? Outcome::kRetryable : Outcome::kPermanent;
}

std::optional<StopReason> RetryState::Veto(Progress progress) const {
  if (config_.channel == nullptr) return std::nullopt;
  const ChannelSetup& setup = config_.channel->state->setup;
  if (!setup.retries->is_on()) return StopReason::kRetriesDisabled;
  // Built-in retry never sends again a stream that has been answered.
  if (progress == Progress::kNone && setup.grpc_retries &&
      setup.grpc_retries(config_.method())) {
    return StopReason::kRetriedByGrpc;
  }
  return std::nullopt;
}

Applicant RetryState::Apply(const Request& request,
                            Scheduler& scheduler) const {
  Applicant call;
  call.start = start_;
  call.attempts = attempts_;
  call.minds_connection = gate().MindsConnection(request);
  if (!gate().holds() || request.wait_for_ready == false) return call;
  call.is_last = rule().at_most_once ||
                 engine_.NextAttemptIsLast(scheduler.Now(), scheduler.random());
  call.probes_for_free = proxy_answered_;
  call.latest = std::min(end_of_waiting(), engine_.latest_attempt());
  return call;
}

Instant RetryState::end_of_waiting() const {
  return deadline() - std::min(kLastAttemptMargin, (deadline() - start_) / 4);
}

absl::Duration RetryState::HedgeDelay() const {
  const std::optional<Hedging>& hedging = rule().hedging;
  if (!hedging || rule().at_most_once || attempts_ >= hedging->max_attempts) {
    return absl::InfiniteDuration();
  }
  const HedgeTuner* const adaptive = tuner();
  return adaptive != nullptr ? adaptive->delay() : hedging->delay;
}

bool RetryState::MayHedge(Scheduler& scheduler) {
  const Instant now = scheduler.Now();
  HedgeTuner* const adaptive = tuner();
  return !gate().throttles() && !Veto(Progress::kNone) &&
         engine_.MayHedge(now, scheduler.random()) &&
         (adaptive == nullptr || adaptive->TrySpend()) && engine_.Pay(now);
}

// A call that a hedge answered still took longer than the delay, so it stays on
// the same side of the percentile as the attempt that was cut short.
[[gnu::hot]] void RetryState::OnAnswer(Instant now) {
  if (HedgeTuner* const adaptive = tuner()) {
    adaptive->Record(now - start_, *rule().hedging->max_extra_load);
  }
}

[[gnu::hot]] HedgeTuner* RetryState::tuner() const {
  if (!rule().hedging || !rule().hedging->max_extra_load) return nullptr;
  return &config_.channel->state->TunerFor(config_.method());
}

}  // namespace grpc_retry::internal
