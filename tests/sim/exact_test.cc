// Calls in fake time, where each law has one exact result.
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/sim/payload.h"
#include "tests/sim/scripted_call.h"

namespace grpc_retry::sim {
namespace {

using absl::Milliseconds;
using internal::CallKind;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

Script SucceedsAfter(int milliseconds) {
  Script script;
  script.latency = Milliseconds(milliseconds);
  script.messages = 1;
  return script;
}

Script FailsAfter(int milliseconds, std::optional<int> pushback_ms = {}) {
  Script script;
  script.latency = Milliseconds(milliseconds);
  script.code = grpc::UNAVAILABLE;
  script.pushback_ms = pushback_ms;
  return script;
}

// The second attempt starts 10 ms after the first.
Rule HedgedOnce(const Policy& delays) {
  Rule rule(MaxTries(delays, 5));
  rule.hedging = Hedging{2, Milliseconds(10), std::nullopt};
  return rule;
}

TEST(FakeTime, PaidRetryStartsThoughAHedgeFailsAndTheBudgetIsEmpty) {
  Rule rule = HedgedOnce(Constant(Milliseconds(600)));
  std::vector<int> hooks;
  rule.before_retry = [&](std::unique_ptr<NextAttempt> next) {
    hooks.push_back(next->number());
  };
  // That is enough for the hedge and one retry.
  ScriptedCall call(Options(rule).SetBudget(Budget::Ratio(2, 0)),
                    {FailsAfter(20), FailsAfter(100), SucceedsAfter(1)});
  call.Run();
  EXPECT_THAT(call.starts(), ElementsAre(0, 10, 620));
  EXPECT_THAT(hooks, ElementsAre(2, 3));
  EXPECT_EQ(call.summary().status.error_code(), grpc::OK);
}

TEST(FakeTime, WaitForTheConnectionEndsJustBeforeTheDeadline) {
  Rule rule(Constant(Milliseconds(200)));
  rule.wait_for_connection = absl::Seconds(10);
  ScriptedCall call(rule, {SucceedsAfter(1)}, CallKind::kUnary,
                    Instant(absl::Seconds(1)));
  call.connection().Drop();
  call.Run();
  EXPECT_THAT(call.starts(), ElementsAre(900));
  EXPECT_EQ(call.summary().status.error_code(), grpc::UNAVAILABLE);
  EXPECT_EQ(call.summary().stop_reason, StopReason::kDeadline);
  EXPECT_EQ(call.summary().duration, Milliseconds(900));
}

TEST(FakeTime, CallWithNoThreadEndsAtOnceAndSaysWhy) {
  ScriptedCall call(DefaultPolicy(), {SucceedsAfter(1)});
  call.scheduler().WithholdThreadUntil(Instant::Never());
  call.Run();
  EXPECT_THAT(call.starts(), IsEmpty());
  EXPECT_EQ(call.summary().status.error_code(), grpc::UNAVAILABLE);
  EXPECT_EQ(call.summary().stop_reason, StopReason::kNoThread);
  EXPECT_EQ(call.broken_contract(), "");
}

// An own attempt that ends only when the test says so.
struct IdleOwnAttempt final : internal::OwnAttempt {
  void Cancel() override {}
  void Expire() override {}
  void Finish() override { ++finishes; }
  internal::Headers CopyHeaders() override { return {}; }
  internal::Reply CopyReply() override { return {}; }

  int finishes = 0;
};

TEST(FakeTime, RetryWithNoThreadLeavesTheCallerItsOwnStatus) {
  ScriptedCall call(DefaultPolicy(), {SucceedsAfter(1)});
  call.scheduler().WithholdThreadUntil(Instant::Never());
  IdleOwnAttempt own;
  call.call().StartOwn({}, own, Instant::Never());
  grpc::Status status(grpc::UNAVAILABLE, "down");
  EXPECT_EQ(call.call().OnOwnEnd({status, {}}),
            internal::Call::Answerer::kOwnAttempt);
  EXPECT_EQ(own.finishes, 1);
  EXPECT_EQ(call.summary().status.error_message(), "down");
  EXPECT_EQ(call.summary().stop_reason, StopReason::kNoThread);
  EXPECT_EQ(call.broken_contract(), "");
}

TEST(FakeTime, CallerGetsTheWinnersHeadersThoughALoserEndsLast) {
  Script loser = SucceedsAfter(1000);
  loser.cancel_lag = Milliseconds(5);
  ScriptedCall call(HedgedOnce(Constant({})), {loser, SucceedsAfter(1)});
  call.Run();
  EXPECT_EQ(call.headers_of(), "2");
}

TEST(FakeTime, CancelledOwnAttemptDoesNotTimeOut) {
  Rule rule(DefaultPolicy());
  rule.attempt_timeout = Milliseconds(10);
  ScriptedCall call(rule, {SucceedsAfter(1)});
  IdleOwnAttempt own;
  call.call().StartOwn({}, own, Instant::Never());
  call.call().Cancel();
  call.scheduler().world().Run();
  grpc::Status status = grpc::Status::CANCELLED;
  call.call().OnOwnEnd({status, {}});
  EXPECT_EQ(call.summary().status.error_code(), grpc::CANCELLED);
}

TEST(FakeTime, AtMostOnceIsNotResentAfterATimeoutThatRacesAPushback) {
  Rule rule(DefaultPolicy());
  rule.at_most_once = true;
  rule.attempt_timeout = Milliseconds(10);
  Script late = FailsAfter(11, /*pushback_ms=*/0);
  late.code = grpc::INTERNAL;
  late.cancel_lag = Milliseconds(5);
  ScriptedCall call(rule, {late});
  call.Run();
  EXPECT_THAT(call.starts(), ElementsAre(0));
  EXPECT_EQ(call.summary().stop_reason, StopReason::kAtMostOnce);
}

TEST(FakeTime, PushbackRestartsTheBackoffWhileARetryIsPending) {
  ScriptedCall call(HedgedOnce(Backoff(Milliseconds(100), 2)),
                    {FailsAfter(20), FailsAfter(20, /*pushback_ms=*/1),
                     FailsAfter(0), SucceedsAfter(0)});
  call.Run();
  EXPECT_THAT(call.starts(), ElementsAre(0, 10, 120, 220));
}

TEST(FakeTime, PushbackPastTheDeadlineBindsAHedgeThatFailsLater) {
  ScriptedCall call(HedgedOnce(Constant({})),
                    {FailsAfter(20, /*pushback_ms=*/5000), FailsAfter(20)},
                    CallKind::kUnary, Instant(absl::Seconds(1)));
  call.Run();
  EXPECT_THAT(call.starts(), ElementsAre(0, 10));
  EXPECT_EQ(call.summary().stop_reason, StopReason::kDeadline);
}

TEST(FakeTime, BackoffIsCountedFromTheEndOfALosingHedge) {
  Rule rule = HedgedOnce(Constant(Milliseconds(100)));
  rule.resume = ResumeAfterLastPayload();
  Script breaks = FailsAfter(20);
  breaks.messages = 1;
  Script loser = SucceedsAfter(1000);
  loser.cancel_lag = Milliseconds(5);
  Script ends;
  ends.code = grpc::NOT_FOUND;
  ScriptedCall call(rule, {breaks, loser, ends}, CallKind::kServerStream);
  call.Run();
  EXPECT_THAT(call.starts(), ElementsAre(0, 10, 120));
  EXPECT_EQ(call.summary().time_in_backoff, Milliseconds(95));
}

TEST(FakeTime, HookOfADroppedHedgeDoesNotReleaseALaterAttempt) {
  Rule rule = HedgedOnce(Constant({}));
  rule.resume = ResumeAfterLastPayload();
  std::vector<std::unique_ptr<NextAttempt>> held;
  rule.before_retry = [&](std::unique_ptr<NextAttempt> next) {
    held.push_back(std::move(next));
  };
  Script breaks = FailsAfter(20);
  breaks.messages = 1;
  Script ends;
  ends.code = grpc::NOT_FOUND;
  ScriptedCall call(rule, {breaks, ends}, CallKind::kServerStream);
  call.scheduler().After(Milliseconds(50), [&] { held.at(0).reset(); });
  call.scheduler().After(Milliseconds(100), [&] { held.at(1).reset(); });
  call.Run();
  EXPECT_THAT(call.starts(), ElementsAre(0, 100));
}

}  // namespace
}  // namespace grpc_retry::sim
