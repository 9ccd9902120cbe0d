#ifndef GRPC_RETRY_SRC_CALL_REPORTER_H_
#define GRPC_RETRY_SRC_CALL_REPORTER_H_

#include <memory>
#include <optional>

#include "grpc_retry/observer.h"
#include "interceptor/src/base/instant.h"
#include "interceptor/src/call/call_config.h"
#include "interceptor/src/call/transport.h"

namespace grpc_retry::internal {

enum class AttemptKind { kInTurn, kHedge };

// Identifies an attempt that has started.
struct AttemptInfo {
  int number = 0;
  AttemptKind kind = AttemptKind::kInTurn;
  Instant start;
};

// Tells one call's scope, observers and counters what it does. It decides
// nothing.
class Reporter {
 public:
  // Null if nobody is watching. `config` must outlive the result.
  static std::unique_ptr<Reporter> For(const CallConfig& config, Instant start);

  Reporter(const CallConfig& config, Instant start);

  // For a unary call that is the caller's own, whose machine is built only
  // later. Its OnAttemptStart then tells nobody.
  static void AnnounceFirstAttempt(const CallConfig& config);

  void OnHeld(int next_attempt);
  void OnAttemptStart(const AttemptInfo& attempt);
  // `next` is what follows the attempt. It is empty for one that the call
  // cancelled because it no longer needed it.
  void OnAttemptEnd(const AttemptInfo& info, Attempt& attempt,
                    const grpc::Status& status,
                    const std::optional<Decision>& next, Instant now);
  void OnCallEnd(const grpc::Status& status, StopReason reason, Instant now);

 private:
  void EndBackoff(Instant now);

  const CallConfig& config_;
  const Audience& audience_;
  const Instant start_;
  CallSummary summary_;
  int running_ = 0;
  bool retry_follows_ = false;  // By the latest decision.
  std::optional<Instant> backoff_since_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_REPORTER_H_
