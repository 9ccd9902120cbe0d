// The clock: nothing notices when it steps, and waiting calls leave it alone.
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <ctime>

#include "tests/calls/common.h"

namespace {
// Never negative: the kernel keeps the true time, so a clock that ran ahead
// would make gRPC's timed waits too long.
std::atomic<time_t> seconds_behind{0};
std::atomic<int64_t> clock_readings{0};
}  // namespace

// Replaces the C library's, for gRPC and Abseil too.
extern "C" int clock_gettime(clockid_t clock_id, timespec* tp) noexcept {
  ++clock_readings;
  const auto result =
      static_cast<int>(syscall(SYS_clock_gettime, clock_id, tp));
  if (result == 0 &&
      (clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE)) {
    tp->tv_sec -= seconds_behind;
  }
  return result;
}

namespace grpc_retry::test {
namespace {

enum class Direction { kBack, kForward };

// Less than a step, and more than any test takes.
constexpr absl::Duration kHalfAStep = Minutes(30);

void SetClockBehind(absl::Duration lag) {
  seconds_behind = absl::ToInt64Seconds(lag);
  // Abseil may go on extrapolating its last reading for two seconds.
  Await(
      [] {
        return absl::AbsDuration(
                   absl::Now() -
                   absl::FromChrono(std::chrono::system_clock::now())) <
               kHalfAStep;
      },
      "Abseil to see the step");
}

class ClockStep : public testing::TestWithParam<Direction> {
 protected:
  ClockStep() { SetClockBehind(Hours(forward() ? 1 : 0)); }
  ~ClockStep() override { SetClockBehind(Hours(0)); }

  static bool forward() { return GetParam() == Direction::kForward; }
  // Moves the clock by an hour, the first time.
  static void Step() { SetClockBehind(Hours(forward() ? 0 : 1)); }
  static Handler StepAndFail() {
    return [](Exchange& exchange) {
      Step();
      return Fail()(exchange);
    };
  }
  // With no step, a limit of half a second stops this long before its last try.
  static Policy SlowTries() { return MaxTries(Constant(Milliseconds(50)), 40); }

  static void ExpectHalfAStepLeftInTheRetry(const Rule& rule,
                                            grpc::ClientContext& context) {
    Server server({StepAndFail(), Answer()});
    ASSERT_EQ(CallUnary(server.Connect(rule), context).reply, "hi");
    EXPECT_NEAR(absl::FDivDuration(server.visits().at(1).deadline - absl::Now(),
                                   kHalfAStep),
                1, 0.1);
  }
  static StopReason ReasonUnder(const Rule& rule,
                                grpc::ClientContext& context) {
    Server server({StepAndFail()});
    const CallScope scope(context);
    CallUnary(server.Connect(rule), context);
    return ReasonIn(scope);
  }
  static StopReason ReasonOfLoop(const Policy& policy, absl::Duration timeout) {
    RetryOptions options;
    options.deadline = absl::Now() + timeout;
    RetryReport report;
    Retry(
        policy,
        [] {
          Step();
          return absl::UnavailableError("");
        },
        options, &report)
        .IgnoreError();
    return report.stop_reason;
  }
};
INSTANTIATE_TEST_SUITE_P(, ClockStep,
                         testing::Values(Direction::kBack, Direction::kForward),
                         [](const auto& each) {
                           return each.param == Direction::kBack ? "Back"
                                                                 : "Forward";
                         });

TEST_P(ClockStep, RetryGetsWhatIsLeftOfTheDeadline) {
  grpc::ClientContext context;
  SetTimeout(context, kHalfAStep);
  ExpectHalfAStepLeftInTheRetry(MaxTries(2), context);
}

TEST_P(ClockStep, RetryGetsWhatIsLeftOfTheTimeout) {
  Rule rule(MaxTries(2));
  rule.timeout = kHalfAStep;
  grpc::ClientContext context;
  ExpectHalfAStepLeftInTheRetry(rule, context);
}

TEST_P(ClockStep, DeadlineStillEndsTheRetries) {
  grpc::ClientContext context;
  SetTimeout(context, Milliseconds(500));
  EXPECT_EQ(ReasonUnder(SlowTries(), context), StopReason::kDeadline);
}

TEST_P(ClockStep, TimeoutStillEndsTheRetries) {
  Rule rule(SlowTries());
  rule.timeout = Milliseconds(500);
  grpc::ClientContext context;
  EXPECT_EQ(ReasonUnder(rule, context), StopReason::kDeadline);
}

TEST_P(ClockStep, MaxElapsedStillEndsTheRetries) {
  grpc::ClientContext context;
  EXPECT_EQ(ReasonUnder(MaxElapsed(SlowTries(), Milliseconds(500)), context),
            StopReason::kOutOfTime);
}

TEST_P(ClockStep, MaxElapsedDoesNotEndTheRetriesEarly) {
  grpc::ClientContext context;
  EXPECT_EQ(ReasonUnder(MaxElapsed(MaxTries(3), kHalfAStep), context),
            StopReason::kOutOfTries);
}

TEST_P(ClockStep, BudgetIsNotRefilled) {
  Server server({Fail()});
  // One retry in five seconds.
  const ChannelPtr channel =
      server.Connect(Options(MaxTries(2)).SetBudget(Budget::Ratio(0, 0.3)));
  const auto start = std::chrono::steady_clock::now();
  CallUnary(channel);
  ASSERT_EQ(server.attempts(), 2);
  Step();
  CallUnary(channel);
  const auto refills =
      (std::chrono::steady_clock::now() - start) / std::chrono::seconds(4);
  EXPECT_LE(server.attempts(), 3 + refills);
}

TEST_P(ClockStep, RecordHasTheTrueDurations) {
  Server server({StepAndFail(), Answer()});
  const CallRecord record =
      RecordOfCall(server.Connect(MaxTries(Constant(Milliseconds(1)), 2)));
  const CallSummary call = record.summary.value();
  EXPECT_THAT(
      (std::vector{record.attempts.at(0).duration, record.attempts.at(1).start,
                   record.attempts.at(1).duration, call.duration,
                   call.time_in_backoff}),
      Each(testing::AllOf(testing::Gt(absl::ZeroDuration()),
                          testing::Lt(kHalfAStep))));
}

TEST_P(ClockStep, LoopStillEndsAtItsDeadline) {
  EXPECT_EQ(ReasonOfLoop(SlowTries(), Milliseconds(500)),
            StopReason::kDeadline);
}

TEST_P(ClockStep, LoopStillEndsAtMaxElapsed) {
  EXPECT_EQ(ReasonOfLoop(MaxElapsed(SlowTries(), Milliseconds(500)),
                         absl::InfiniteDuration()),
            StopReason::kOutOfTime);
}

TEST_P(ClockStep, LoopDoesNotEndEarly) {
  EXPECT_EQ(ReasonOfLoop(MaxElapsed(MaxTries(3), kHalfAStep), kHalfAStep),
            StopReason::kOutOfTries);
}

TEST(WaitingCalls, DoNotPollOrStarveAHealthyChannelAndAllEndOnCancel) {
  struct Pending {
    grpc::ClientContext context;
    echo::Note reply;
  };
  constexpr int kCalls = 10'000;
  constexpr int kTries = 100;
  Rule rule(Never());
  rule.wait_for_connection = Hours(1);
  const ReservedPort dead;
  echo::Echo::Stub stub(
      CreateChannel(dead.address(), grpc::InsecureChannelCredentials(), rule));
  const echo::Note request;
  std::vector<Pending> calls(kCalls);
  std::atomic<int> ended{0};
  std::atomic<int> cancelled{0};
  for (Pending& call : calls) {
    stub.async()->Unary(&call.context, &request, &call.reply,
                        [&](const grpc::Status& status) {
                          cancelled += status.error_code() == grpc::CANCELLED;
                          ++ended;
                        });
  }

  // Calls that poll read the clock, so they never leave it quiet for so long.
  Await(
      [&] {
        const int64_t before = clock_readings;
        absl::SleepFor(Milliseconds(500));
        return clock_readings - before < kCalls;
      },
      "the waiting calls to rest");

  std::vector<Handler> script(kTries - 1, Fail());
  script.push_back(Answer());
  Server healthy(script);
  EXPECT_EQ(CallUnary(healthy.Connect(MaxTries(kTries))).reply, "hi");
  EXPECT_EQ(ended, 0);

  for (Pending& call : calls) call.context.TryCancel();
  Await([&] { return ended == kCalls; }, "the cancels");
  EXPECT_EQ(cancelled, kCalls);
}

}  // namespace
}  // namespace grpc_retry::test
