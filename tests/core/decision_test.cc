#include "interceptor/src/engine/decision.h"

#include <functional>
#include <vector>

#include "interceptor/src/engine/call_budget.h"
#include "tests/core/common.h"

namespace grpc_retry::internal {
namespace {

using absl::Milliseconds;
using absl::Seconds;
using HintKind = ServerHint::Kind;

// A repeatable call whose first attempt has failed in a retryable way. Each row
// of a table changes some of this.
struct Situation {
  Situation() { counters.tries = 1; }

  NextStep Decided() {
    return Decide(outcome, call, counters, policy, now, random);
  }
  NextStep Blocked(Obstacle obstacle) {
    return DecideBlocked(obstacle, Decided(), call, counters, policy, now,
                         random);
  }

  AttemptOutcome outcome{Cause::kUnavailable, Delivery::kMayHaveRun,
                         /*retryable=*/true};
  CallFacts call{Instant(Seconds(60)), Milliseconds(5), Seconds(30)};
  RetryCounters counters{Instant()};
  Policy policy = MaxTries(Backoff(Seconds(1), 2), 3);
  Instant now{Seconds(1)};
  testkit::SeededRandom random{1};
};
using Change = std::function<void(Situation&)>;

// In the order of the manual's table.
std::vector<std::pair<StopReason, Change>> ReasonsToStop() {
  return {
      {StopReason::kSucceeded, [](auto& s) { s.outcome.cause = Cause::kOk; }},
      {StopReason::kCancelled,
       [](auto& s) { s.outcome.cause = Cause::kCancelled; }},
      {StopReason::kDeadline,
       [](auto& s) {
         s.outcome.cause = Cause::kDeadline;
         s.now = s.call.deadline;
       }},
      {StopReason::kPermanent, [](auto& s) { s.outcome.retryable = false; }},
      {StopReason::kCommitted,
       [](auto& s) { s.call.commit = Commit::kAnswered; }},
      {StopReason::kBufferFull,
       [](auto& s) { s.call.commit = Commit::kBufferFull; }},
      {StopReason::kRetriesDisabled,
       [](auto& s) { s.call.retries_enabled = false; }},
      {StopReason::kRetriedByGrpc,
       [](auto& s) { s.call.retried_by_grpc = true; }},
      {StopReason::kServerRefused,
       [](auto& s) {
         s.outcome.hint = {HintKind::kStop, {}};
       }},
      {StopReason::kServerDelayTooLong,
       [](auto& s) {
         s.outcome.hint = {HintKind::kPushback, Seconds(31)};
       }},
      {StopReason::kAtMostOnce,
       [](auto& s) { s.call.repeatability = Repeatability::kAtMostOnce; }},
      {StopReason::kNotIdempotent,
       [](auto& s) { s.call.repeatability = Repeatability::kUndeclared; }},
      {StopReason::kOutOfTries, [](auto& s) { s.counters.tries = 3; }},
      {StopReason::kDeadline,
       [](auto& s) { s.call.deadline = s.now + Seconds(1); }},
      {StopReason::kOutOfTime,
       [](auto& s) { s.policy = MaxElapsed(s.policy, Seconds(1.5)); }},
      {StopReason::kCircuitOpen,
       [](auto& s) { s.call.gate = RetryGate::kFailing; }},
      {StopReason::kThrottled,
       [](auto& s) { s.call.gate = RetryGate::kThrottled; }},
  };
}

TEST(Decide, TakesBackOnlyAnAttemptThatWasNeverSent) {
  for (const Delivery delivery :
       {Delivery::kNeverSent, Delivery::kMayHaveRun}) {
    Situation s;
    s.outcome = {Cause::kNoConnection, delivery, /*retryable=*/true};
    s.call.gate = RetryGate::kReconnecting;
    s.call.repeatability = Repeatability::kUndeclared;
    const bool unsent = delivery == Delivery::kNeverSent;
    EXPECT_EQ(s.Decided().stop.has_value(), !unsent);
    EXPECT_EQ(s.counters.tries, unsent ? 0 : 1);
  }
}

TEST(Decide, EachReasonHoldsAloneAndBeatsAllThatFollowIt) {
  Situation all_that_follow;
  const auto rows = ReasonsToStop();
  for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
    Situation alone;
    row->second(alone);
    EXPECT_EQ(alone.Decided().stop, row->first);
    row->second(all_that_follow);
    EXPECT_EQ(Situation(all_that_follow).Decided().stop, row->first);
  }
}

TEST(Decide, ARetryHasItsDelayAndItsCost) {
  struct Row {
    const char* name;
    Change change;
    absl::Duration delay;
    Cost cost = Cost::kTryAndBudget;
  };
  const std::vector<Row> rows = {
      {"the policy's delay", [](auto&) {}, Seconds(1)},
      {"a pushback",
       [](auto& s) {
         s.outcome.hint = {HintKind::kPushback, Seconds(0)};
       },
       Seconds(0)},
      {"undeclared, and never sent",
       [](auto& s) {
         s.call.repeatability = Repeatability::kUndeclared;
         s.outcome.delivery = Delivery::kNeverSent;
       },
       Seconds(1)},
      {"at most once, and refused",
       [](auto& s) {
         s.call.repeatability = Repeatability::kAtMostOnce;
         s.outcome.delivery = Delivery::kRefused;
       },
       Seconds(1)},
      {"a circuit holds it", [](auto& s) { s.call.gate = RetryGate::kHolding; },
       Seconds(1), Cost::kTry},
      {"a retry is waiting already",
       [](auto& s) { s.call.pending_due = s.now + Seconds(3); }, Seconds(3),
       Cost::kFree},
      {"the server postpones that retry",
       [](auto& s) {
         s.call.pending_due = s.now + Seconds(3);
         s.outcome.hint = {HintKind::kPushback, Seconds(7)};
       },
       Seconds(7), Cost::kFree},
      {"progress restores the tries, and outlasts the breaker",
       [](auto& s) {
         s.counters.tries = 3;
         s.outcome.progress = Progress::kFull;
         s.call.gate = RetryGate::kFailing;
       },
       Seconds(1), Cost::kTry},
  };
  for (const Row& row : rows) {
    Situation situation;
    row.change(situation);
    const NextStep next = situation.Decided();
    EXPECT_EQ(next.stop, std::nullopt) << row.name;
    EXPECT_EQ(next.delay, row.delay) << row.name;
    EXPECT_EQ(next.cost, row.cost) << row.name;
  }
}

TEST(Decide, NoCauseMakesAResendSafeOrLiftsMaxTries) {
  for (int cause = static_cast<int>(Cause::kApplication);
       cause <= static_cast<int>(Cause::kCredentials); ++cause) {
    for (const RetryGate gate : {RetryGate::kOpen, RetryGate::kHolding}) {
      Situation undeclared;
      undeclared.outcome.cause = static_cast<Cause>(cause);
      undeclared.call.gate = gate;
      Situation spent = undeclared;
      undeclared.call.repeatability = Repeatability::kUndeclared;
      spent.counters.tries = 3;
      EXPECT_NE(undeclared.Decided().stop, std::nullopt) << cause;
      EXPECT_NE(spent.Decided().stop, std::nullopt) << cause;
    }
  }
}

TEST(Decide, AStreamThatEndedWithOkKeepsItWhenItCannotGoOn) {
  Situation situation;
  situation.outcome.cause = Cause::kEarlyOk;
  EXPECT_EQ(Situation(situation).Blocked(Obstacle::kKillSwitch).stop,
            StopReason::kSucceeded);
  situation.counters.tries = 3;
  EXPECT_EQ(situation.Decided().stop, StopReason::kSucceeded);
}

TEST(Decide, ADeadlineThatIsReportedJustEarlyIsNotRetried) {
  const auto reason_at = [](absl::Duration before_deadline) {
    Situation situation;
    situation.policy = MaxTries(9);
    situation.outcome.cause = Cause::kDeadline;
    situation.now = situation.call.deadline - before_deadline;
    return situation.Decided().stop;
  };
  EXPECT_EQ(reason_at(Milliseconds(10)), std::nullopt);
  EXPECT_EQ(reason_at(Milliseconds(1)), StopReason::kDeadline);
}

// A hedge can run out of tries while the stream beside it goes on.
TEST(Decide, BackoffDoesNotGrowWithAFailureThatWasNotRetried) {
  Situation situation;
  situation.counters.tries = 3;
  EXPECT_EQ(situation.Decided().stop, StopReason::kOutOfTries);
  situation.outcome.progress = Progress::kHeartbeat;
  EXPECT_EQ(situation.Decided().delay, Seconds(1));
}

TEST(DecideBlocked, OnlyAStreamThatMadeProgressOutlastsTheChannelsTrouble) {
  struct Row {
    Obstacle obstacle;
    StopReason reason;
    bool outlasted;
  };
  for (const Row& row : std::vector<Row>{
           {Obstacle::kCancel, StopReason::kCancelled, false},
           {Obstacle::kDeadline, StopReason::kDeadline, false},
           {Obstacle::kKillSwitch, StopReason::kRetriesDisabled, false},
           {Obstacle::kCannotResume, StopReason::kCommitted, false},
           {Obstacle::kNoThread, StopReason::kNoThread, false},
           {Obstacle::kCircuitOpen, StopReason::kCircuitOpen, true},
           {Obstacle::kTooManyHeld, StopReason::kTooManyHeld, true},
           {Obstacle::kThrottle, StopReason::kThrottled, true},
           {Obstacle::kNoBudget, StopReason::kOutOfBudget, true}}) {
    EXPECT_EQ(Situation().Blocked(row.obstacle).stop, row.reason);
    Situation stream;
    stream.outcome.progress = Progress::kFull;
    EXPECT_EQ(stream.Blocked(row.obstacle).stop.has_value(), !row.outlasted)
        << row.reason;
  }
}

TEST(CallBudget, AResumedStreamIsRefundedOnlyWhatItPaid) {
  const Budget budget = Budget::Tokens(100, 0.1);
  BudgetAccount& account = BudgetAccount::Of(budget);
  for (int i = 0; i < 20; ++i) account.RecordFailure();
  AttemptOutcome broke{Cause::kUnavailable, Delivery::kMayHaveRun, true};
  broke.progress = Progress::kFull;
  CallBudget stream(&account, {});
  for (int resumes = 0; resumes < 10; ++resumes) {
    stream.RecordFailure(broke, {});
    ASSERT_TRUE(stream.TryPayForRetry({}));
  }
  // Ten attempts that made progress are ten successes, and nothing more.
  EXPECT_DOUBLE_EQ(account.share_of_tokens().value(), 0.81);
}

}  // namespace
}  // namespace grpc_retry::internal
