// A queue's caller may be busy elsewhere when one of its call's timers is due.
#include "grpc_retry/testkit/fake_time.h"
#include "tests/calls/common.h"
#include "tests/system/loops.h"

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
  void Start(const Server& server, Options options) {
    const ChannelPtr channel = server.Connect(options.AddObserver(watcher_));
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
      AwaitLoopsAtRest();
    }
  }

  // Only a call with an attempt timeout moves on while nobody polls.
  void AwaitFirstAnswer(const Server& server) {
    server.AwaitIdle();
    if (GetParam() == WithAnHourForEachAttempt) {
      Await([&] { return watcher_->calls == 1; }, "the call to end");
    }
  }

  const std::shared_ptr<Watcher> watcher_ = std::make_shared<Watcher>();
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
  const CallScope scope(context_);
  Start(server, GetParam()());
  server.Drain();
  AwaitFirstAnswer(server);
  StayAwayPastTheTimer();
  queue_.Next();
  EXPECT_EQ(reply_.text(), "hi");
  EXPECT_EQ(scope.record().attempts.size(), 1u);
}

TEST_P(LatePoll, RetriesAFailureThatCameInTime) {
  Server server({Fail(), Answer()});
  Start(server, GetParam()());
  AwaitFirstAnswer(server);
  StayAwayPastTheTimer();
  queue_.Next();
  EXPECT_EQ(reply_.text(), "hi");
  EXPECT_EQ(server.attempts(), 2);
}

TEST_P(LatePoll, IsStillSavedFromAServerThatStalls) {
  Server server({Stall(), Answer()});
  Start(server, GetParam()());
  StayAwayPastTheTimer();
  queue_.Next();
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
}

// The server answers only once every timer that is due has had its turn.
Handler AnswerOnceTheLoopsRest() {
  return [](Exchange& exchange) {
    AwaitLoopsAtRest(Minutes(1));
    return Answer()(exchange);
  };
}

TEST_P(LatePoll, TimeBeforeAPreparedCallIsSentDoesNotCount) {
  Server server({AnswerOnceTheLoopsRest()});
  const auto call =
      echo::Echo::Stub(server.Connect(GetParam()()))
          .PrepareAsyncUnary(&context_, MakeNote("hi"), queue_.get());
  testkit::AdvanceTime(Hours(2));
  call->StartCall();
  call->Finish(&reply_, &status_, &queue_);
  queue_.Next();
  EXPECT_EQ(reply_.text(), "hi");
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(LatePoll, TimeBeforeAReactorIsStartedDoesNotCount) {
  struct Reactor final : grpc::ClientUnaryReactor {
    void OnDone(const grpc::Status& /*status*/) override { done = true; }
    std::atomic<bool> done{false};
  } reactor;
  Server server({AnswerOnceTheLoopsRest()});
  const ChannelPtr channel = server.Connect(GetParam()());
  const echo::Note request = MakeNote("hi");
  echo::Echo::Stub(channel).async()->Unary(&context_, &request, &reply_,
                                           &reactor);
  testkit::AdvanceTime(Hours(2));
  reactor.StartCall();
  Await([&] { return reactor.done.load(); }, "the call");
  EXPECT_EQ(reply_.text(), "hi");
  EXPECT_EQ(server.attempts(), 1);
}

}  // namespace
}  // namespace grpc_retry::test
