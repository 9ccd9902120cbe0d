#ifndef GRPC_RETRY_SRC_CALL_REPORTER_H_
#define GRPC_RETRY_SRC_CALL_REPORTER_H_

#include <memory>
#include <optional>
#include <string>

#include "grpc_retry/observer.h"
#include "interceptor/src/base/instant.h"
#include "interceptor/src/call/call_config.h"
#include "interceptor/src/call/transport.h"
#include "interceptor/src/engine/decision.h"

namespace grpc_retry::internal {

enum class AttemptKind { kInTurn, kHedge };

// Identifies an attempt that has started.
struct AttemptInfo {
  int number = 0;
  AttemptKind kind = AttemptKind::kInTurn;
  Instant start;
  RouteId route = RouteId::kOwn;
  bool reopens = false;
  bool injected = false;
};

// Tells one call's scope, trace, observers and counters what it does. It
// decides nothing.
class Reporter {
 public:
  // `config` must last until OnCallEnd.
  Reporter(const CallConfig& config, Instant start)
      : config_(config), start_(start) {}

  // For a unary call that is the caller's own, whose machine is built only
  // later. Its OnAttemptStart then tells nobody.
  static void AnnounceFirstAttempt(const CallConfig& config, RouteId route);

  void OnHeld(int next_attempt);
  void OnWriteDropped();
  void OnAttemptStart(const AttemptInfo& attempt);
  void OnAttemptEnd(const AttemptInfo& info, Attempt& attempt,
                    const grpc::Status& status, const AttemptOutcome& outcome,
                    const NextStep& next, Instant now);
  // In place of that, for an attempt that the call cancelled because it no
  // longer needed it.
  void OnAttemptDismissed(const AttemptInfo& info, Attempt& attempt,
                          const AttemptResult& result, Instant now);
  // In place of that, for an attempt that found no connection and will be made
  // again. Nobody hears of its end, unless the call ends first.
  void OnAttemptTakenBack(const AttemptInfo& info, const grpc::Status& status,
                          Instant now);
  void OnCallEnd(const grpc::Status& status, StopReason reason,
                 const Metadata& sent, Instant now);

  // After OnCallEnd. Null unless the call has failed.
  const CallSummary* failure() const { return failure_.get(); }

 private:
  struct TakenBack {
    AttemptInfo info;
    grpc::Status status;
    Instant end;
  };

  enum class End { kFine, kFailed, kRejected, kRedirected };

  void CountEnd(const AttemptInfo& info, End end, Instant now);
  AttemptRecord RecordOf(const AttemptInfo& info, const grpc::Status& status,
                         Instant now) const;
  void Publish(const AttemptRecord& record);
  void EndBackoff(Instant now);

  const CallConfig& config_;
  const Instant start_;
  RouteId route_ = RouteId::kOwn;  // Of the last attempt that it waited for.
  int attempts_ = 0;
  int hedges_ = 0;
  int reopenings_ = 0;
  int64_t dropped_writes_ = 0;
  int running_ = 0;
  bool hedge_won_ = false;
  bool may_have_run_ = false;
  bool retry_follows_ = false;  // By the latest decision.
  Instant backoff_since_ = Instant::Never();
  absl::Duration time_in_backoff_;
  std::string peer_;
  std::unique_ptr<TakenBack> taken_back_;
  std::unique_ptr<const CallSummary> failure_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_REPORTER_H_
