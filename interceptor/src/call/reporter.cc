#include "interceptor/src/call/reporter.h"

#include <atomic>
#include <utility>

#include "interceptor/src/options/tallies.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

std::atomic<uint64_t> calls_watched{0};

const Audience& AudienceOf(const CallConfig& config) {
  static const auto* const nobody = new Audience;
  return config.channel != nullptr ? config.channel->settings->audience
                                   : *nobody;
}

std::string TargetOf(const CallConfig& config, RouteId route) {
  if (config.channel == nullptr) return "";
  const ChannelState& state = *config.channel->state;
  return route <= RouteId::kSpare ? state.target
                                  : state.setup.targets->NameOf(route);
}

uint64_t IdOf(const CallConfig& config) {
  if (config.id == 0) config.id = ++calls_watched;
  return config.id;
}

std::string DescribeRule(const CallConfig& config) {
  if (config.scope != nullptr && config.scope->rule()) return "the CallScope's";
  const RuleEntry* const entry =
      config.channel != nullptr
          ? config.channel->settings->rules.Find(config.method())
          : nullptr;
  return entry != nullptr ? DescribeOrigin(*entry) : "none";
}

void Announce(const CallConfig& config, const AttemptInfo& attempt) {
  if (std::exchange(config.attempts_announced, attempt.number) ==
      attempt.number)
    return;
  for (const auto& observer : AudienceOf(config).observers) {
    observer->OnAttemptStart(
        config.method(),
        {attempt.number, attempt.kind == AttemptKind::kHedge, IdOf(config),
         TargetOf(config, attempt.route), attempt.reopens});
  }
}

}  // namespace

void Reporter::AnnounceFirstAttempt(const CallConfig& config, RouteId route) {
  Announce(config, {1, AttemptKind::kInTurn, {}, route});
}

void Reporter::OnHeld(int next_attempt) {
  if (config_.is_traced()) config_.trace->OnHeld(next_attempt);
  const Audience& audience = AudienceOf(config_);
  for (const auto& tallies : audience.tallies) {
    tallies->Update(config_.method(),
                    [](MethodCounts& counts) { ++counts.holds; });
  }
  for (const auto& observer : audience.observers) {
    observer->OnCallHeld(config_.method(), {next_attempt, false, IdOf(config_),
                                            TargetOf(config_, route_)});
  }
}

void Reporter::OnWriteDropped() {
  ++dropped_writes_;
  const Audience& audience = AudienceOf(config_);
  for (const auto& tallies : audience.tallies) {
    tallies->Update(config_.method(),
                    [](MethodCounts& counts) { ++counts.dropped_writes; });
  }
  for (const auto& observer : audience.observers) {
    observer->OnWriteDropped(
        config_.method(),
        {attempts_ + 1, false, IdOf(config_), TargetOf(config_, route_)});
  }
}

void Reporter::OnAttemptStart(const AttemptInfo& attempt) {
  const bool hedge = attempt.kind == AttemptKind::kHedge;
  EndBackoff(attempt.start);
  if (std::exchange(taken_back_, nullptr) == nullptr) ++running_;
  attempts_ = attempt.number;
  if (hedge) ++hedges_;
  if (attempt.reopens && attempt.number != config_.attempts_announced) {
    SaturatingIncrement(reopenings_);
    for (const auto& tallies : AudienceOf(config_).tallies) {
      tallies->Update(config_.method(),
                      [](MethodCounts& counts) { ++counts.reopenings; });
    }
  }
  Announce(config_, attempt);
}

void Reporter::OnAttemptEnd(const AttemptInfo& info, Attempt& attempt,
                            const grpc::Status& status,
                            const AttemptOutcome& outcome, const NextStep& next,
                            Instant now) {
  may_have_run_ |= outcome.delivery == Delivery::kMayHaveRun;
  retry_follows_ = !next.stop;
  const bool succeeded = next.stop == StopReason::kSucceeded;
  hedge_won_ = succeeded && info.kind == AttemptKind::kHedge;
  const bool rejected = outcome.cause == Cause::kRejectedReply;
  End end = status.ok() ? End::kFine : End::kFailed;
  if (rejected) end = End::kRejected;
  if (outcome.redirect) end = End::kRedirected;
  CountEnd(info, end, now);
  route_ = info.route;
  // Finding the peer costs some time, so it is done only if someone may ask.
  if (config_.is_watched() || (next.stop && !succeeded)) {
    peer_ = attempt.Peer(status);
  }
  if (!config_.is_watched()) return;
  AttemptRecord record = RecordOf(info, status, now);
  if (!next.stop) record.delay = next.delay;
  record.peer = peer_;
  record.rejected = rejected;
  record.redirect = outcome.redirect.value_or("");
  Publish(record);
}

void Reporter::OnAttemptDismissed(const AttemptInfo& info, Attempt& attempt,
                                  const AttemptResult& result, Instant now) {
  may_have_run_ |= !result.start_failed;
  CountEnd(info, End::kFine, now);
  if (!config_.is_watched()) return;
  AttemptRecord record = RecordOf(info, result.status, now);
  record.peer = attempt.Peer(result.status);
  Publish(record);
}

void Reporter::OnAttemptTakenBack(const AttemptInfo& info,
                                  const grpc::Status& status, Instant now) {
  taken_back_ = std::make_unique<TakenBack>(TakenBack{info, status, now});
}

void Reporter::OnCallEnd(const grpc::Status& status, StopReason reason,
                         const Metadata& sent, Instant now) {
  if (const auto last = std::move(taken_back_)) {
    CountEnd(last->info, End::kFailed, last->end);
    Publish(RecordOf(last->info, last->status, last->end));
  }
  const Audience& audience = AudienceOf(config_);
  if (status.ok() && !config_.is_watched() && audience.tallies.empty()) return;
  EndBackoff(now);
  CallSummary summary;
  summary.status = status;
  summary.stop_reason = reason;
  summary.attempts = attempts_;
  summary.hedges = hedges_;
  summary.hedge_won = hedge_won_ && status.ok();
  summary.may_have_run = may_have_run_;
  summary.reopenings = reopenings_;
  summary.dropped_writes = dropped_writes_;
  summary.duration = now - start_;
  summary.time_in_backoff = time_in_backoff_;
  if (!status.ok() || config_.is_watched()) {
    summary.peer = std::move(peer_);
    summary.target = TargetOf(config_, route_);
    summary.call_id = IdOf(config_);
    summary.rule = DescribeRule(config_);
    const auto key = sent.find(kIdempotencyKey);
    if (key != sent.end()) summary.idempotency_key = key->second;
  }

  if (config_.is_traced()) config_.trace->OnCallEnd(summary);
  if (config_.scope != nullptr) config_.scope->End(summary);
  for (const auto& tallies : audience.tallies) {
    tallies->AddCall(config_.method(), summary);
  }
  for (const auto& observer : audience.observers) {
    observer->OnCallEnd(config_.method(), summary);
  }
  if (!status.ok())
    failure_ = std::make_unique<CallSummary>(std::move(summary));
}

void Reporter::CountEnd(const AttemptInfo& info, End end, Instant now) {
  if (--running_ == 0 && retry_follows_) backoff_since_ = now;
  for (const auto& tallies : AudienceOf(config_).tallies) {
    tallies->Update(config_.method(), [&](MethodCounts& counts) {
      ++counts.attempts;
      if (info.number > 1) {
        ++(info.kind == AttemptKind::kHedge ? counts.hedges : counts.retries);
      }
      if (end == End::kFailed) ++counts.failed_attempts;
      if (end == End::kRedirected) ++counts.redirects;
      if (end == End::kRejected) ++counts.rejected_replies;
    });
  }
}

AttemptRecord Reporter::RecordOf(const AttemptInfo& info,
                                 const grpc::Status& status,
                                 Instant now) const {
  AttemptRecord record;
  record.number = info.number;
  record.hedge = info.kind == AttemptKind::kHedge;
  record.status = status;
  record.start = info.start - start_;
  record.duration = now - info.start;
  record.target = TargetOf(config_, info.route);
  record.is_own_target = info.route <= RouteId::kSpare;
  record.reopens = info.reopens;
  record.injected = info.injected;
  record.call_id = IdOf(config_);
  return record;
}

void Reporter::Publish(const AttemptRecord& record) {
  if (config_.is_traced()) config_.trace->OnAttemptEnd(record);
  if (config_.scope != nullptr) config_.scope->Add(record);
  for (const auto& observer : AudienceOf(config_).observers) {
    observer->OnAttemptEnd(config_.method(), record);
  }
}

void Reporter::EndBackoff(Instant now) {
  if (backoff_since_ == Instant::Never()) return;
  time_in_backoff_ += now - std::exchange(backoff_since_, Instant::Never());
}

}  // namespace grpc_retry::internal
