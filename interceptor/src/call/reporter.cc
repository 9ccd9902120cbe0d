#include "interceptor/src/call/reporter.h"

#include <atomic>
#include <utility>

#include "interceptor/src/options/tallies.h"

namespace grpc_retry::internal {
namespace {

std::atomic<uint64_t> calls_watched{0};

const Audience& AudienceOf(const CallConfig& config) {
  static const auto* const nobody = new Audience;
  return config.channel != nullptr ? config.channel->settings->audience
                                   : *nobody;
}

uint64_t IdOf(const CallConfig& config) {
  if (config.id == 0) config.id = ++calls_watched;
  return config.id;
}

void Announce(const CallConfig& config, int number, bool hedge) {
  if (std::exchange(config.attempts_announced, number) == number) return;
  for (const auto& observer : AudienceOf(config).observers) {
    observer->OnAttemptStart(config.method(), {number, hedge, IdOf(config),
                                               config.channel->state->target});
  }
}

}  // namespace

void Reporter::AnnounceFirstAttempt(const CallConfig& config) {
  Announce(config, 1, /*hedge=*/false);
}

std::unique_ptr<Reporter> Reporter::For(const CallConfig& config,
                                        Instant start) {
  if (!config.is_watched() && AudienceOf(config).tallies.empty())
    return nullptr;
  return std::make_unique<Reporter>(config, start);
}

Reporter::Reporter(const CallConfig& config, Instant start)
    : config_(config), audience_(AudienceOf(config)), start_(start) {
  if (!config.is_watched()) return;
  summary_.call_id = IdOf(config);
  if (config.channel != nullptr)
    summary_.target = config.channel->state->target;
}

void Reporter::OnHeld(int next_attempt) {
  for (const auto& tallies : audience_.tallies) {
    tallies->Update(config_.method(),
                    [](MethodCounts& counts) { ++counts.holds; });
  }
  for (const auto& observer : audience_.observers) {
    observer->OnCallHeld(config_.method(), {next_attempt, false,
                                            summary_.call_id, summary_.target});
  }
}

void Reporter::OnAttemptStart(const AttemptInfo& attempt) {
  const bool hedge = attempt.kind == AttemptKind::kHedge;
  EndBackoff(attempt.start);
  ++running_;
  summary_.attempts = attempt.number;
  if (hedge) ++summary_.hedges;
  Announce(config_, attempt.number, hedge);
}

void Reporter::OnAttemptEnd(const AttemptInfo& info, Attempt& attempt,
                            const grpc::Status& status,
                            const std::optional<Decision>& next, Instant now) {
  const bool hedge = info.kind == AttemptKind::kHedge;
  --running_;
  if (next) retry_follows_ = !next->stop_reason();
  if (retry_follows_ && running_ == 0) backoff_since_ = now;
  if (next && next->stop_reason() == StopReason::kSucceeded) {
    summary_.hedge_won = hedge;
  }
  for (const auto& tallies : audience_.tallies) {
    tallies->Update(config_.method(), [&](MethodCounts& counts) {
      ++counts.attempts;
      if (info.number > 1) ++(hedge ? counts.hedges : counts.retries);
      if (next && !status.ok()) ++counts.failed_attempts;
    });
  }
  if (!config_.is_watched()) return;

  AttemptRecord record{info.number,
                       hedge,
                       status,
                       info.start - start_,
                       now - info.start,
                       std::nullopt,
                       attempt.Peer(status),
                       summary_.target,
                       summary_.call_id};
  if (next && retry_follows_) record.delay = next->delay();
  if (next) summary_.peer = record.peer;
  if (config_.scope != nullptr) config_.scope->Add(record);
  for (const auto& observer : audience_.observers) {
    observer->OnAttemptEnd(config_.method(), record);
  }
}

void Reporter::OnCallEnd(const grpc::Status& status, StopReason reason,
                         Instant now) {
  EndBackoff(now);
  summary_.status = status;
  summary_.stop_reason = reason;
  summary_.hedge_won &= status.ok();
  summary_.duration = now - start_;

  if (config_.scope != nullptr) config_.scope->End(summary_);
  for (const auto& tallies : audience_.tallies) {
    tallies->AddCall(config_.method(), summary_);
  }
  for (const auto& observer : audience_.observers) {
    observer->OnCallEnd(config_.method(), summary_);
  }
}

void Reporter::EndBackoff(Instant now) {
  if (backoff_since_) summary_.time_in_backoff += now - *backoff_since_;
  backoff_since_.reset();
}

}  // namespace grpc_retry::internal
