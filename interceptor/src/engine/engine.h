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
  enum class Kind {
    kNone,
    kPushback,  // The trailer of gRFC A6: try again after exactly `delay`.
    // A google.rpc.RetryInfo: wait at least `delay`. It travels with a status,
    // so it may have come from a server further on.
    kRetryInfo,
    kStop,
  };

  bool has_delay() const {
    return kind == Kind::kPushback || kind == Kind::kRetryInfo;
  }

  Kind kind = Kind::kNone;
  absl::Duration delay;
};

// What a stream's attempt achieved before it broke.
enum class Progress {
  kNone,
  // The server showed only that it is there, and not for long. It may be
  // failing every attempt, so the backoff goes on growing.
  kHeartbeat,
  // The stream moved on, or stayed up. The attempt counts as a success.
  kFull,
};

// An attempt that failed.
struct FailedAttempt {
  const absl::Status& status;
  Outcome outcome;
  ServerHint hint;
  // Why the call cannot be sent again, whatever the policy says. A cancel or a
  // deadline here is what caused the status.
  std::optional<StopReason> barrier;
  Progress progress = Progress::kNone;
};

// The retry state of one call. Not thread-safe.
class Engine {
 public:
  struct Limits {
    Instant deadline = Instant::Never();
    absl::Duration max_server_delay = absl::InfiniteDuration();
    BudgetAccount* account = nullptr;  // If the call is under a budget.
    // How early an attempt may report that the deadline has passed.
    absl::Duration deadline_slack = absl::ZeroDuration();
  };

  // `policy` and the account must outlive the engine.
  Engine(const Policy& policy, Instant start, const Limits& limits);

  // Takes up a call that has already made `attempts` attempts.
  void SkipTo(int attempts);
  void CountAttempt();
  // The latest attempt is not to count against the policy.
  void ForgiveAttempt() { --attempts_; }
  // This much time is not to count against the policy.
  void ForgiveTime(absl::Duration time) { start_ = start_ + time; }

  void RecordSuccess();
  // What follows a failure. A retry has yet to be paid for.
  Decision Decide(const FailedAttempt& failed, Instant now,
                  absl::BitGenRef random);
  // The same when another attempt is already decided on, paid for and due at
  // `due`. That attempt stands, unless the failure ends the call or the server
  // forbids or postpones it.
  Decision Reconsider(const FailedAttempt& failed, Instant due, Instant now);
  // What follows an attempt that the channel refused to make. It costs a try.
  Decision DecideAfterRefusal(const absl::Status& error, Instant now,
                              absl::BitGenRef random);
  // Whether an attempt may start now, beside those that are still running. It
  // has yet to be paid for.
  bool MayHedge(Instant now, absl::BitGenRef random);
  // Whether the policy would allow no retry after the next attempt.
  bool NextAttemptIsLast(Instant now, absl::BitGenRef random) const;
  // Charges the budget for one retry or hedge, if it has enough.
  bool Pay(Instant now);

  // Null if the call is under no budget.
  BudgetAccount* account() const { return limits_.account; }
  Instant deadline() const { return limits_.deadline; }
  // By the policy's time limit, as far as that is known.
  Instant latest_attempt() const { return start_ + time_limit_; }

 private:
  static constexpr Instant kAnyTime{-absl::InfiniteDuration()};

  // Makes the latest attempt the first.
  void Restart(Progress progress, Instant now);
  // Returns why the failure ends the call, if it does.
  std::optional<StopReason> RecordFailure(const FailedAttempt& failed,
                                          Instant now);
  // Whether a server's delay takes the place of the policy's, and restarts the
  // backoff. Past a few retries the policy's delay is a floor, or else a server
  // that keeps asking for no delay would be flooded.
  bool ServerChooses(const ServerHint& hint) const;
  absl::Duration DelayFor(const ServerHint& hint, absl::BitGenRef random);
  void RestartBackoff();
  Decision AskPolicy(const absl::Status& status, Instant now,
                     absl::BitGenRef random);
  Decision CheckTime(const Decision& decision, Instant now) const;

  const Policy* policy_;
  Limits limits_;
  Instant start_;
  int attempts_ = 0;
  int step_ = 0;
  int heartbeats_ = 0;   // Attempts that made only that, since full progress.
  int retry_infos_ = 0;  // In a row.
  absl::Duration previous_delay_;
  absl::Duration time_limit_ =
      absl::InfiniteDuration();  // The policy's latest.
  // A server's "stop" or delay also binds the hedges that fail after it.
  std::optional<StopReason> refusal_;
  Instant not_before_ = kAnyTime;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_ENGINE_H_
