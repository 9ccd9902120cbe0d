#include <atomic>
#include <deque>
#include <future>
#include <thread>
#include <vector>

#include "tests/core/common.h"

namespace grpc_retry {
namespace {

using Finisher = std::function<void(absl::Status)>;

absl::Status Busy() { return absl::UnavailableError("busy"); }

// Setting a promise twice would end the test, so `done` comes at most once.
template <typename Attempt>
std::future<RetryReport> StartLoop(const Policy& policy, Attempt attempt,
                                   const RetryOptions& options = {}) {
  const auto ended = std::make_shared<std::promise<RetryReport>>();
  RetryAsync(
      policy, std::move(attempt),
      [ended](const RetryReport& report) { ended->set_value(report); },
      options);
  return ended->get_future();
}

void FailsAlways(const AttemptContext& /*context*/, const Finisher& finish) {
  finish(Busy());
}

TEST(RetryAsync, ThatSucceedsAtOnceIsDoneBeforeItReturns) {
  int attempts = 0;
  RetryAsync(
      DefaultPolicy(),
      [](const AttemptContext&, const Finisher& finish) {
        finish(absl::OkStatus());
        finish(Busy());
      },
      [&](const RetryReport& report) { attempts += report.attempts; });
  EXPECT_EQ(attempts, 1);
}

TEST(RetryAsync, DecidesAsRetryDoes) {
  for (const absl::Status& error :
       {Busy(), absl::AbortedError(""), Permanent(Busy()), NotYet()}) {
    testkit::FakeClock clocks[2];
    RetryOptions options;
    options.codes = {absl::StatusCode::kUnavailable};
    options.timeout = absl::Seconds(10);
    const Policy policy = Backoff(absl::Seconds(1), 2);
    options.clock = &clocks[0];
    RetryReport blocking;
    Retry(
        policy, [&] { return error; }, options, &blocking)
        .IgnoreError();
    options.clock = &clocks[1];
    const RetryReport report =
        StartLoop(
            policy,
            [&](const AttemptContext&, const Finisher& finish) {
              finish(error);
            },
            options)
            .get();
    EXPECT_EQ(report.status, blocking.status);
    EXPECT_EQ(report.attempts, blocking.attempts);
    EXPECT_EQ(report.stop_reason, blocking.stop_reason);
    EXPECT_EQ(clocks[1].Now(), clocks[0].Now());
  }
}

TEST(RetryAsync, EndsWithAnErrorIfAnAttemptDropsItsFinish) {
  const RetryReport report =
      StartLoop(DefaultPolicy(), [](const AttemptContext&, const Finisher&) {
      }).get();
  EXPECT_TRUE(absl::IsInternal(report.status));
  EXPECT_EQ(report.attempts, 1);
}

TEST(RetryAsync, IsWokenByACancelAndLetsGoOfItsFunctions) {
  const RetryOptions options;
  auto owned = std::make_shared<int>();
  const std::weak_ptr<int> watched = owned;
  auto loop = StartLoop(
      Constant(absl::Hours(1)),
      [owned = std::move(owned)](const AttemptContext&,
                                 const Finisher& finish) { finish(Busy()); },
      options);
  options.cancellation.Cancel();
  const RetryReport report = loop.get();
  EXPECT_EQ(report.stop_reason, StopReason::kCancelled);
  EXPECT_EQ(report.status, Busy());
  while (!watched.expired()) std::this_thread::yield();
}

TEST(RetryAsync, DoesNotRecurseOnAnExecutorThatRunsTasksAtOnce) {
  RetryOptions options;
  options.schedule = [](absl::Duration, const std::function<void()>& task) {
    task();
  };
  EXPECT_EQ(StartLoop(MaxTries(100'000), FailsAlways, options).get().attempts,
            100'000);
}

TEST(RetryAsync, UsesTheCallersTimerAndEndsIfThatDropsItsTask) {
  std::deque<std::function<void()>> tasks;
  std::vector<absl::Duration> delays;
  RetryOptions options;
  options.schedule = [&](absl::Duration delay, std::function<void()> task) {
    delays.push_back(delay);
    tasks.push_back(std::move(task));
  };
  auto loop = StartLoop(Backoff(absl::Hours(1), 2), FailsAlways, options);
  tasks.front()();
  tasks.clear();
  const RetryReport report = loop.get();
  EXPECT_EQ(report.attempts, 2);
  EXPECT_EQ(report.stop_reason, StopReason::kCancelled);
  EXPECT_THAT(delays, testing::ElementsAre(absl::Hours(1), absl::Hours(2)));
}

TEST(RetryAsync, IsDoneOnceWhenFinishesAndCancelsRace) {
  for (int round = 0; round < 20; ++round) {
    const RetryOptions options;
    std::vector<std::future<RetryReport>> loops;
    loops.reserve(20);
    for (int i = 0; i < 20; ++i) {
      loops.push_back(StartLoop(
          Constant(absl::Microseconds(i * 10)),
          [](const AttemptContext&, Finisher finish) {
            std::thread([finish = std::move(finish)] {
              finish(Busy());
            }).detach();
          },
          options));
    }
    options.cancellation.Cancel();
    for (auto& loop : loops)
      EXPECT_EQ(loop.get().stop_reason, StopReason::kCancelled);
  }
}

TEST(NotYet, PollsWithinThePolicyAndSpendsNoBudget) {
  RetryOptions options;
  options.budget = Budget::Tokens(1, 0.1);
  options.retry_if = [](const absl::Status&) { return false; };
  options.on_retry = [](const RetryEvent& event) { ADD_FAILURE() << event; };
  const auto poll = [](const AttemptContext& context) -> absl::StatusOr<int> {
    if (context.attempt < 50) return NotYet();
    return context.attempt;
  };
  EXPECT_EQ(Retry(MaxTries(50), poll, options).value(), 50);
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(Retry(MaxTries(49), poll, options).status()));
}

}  // namespace
}  // namespace grpc_retry
