#include "interceptor/src/call/retry_state.h"

#include <algorithm>
#include <utility>

#include "interceptor/src/call/resumption.h"
#include "interceptor/src/options/repeatability.h"
#include "interceptor/src/options/tallies.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

// gRPC counts whole milliseconds, on a clock of its own.
constexpr absl::Duration kDeadlineSlack = absl::Milliseconds(5);

constexpr absl::Duration kLastAttemptMargin = absl::Milliseconds(100);

}  // namespace

[[gnu::hot]] RetryState::RetryState(CallConfig&& config, CallKind kind,
                                    Instant callers_deadline, Instant start)
    : config_(std::move(config)),
      health_(Gate::HealthOf(config_)),
      first_permit_(gate().FirstPermit(start)),
      census_(config_.channel != nullptr
                  ? Census::Entry(config_.channel->state->census,
                                  config_.channel->copy)
                  : Census::Entry()),
      kind_(kind),
      start_(start),
      deadline_(rule().timeout == absl::InfiniteDuration()
                    ? callers_deadline
                    : std::min(callers_deadline, start + rule().timeout)),
      counters_(start),
      budget_(config_.channel != nullptr && !config_.is_only_traced
                  ? config_.channel->account.get()
                  : nullptr,
              start) {}

Instant RetryState::end_of_waiting() const {
  return deadline_ - std::min(kLastAttemptMargin, (deadline_ - start_) / 4);
}

[[gnu::hot]] Repeatability RetryState::repeatability() const {
  if (config_.channel == nullptr) return Repeatability::kRepeatable;
  if (!repeatability_) {
    const bool from_scope = config_.scope != nullptr && config_.scope->rule();
    const bool resumes =
        HowItResumes(rule(), kind_) != ReplayBuffer::Resumes::kNever;
    repeatability_ =
        RepeatabilityOf(*config_.channel->settings, config_.method(),
                        {rule(), from_scope, resumes});
  }
  return *repeatability_;
}

bool RetryState::GrpcRetries() const {
  if (config_.channel == nullptr) return false;
  const auto& test = config_.channel->state->grpc_retries;
  return test && test(config_.method());
}

CallFacts RetryState::Facts() const {
  CallFacts facts{deadline_, kDeadlineSlack, rule().max_server_delay,
                  repeatability()};
  facts.retries_enabled = config_.channel == nullptr || retry_switch().is_on();
  return facts;
}

[[gnu::hot]] int RetryState::CountAttempt() {
  SaturatingIncrement(counters_.tries);
  SaturatingIncrement(attempts_);
  return attempts_;
}

[[gnu::hot]] void RetryState::RecordSuccess() {
  rule().policy.Observe(Outcome::kSuccess);
  budget_.RecordSuccess();
}

void RetryState::RecordFailure(const AttemptOutcome& outcome, Instant now) {
  ObserveFailure(rule().policy, outcome);
  // A method that is never retried must not drain the budget of those that are.
  if (HasPolicy(rule())) budget_.RecordFailure(outcome, now);
}

[[gnu::hot]] void RetryState::OnFirstAttemptSucceeded(
    absl::FunctionRef<Instant()> now) {
  if (rule().hedging) OnAnswer(now());
  if (gate().exists())
    gate().RecordAnswer(first_permit_.value_or(Permit()), Cause::kOk, start_,
                        now());
  RecordSuccess();
  census_.Leave();
  config_.trace.reset();
  for (const auto& tallies : config_.channel->settings->audience.tallies) {
    tallies->AddPlainSuccess(config_.method());
  }
}

[[gnu::hot]] bool RetryState::hedges() const {
  return rule().hedging && !StreamsRequests(kind_) &&
         repeatability() == Repeatability::kRepeatable;
}

[[gnu::hot]] bool RetryState::is_timed() const {
  return rule().attempt_timeout != absl::InfiniteDuration() ||
         (kind_ != CallKind::kUnary &&
          rule().idle_timeout != absl::InfiniteDuration()) ||
         hedges();
}

absl::Duration RetryState::HedgeDelay() const {
  if (!hedges() || attempts_ >= rule().hedging->max_attempts) {
    return absl::InfiniteDuration();
  }
  const HedgeTuner* const adaptive = tuner();
  return adaptive != nullptr ? adaptive->delay() : rule().hedging->delay;
}

RetryState::HedgeFare RetryState::PayForHedge(Scheduler& scheduler) {
  const Instant now = scheduler.Now();
  CallFacts facts = Facts();
  facts.retried_by_grpc = GrpcRetries();
  if (gate().throttles()) facts.gate = RetryGate::kThrottled;
  HedgeTuner* const adaptive = tuner();
  if (!AllowsHedge(facts, counters_, rule().policy, now, scheduler.random())) {
    return HedgeFare::kRefused;
  }
  if (adaptive != nullptr && !adaptive->TrySpend()) return HedgeFare::kRationed;
  return budget_.TryPayForHedge(now) ? HedgeFare::kPaid : HedgeFare::kRefused;
}

// A call that a hedge answered still took longer than the delay, so it stays on
// the same side of the percentile as the attempt that was cut short.
[[gnu::hot]] void RetryState::OnAnswer(Instant now) {
  if (HedgeTuner* const adaptive = tuner()) {
    adaptive->Record(now - sent_, *rule().hedging->max_extra_load);
  }
}

[[gnu::hot]] HedgeTuner* RetryState::tuner() const {
  if (!rule().hedging || !rule().hedging->max_extra_load) return nullptr;
  return &config_.channel->state->TunerFor(config_.method());
}

}  // namespace grpc_retry::internal
