#include <atomic>
#include <memory>
#include <string>

#include "grpc_retry/testkit/mock_retrier.h"
#include "tests/core/common.h"

namespace grpc_retry::test {
namespace {

absl::Status Down() { return absl::UnavailableError("down"); }

class Loop : public testing::Test {
 protected:
  Loop() {
    options_.clock = &clock_;
    options_.on_retry = [this](const RetryEvent& event) {
      retries_.push_back(testing::PrintToString(event));
    };
  }

  template <typename Function>
  auto Run(const Policy& policy, Function function) {
    return Retry(policy, std::move(function), options_, &report_);
  }
  absl::Duration Elapsed() { return clock_.Now() - absl::UnixEpoch(); }

  testkit::FakeClock clock_;
  RetryOptions options_;
  RetryReport report_;
  std::vector<std::string> retries_;
};

TEST_F(Loop, ReturnsAMoveOnlyValueAfterFailures) {
  auto result = Run(Backoff(Seconds(1), 2),
                    [](const AttemptContext& context)
                        -> absl::StatusOr<std::unique_ptr<int>> {
                      if (context.attempt < 3) return Down();
                      return std::make_unique<int>(7);
                    });
  EXPECT_EQ(*result.value(), 7);
  EXPECT_EQ(report_.attempts, 3);
  EXPECT_EQ(report_.stop_reason, StopReason::kSucceeded);
  EXPECT_EQ(Elapsed(), Seconds(3));
}

TEST_F(Loop, CallsBackBeforeEachRetryOnly) {
  EXPECT_EQ(Run(MaxTries(Backoff(Seconds(1), 2), 3), Down), Down());
  EXPECT_EQ(report_.stop_reason, StopReason::kOutOfTries);
  EXPECT_THAT(retries_,
              ElementsAre(R"(attempt 1: UNAVAILABLE "down", retrying in 1s)",
                          R"(attempt 2: UNAVAILABLE "down", retrying in 2s)"));
}

TEST_F(Loop, MakesOneAttemptWhenAllowedFewer) {
  for (const int tries : {1, 0, -1}) {
    EXPECT_EQ(Run(MaxTries(tries), Down), Down());
    EXPECT_EQ(report_.attempts, 1);
  }
}

TEST_F(Loop, RetriesEveryErrorUnlessGivenCodesOrAPredicate) {
  const auto invalid = [] { return absl::InvalidArgumentError("no"); };
  options_.codes = {absl::StatusCode::kUnavailable};
  EXPECT_EQ(Run(MaxTries(3), invalid), invalid());
  EXPECT_EQ(report_.stop_reason, StopReason::kPermanent);
  EXPECT_THAT(retries_, IsEmpty());

  options_.retry_if = absl::IsInvalidArgument;
  EXPECT_EQ(Run(MaxTries(3), Down), Down());
  EXPECT_EQ(report_.attempts, 1);
  EXPECT_EQ(Run(MaxTries(3), invalid), invalid());
  EXPECT_EQ(report_.attempts, 3);

  EXPECT_EQ(Retry(MaxTries(4), invalid, {}, &report_), invalid());
  EXPECT_EQ(report_.attempts, 4);
}

TEST_F(Loop, PermanentStopsAtOnceAndLosesItsMark) {
  options_.retry_if = [](const absl::Status&) { return true; };
  const auto result = Run(
      MaxTries(3), []() -> absl::StatusOr<int> { return Permanent(Down()); });
  EXPECT_EQ(result.status(), Down());
  EXPECT_EQ(report_.attempts, 1);
  EXPECT_TRUE(Permanent(absl::OkStatus()).ok());
}

TEST_F(Loop, TimeLimitCountsTheAttemptsToo) {
  EXPECT_EQ(Run(MaxElapsed(Constant(Seconds(1)), Seconds(10)),
                [&] { return clock_.Advance(Seconds(3)), Down(); }),
            Down());
  EXPECT_EQ(report_.stop_reason, StopReason::kOutOfTime);
  EXPECT_EQ(Elapsed(), Seconds(11));
}

TEST_F(Loop, DelayThatWouldOutlastTheDeadlineIsNotSlept) {
  options_.deadline = clock_.Now() + Seconds(5);
  EXPECT_EQ(Run(Constant(Seconds(2)),
                [&](const AttemptContext& context) {
                  EXPECT_EQ(context.deadline, options_.deadline);
                  return Down();
                }),
            Down());
  EXPECT_EQ(report_.stop_reason, StopReason::kDeadline);
  EXPECT_EQ(Elapsed(), Seconds(4));
}

TEST_F(Loop, NoAttemptBeginsAfterTheDeadlineOrACancel) {
  options_.deadline = clock_.Now();
  EXPECT_TRUE(absl::IsDeadlineExceeded(Run(MaxTries(3), Down)));
  options_.cancellation.Cancel();
  EXPECT_TRUE(absl::IsCancelled(Run(MaxTries(3), Down)));
  EXPECT_EQ(report_.attempts, 0);
}

TEST_F(Loop, CancelWakesARealDelayAndKeepsTheError) {
  options_.clock = &Clock::System();
  std::thread canceller;
  options_.on_retry = [&](const RetryEvent&) {
    canceller = std::thread([&] { options_.cancellation.Cancel(); });
  };
  EXPECT_EQ(Run(Constant(Hours(1)), Down), Down());
  canceller.join();
  EXPECT_EQ(report_.stop_reason, StopReason::kCancelled);
  EXPECT_EQ(report_.attempts, 1);
}

TEST_F(Loop, ManyAttemptsKeepAFlatStack) {
  options_.on_retry = nullptr;
  EXPECT_EQ(Run(MaxTries(100000), Down), Down());
  EXPECT_EQ(report_.attempts, 100000);
}

TEST_F(Loop, SharedPolicySeesItsSuccess) {
  ErrorCountBackoff errors(2, Seconds(1), Seconds(64), 1);
  EXPECT_TRUE(Run(errors.policy(), [](const AttemptContext& context) {
                return context.attempt < 4 ? Down() : absl::OkStatus();
              }).ok());
  EXPECT_EQ(errors.count(), 2);
}

TEST_F(Loop, WaitSleepsForThePolicysDelayOrStopsAtOnce) {
  const Policy policy = MaxTries(Backoff(Seconds(1), 2), 5);
  EXPECT_EQ(Wait(policy, 3, options_).delay(), Seconds(4));
  EXPECT_EQ(Wait(policy, 5, options_).stop_reason(), StopReason::kOutOfTries);
  options_.deadline = clock_.Now() + Seconds(7);
  EXPECT_EQ(Wait(policy, 4, options_).stop_reason(), StopReason::kDeadline);
  EXPECT_EQ(Elapsed(), Seconds(4));
}

TEST(Wait, CancelWakesIt) {
  const WaitOptions options;
  std::thread canceller([&] { options.cancellation.Cancel(); });
  EXPECT_EQ(Wait(Constant(Hours(1)), 1, options).stop_reason(),
            StopReason::kCancelled);
  canceller.join();
}

TEST_F(Loop, CursorStartsAgainOnReset) {
  Cursor cursor(MaxElapsed(Backoff(Seconds(1), 2), Minutes(1)), options_);
  EXPECT_EQ(cursor.Next().delay(), Seconds(1));
  EXPECT_EQ(cursor.Next().delay(), Seconds(2));
  clock_.Advance(Hours(1));
  EXPECT_EQ(cursor.Next().stop_reason(), StopReason::kOutOfTime);
  cursor.Reset();
  EXPECT_EQ(cursor.Next().delay(), Seconds(1));
}

TEST(WithRetry, GivesEachAttemptTheWholeMessageAndLogsItsRetries) {
  std::vector<std::string> seen;
  const std::function<absl::Status(std::string &&)> handler =
      WithRetry(MaxTries(2), [&](std::string&& message) {
        seen.push_back(std::move(message));
        return absl::AbortedError("a\nb");
      });
  testing::internal::CaptureStderr();
  EXPECT_TRUE(absl::IsAborted(handler("order")));
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "grpc-retry: attempt 1: ABORTED \"a\\nb\", retrying in 0s\n");
  EXPECT_THAT(seen, ElementsAre("order", "order"));
}

TEST(WithRetry, ServesManyThreadsAtOnce) {
  std::atomic<int> retries{0};
  RetryOptions options;
  options.on_retry = [&](const RetryEvent&) { ++retries; };
  const auto handler = WithRetry(
      FullJitter(AdaptiveBackoff({}, {})),
      [](int& left) -> absl::StatusOr<int> {
        if (left-- > 0) return Down();
        return 7;
      },
      options);
  OnFourThreads([&] {
    for (int i = 0; i < 100; ++i) {
      int failures = 2;
      EXPECT_EQ(handler(failures).value_or(0), 7);
    }
  });
  EXPECT_EQ(retries, 800);
}

TEST(Retriers, EachEndsAsItsNameSays) {
  int runs = 0;
  const auto run = [&](const std::unique_ptr<Retrier>& retrier) {
    runs = 0;
    return retrier->Run([&](const AttemptContext&) { return ++runs, Down(); });
  };
  EXPECT_EQ(run(NewRetrier(MaxTries(3))).attempts, 3);
  EXPECT_EQ(run(testkit::NewOnceRetrier()).status, Down());
  EXPECT_EQ(runs, 1);

  const absl::Status error = absl::AbortedError("given");
  const RetryReport tries = run(testkit::NewOutOfTriesRetrier(error));
  EXPECT_EQ(tries.status, error);
  EXPECT_EQ(tries.stop_reason, StopReason::kOutOfTries);
  EXPECT_EQ(run(testkit::NewOutOfTimeRetrier(error)).stop_reason,
            StopReason::kOutOfTime);
  EXPECT_EQ(runs, 0);
}

TEST(Retriers, MockRecordsItsCallsAndRunsTheFunctionOnce) {
  const testkit::MockRetrier retrier;
  EXPECT_CALL(retrier, Run).Times(1);
  EXPECT_EQ(retrier.Run([](const AttemptContext&) { return Down(); }).status,
            Down());
}

TEST(Delays, RepeatOnlyForASeed) {
  const Policy policy = FullJitter(Constant(Hours(1)));
  SeededRandom first(5);
  SeededRandom second(5);
  EXPECT_EQ(Delays(policy, 4, first), Delays(policy, 4, second));
  EXPECT_NE(Delays(policy, 4), Delays(policy, 4));
  EXPECT_THAT(Delays(policy, 0), IsEmpty());
}

TEST(LoopLimits, TimeoutStartsWithEachRun) {
  testkit::FakeClock clock;
  RetryOptions options;
  options.clock = &clock;
  options.timeout = absl::Milliseconds(2500);
  const auto retrier = NewRetrier(Constant(absl::Seconds(1)), options);
  for (int run = 0; run < 3; ++run) {
    const absl::Time start = clock.Now();
    const RetryReport report = retrier->Run([&](const AttemptContext& context) {
      EXPECT_EQ(context.deadline, start + options.timeout);
      return absl::UnavailableError("");
    });
    EXPECT_EQ(report.attempts, 3);
    EXPECT_EQ(report.stop_reason, StopReason::kDeadline);
  }
}

TEST(LoopLimits, RunsShareOneBudgetWhichSuccessesRefill) {
  RetryOptions options;
  options.budget = Budget::Tokens(6, 1);
  const auto run = [&](const absl::Status& result) {
    RetryReport report;
    Retry(
        MaxTries(9), [&] { return result; }, RetryOptions(options), &report)
        .IgnoreError();
    return report;
  };
  EXPECT_EQ(run(absl::UnavailableError("")).attempts, 3);
  EXPECT_EQ(run(absl::UnavailableError("")).stop_reason,
            StopReason::kOutOfBudget);
  for (int i = 0; i < 3; ++i) run(absl::OkStatus());
  EXPECT_EQ(run(absl::UnavailableError("")).attempts, 2);
}

}  // namespace
}  // namespace grpc_retry::test
