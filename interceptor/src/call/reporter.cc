#include "interceptor/src/call/reporter.h"

namespace grpc_retry::internal {

std::unique_ptr<Reporter> Reporter::For(const CallConfig& config,
                                        Instant start) {
  if (!config.is_watched()) return nullptr;
  return std::make_unique<Reporter>(config, start);
}

void Reporter::OnAttemptStart(const AttemptInfo& attempt) {
  EndBackoff(attempt.start);
  ++running_;
  summary_.attempts = attempt.number;
  if (attempt.kind == AttemptKind::kHedge) ++summary_.hedges;
}

void Reporter::OnAttemptEnd(const AttemptInfo& attempt,
                            const grpc::Status& status,
                            const std::optional<Decision>& next, Instant now) {
  const bool hedge = attempt.kind == AttemptKind::kHedge;
  AttemptRecord record{
      attempt.number,      hedge,       status, attempt.start - start_,
      now - attempt.start, std::nullopt};
  --running_;
  if (next) retry_follows_ = !next->stop_reason();
  if (next && retry_follows_) record.delay = next->delay();
  if (retry_follows_ && running_ == 0) backoff_since_ = now;
  if (next && next->stop_reason() == StopReason::kSucceeded)
    summary_.hedge_won = hedge;

  if (config_.scope != nullptr) config_.scope->Add(record);
  if (config_.channel == nullptr) return;
  for (const auto& observer : config_.channel->settings->observers) {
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
  if (config_.channel == nullptr) return;
  for (const auto& observer : config_.channel->settings->observers) {
    observer->OnCallEnd(config_.method(), summary_);
  }
}

void Reporter::EndBackoff(Instant now) {
  if (backoff_since_) summary_.time_in_backoff += now - *backoff_since_;
  backoff_since_.reset();
}

}  // namespace grpc_retry::internal
