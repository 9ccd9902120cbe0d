// What users can see of their calls.
#include <sstream>

#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

template <typename T>
std::string Print(const T& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

TEST(Record, PrintsALineForEachAttemptAndTheEnd) {
  CallRecord record;
  record.attempts.push_back({1,
                             false,
                             {grpc::UNAVAILABLE, "a\nb\x1b[2J"},
                             absl::ZeroDuration(),
                             absl::Microseconds(1234),
                             Milliseconds(100)});
  record.attempts.push_back(
      {2, true, grpc::Status::OK, Milliseconds(101), Milliseconds(2), {}});
  record.summary.emplace();
  record.summary->attempts = 2;
  record.summary->duration = Milliseconds(103);
  EXPECT_EQ(
      Print(record),
      "attempt 1 at 0s took 1.23ms: UNAVAILABLE \"a\\nb\\x1b[2J\", retrying "
      "in 100ms\n"
      "attempt 2 (hedge) at 101ms took 2ms: OK\n"
      "OK after 2 attempts in 103ms (succeeded)\n");
}

TEST(LoggingObserver, LogsOnlyRetriesAndTheirCalls) {
  Server server({Answer(), Fail(grpc::INVALID_ARGUMENT), Fail()});
  Texts lines;
  const ChannelPtr channel = server.Connect(
      Options(MaxTries(3))
          .AddObserver(NewLoggingObserver(
              [&](absl::string_view line) { lines.emplace_back(line); })));
  CallUnary(channel);
  CallUnary(channel);
  EXPECT_THAT(lines, IsEmpty());
  CallUnary(channel);
  EXPECT_THAT(lines, ElementsAre(HasSubstr("/echo.Echo/Unary: attempt 1"),
                                 HasSubstr("\"failure 4\", retrying"),
                                 HasSubstr("after 3 attempts")));
}

TEST(Counters, AddUpEachMethodsCalls) {
  Server server({Fail(), Answer(), Fail()});
  const auto counters = std::make_shared<Counters>();
  const ChannelPtr channel = server.Connect(
      Options(MaxTries(Constant(Milliseconds(2)), 3)).AddObserver(counters));
  CallUnary(channel);
  CallUnary(channel);
  const auto snapshot = counters->Snapshot();
  ASSERT_EQ(snapshot.size(), 1u);
  const MethodCounts& counts = snapshot.at("/echo.Echo/Unary");
  EXPECT_EQ(counts.calls, 2);
  EXPECT_EQ(counts.attempts, 5);
  EXPECT_EQ(counts.retries, 3);
  EXPECT_GE(counts.time_in_backoff, Milliseconds(5));
  EXPECT_THAT(counts.stop_reasons,
              ElementsAre(testing::Pair(StopReason::kSucceeded, 1),
                          testing::Pair(StopReason::kOutOfTries, 1)));
}

}  // namespace
}  // namespace grpc_retry::test
