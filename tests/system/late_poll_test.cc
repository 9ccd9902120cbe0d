// A queue's caller may be busy elsewhere when one of its call's timers is due.
#include "grpc_retry/testkit/fake_time.h"
#include "interceptor/src/transport/loop_pool.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

Rule WithAnHourForEachAttempt() {
  Rule rule(MaxTries(2));
  rule.attempt_timeout = Hours(1);
  return rule;
}

Rule HedgedAfterAnHour() { return Hedged({2, Hours(1), std::nullopt}); }

class LatePoll : public testing::TestWithParam<Rule (*)()> {
 protected:
  // Returns once the server has the first attempt. Nobody is polling then.
  void Start(const Server& server, const Options& options) {
    const ChannelPtr channel = server.Connect(options);
    ASSERT_TRUE(channel->WaitForConnected(
        absl::ToChronoTime(absl::Now() + Minutes(1))));
    echo::Echo::Stub(channel)
        .AsyncUnary(&context_, MakeNote("hi"), queue_.get())
        ->Finish(&reply_, &status_, &queue_);
    server.AwaitAttempts(1);
  }
  static void StayAwayPastTheTimer() {
    for (const absl::Duration time : {Hours(1), Minutes(30)}) {
      testkit::AdvanceTime(time);
      Await(
          [] { return internal::NextWorkOfLoops() > internal::Instant::Now(); },
          "the loops to rest");
    }
  }

  Queue queue_;
  grpc::ClientContext context_;
  echo::Note reply_;
  grpc::Status status_;
};
INSTANTIATE_TEST_SUITE_P(, LatePoll,
                         testing::Values(WithAnHourForEachAttempt,
                                         HedgedAfterAnHour));

TEST_P(LatePoll, GetsTheAnswerThatCameInTime) {
  Server server({Answer()});
  Start(server, GetParam()());
  server.AwaitIdle();
  StayAwayPastTheTimer();
  queue_.Next();
  EXPECT_EQ(reply_.text(), "hi");
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(LatePoll, RetriesAFailureThatCameInTime) {
  Server server({Fail(), Answer()});
  Start(server, GetParam()());
  server.AwaitIdle();
  StayAwayPastTheTimer();
  queue_.Next();
  EXPECT_EQ(reply_.text(), "hi");
  EXPECT_EQ(server.attempts(), 2);
}

TEST_P(LatePoll, IsStillSavedFromAServerThatStalls) {
  Server server({Stall(), Answer()});
  Start(server, GetParam()());
  StayAwayPastTheTimer();
  auto polling = InBackground([&] { queue_.Next(); });
  Await(
      [] {
        return internal::NextWorkOfLoops() < internal::Instant::Never() &&
               internal::NextWorkOfLoops() > internal::Instant::Now();
      },
      "the time that the attempt gets back");
  testkit::AdvanceTime(Minutes(31));
  polling.get();
  EXPECT_EQ(reply_.text(), "hi");
  EXPECT_EQ(server.attempts(), 2);
}

TEST_P(LatePoll, EndsIfItWasCancelledMeanwhile) {
  Server server({Stall()});
  Start(server, GetParam()());
  StayAwayPastTheTimer();
  context_.TryCancel();
  queue_.Next();
  EXPECT_EQ(status_.error_code(), grpc::CANCELLED);
  EXPECT_EQ(server.attempts(), 1);
}

}  // namespace
}  // namespace grpc_retry::test
