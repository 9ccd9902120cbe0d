// The one retry decision. Unary calls, streams, hedges and the plain loop all
// ask it. It does no I/O, and reads no clock.
#ifndef GRPC_RETRY_SRC_ENGINE_ENGINE_H_
#define GRPC_RETRY_SRC_ENGINE_ENGINE_H_

#include <optional>

#include "absl/random/bit_gen_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "grpc_retry/policy.h"
#include "interceptor/src/engine/budget_account.h"

namespace grpc_retry::internal {

// What the server said about another attempt.
struct ServerHint {
  enum class Kind { kNone, kDelay, kStop };
  Kind kind = Kind::kNone;
  absl::Duration delay;  // For kDelay.
};

// An attempt that failed.
struct FailedAttempt {
  const absl::Status& status;
  Outcome outcome;
  ServerHint hint;
  // Why the call cannot be sent again, whatever the policy says.
  std::optional<StopReason> barrier;
};

// The retry state of one call. Not thread-safe.
class Engine {
 public:
  struct Limits {
    absl::Time deadline = absl::InfiniteFuture();
    absl::Duration max_server_delay = absl::InfiniteDuration();
    BudgetAccount* account = nullptr;  // If the call is under a budget.
    // How early an attempt may report that the deadline has passed.
    absl::Duration deadline_slack = absl::ZeroDuration();
  };

  // `policy` and the account must outlive the engine.
  Engine(const Policy& policy, absl::Time start, const Limits& limits);

  // Takes up a call that has already made `attempts` attempts.
  void SkipTo(int attempts);
  void CountAttempt();
  // Makes the latest attempt the first, for a stream that made progress.
  void Restart(absl::Time now);

  void RecordSuccess();
  Decision Decide(const FailedAttempt& failed, absl::Time now,
                  absl::BitGenRef random);
  // Whether an attempt may start now, beside those that are still running.
  bool MayHedge(absl::Time now, absl::BitGenRef random);

  absl::Time deadline() const { return limits_.deadline; }

 private:
  std::optional<StopReason> ReasonToEnd(const FailedAttempt& failed,
                                        absl::Time now) const;
  Decision AskPolicy(const absl::Status& status, absl::Time now,
                     absl::BitGenRef random) const;
  Decision Afford(const Decision& decision, absl::Time now);

  const Policy* policy_;
  Limits limits_;
  absl::Time start_;
  int attempts_ = 0;
  int step_ = 0;
  absl::Duration previous_delay_;
  // A server's "stop" also binds the hedges that fail after it.
  std::optional<StopReason> refusal_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_ENGINE_H_
