// What follows an attempt: another one, or a reason to stop. Calls, the plain
// loops and `grpc-retry explain` all ask here. These functions do no I/O, read
// no clock and spend no budget. They change only the counters that they are
// given.
#ifndef GRPC_RETRY_SRC_ENGINE_DECISION_H_
#define GRPC_RETRY_SRC_ENGINE_DECISION_H_

#include <array>
#include <cstdint>
#include <optional>

#include "absl/random/bit_gen_ref.h"
#include "grpc_retry/policy.h"
#include "interceptor/src/base/instant.h"
#include "interceptor/src/engine/outcome.h"

namespace grpc_retry::internal {

// Whether an attempt that may have run can be followed by another.
enum class Repeatability {
  kRepeatable,
  kAtMostOnce,  // The user has said that it cannot.
  kUndeclared,  // Nobody has said that it can.
};

// Why a call can no longer be sent again from its start.
enum class Commit { kAnswered, kBufferFull };

// What the channel's health would do with a retry.
enum class RetryGate {
  kOpen,
  kReconnecting,  // The attempt found no connection, and the call waits for
                  // one.
  // It leaves a target that is down. New calls are about to do the same, so it
  // adds no load that the next target would not get anyway.
  kMoving,
  kHolding,  // It waits for the server to come back.
  kPacing,   // The same, but the server may be overloaded.
  kFailing,
  kThrottled,
};

// What is true of the call at the moment of a decision.
struct CallFacts {
  Instant deadline = Instant::Never();
  // How early an attempt may report that the deadline has passed.
  absl::Duration deadline_slack = absl::ZeroDuration();
  absl::Duration max_server_delay = absl::InfiniteDuration();
  Repeatability repeatability = Repeatability::kRepeatable;
  // It is empty for a stream that a hook can resume.
  std::optional<Commit> commit = std::nullopt;
  bool retries_enabled = true;
  bool retried_by_grpc = false;
  RetryGate gate = RetryGate::kOpen;
  // The outcome redirects to a target that is allowed, and not yet tried.
  bool has_new_target = false;
  // If a hedge fails while a retry is waiting already, when that retry is due.
  std::optional<Instant> pending_due = std::nullopt;
};

// How much of its policy a call has used. A stream's progress restarts most of
// it.
struct RetryCounters {
  static constexpr Instant kAnyTime{-absl::InfiniteDuration()};

  explicit RetryCounters(Instant start) : start(start) {}

  // By the policy's time limit, as far as that is known.
  Instant latest_attempt() const { return start + time_limit; }

  Instant start;
  int tries = 0;        // The caller adds one as each attempt starts.
  int step = 0;         // As in Failure.
  int heartbeats = 0;   // Attempts that made only that, since full progress.
  int retry_infos = 0;  // In a row.
  std::array<uint16_t, 17> failures_by_code{};  // They stop at their maximum.
  bool has_progressed = false;                  // Ever.
  bool ended_ok = false;  // The latest attempt's cause was kEarlyOk.
  // A server's "stop" or delay also binds the hedges that fail after it.
  std::optional<StopReason> servers_veto;
  Instant not_before = kAnyTime;
  absl::Duration previous_delay;
  absl::Duration time_limit = absl::InfiniteDuration();  // The policy's latest.
};

// What the next attempt costs.
enum class Cost {
  kFree,  // It has been paid for already.
  kTry,   // An open circuit limits such attempts, so the budget need not.
  kTryAndBudget,
  kTryAndBudgetLater,  // The budget pays when the channel lets it go.
  kTryAndDebt,         // It waits until the budget can pay for it.
};

struct NextStep {
  std::optional<StopReason> stop;  // If empty, another attempt follows.
  absl::Duration delay{};
  Cost cost = Cost::kFree;
};

// The table under "The decision" in docs/calls.md, in that order.
NextStep Decide(const AttemptOutcome& outcome, const CallFacts& call,
                RetryCounters& counters, const Policy& policy, Instant now,
                absl::BitGenRef random);

// What can keep an attempt from starting, after it has been decided on.
enum class Obstacle {
  kCancel,
  kDeadline,
  kKillSwitch,
  kHook,  // Rule::before_retry has given up.
  kBadTarget,
  kCannotResume,  // The resume hook could not make its request.
  kCircuitOpen,
  kTooManyHeld,
  kThrottle,
  kNoThread,
  kNoBudget,
};

// What follows when `planned` meets an obstacle. Most calls stop. A stream that
// has made progress outlasts the budget, the breaker and the throttle.
NextStep DecideBlocked(Obstacle obstacle, const NextStep& planned,
                       const CallFacts& call, RetryCounters& counters,
                       const Policy& policy, Instant now,
                       absl::BitGenRef random);

// Whether an attempt may start now, beside those that are still running.
bool AllowsHedge(const CallFacts& call, const RetryCounters& counters,
                 const Policy& policy, Instant now, absl::BitGenRef random);

// How many more attempts the policy would allow, counting the one that has been
// decided on. It stops counting at kPlentyOfTries.
inline constexpr int kPlentyOfTries = 8;
int TriesLeft(const RetryCounters& counters, const Policy& policy, Instant now,
              absl::BitGenRef random);

// Tells a policy that is shared between calls of a failure. Call it before
// Decide.
void ObserveFailure(const Policy& policy, const AttemptOutcome& outcome);

// Whether a call failed for want of further attempts. A retry by whoever is
// above it in a chain of services would then only multiply them.
bool GaveUp(StopReason reason, int attempts);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_DECISION_H_
