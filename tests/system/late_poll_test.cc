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
      Await(
          [] { return internal::NextWorkOfLoops() > internal::Instant::Now(); },
          "the loops to rest");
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

// The caller polls until its hedge has reached the server, and then stays away.
// The test itself is the server, so that it can put the two answers in order.
class LatePollAfterAHedge : public testing::Test {
 protected:
  struct Arrival {
    grpc::ServerContext context;
    echo::Note request;
    grpc::ServerAsyncResponseWriter<echo::Note> writer{&context};
  };

  void SetUp() override {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(port_.address(), grpc::InsecureServerCredentials())
        .RegisterService(&service_);
    server_queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    const ChannelPtr channel =
        CreateChannel(port_.address(), grpc::InsecureChannelCredentials(),
                      Options(HedgedAfterAnHour()).AddObserver(watcher_));
    ASSERT_TRUE(channel->WaitForConnected(
        absl::ToChronoTime(absl::Now() + Minutes(1))));
    stub_ = echo::Echo::NewStub(channel);
    stub_->AsyncUnary(&context_, MakeNote("hi"), queue_.get())
        ->Finish(&reply_, &status_, &queue_);
    PollUntilItComes(first_);
    testkit::AdvanceTime(Hours(1));
    PollUntilItComes(hedge_);
  }
  void TearDown() override {
    server_->Shutdown(std::chrono::system_clock::now());
    server_queue_->Shutdown();
    while (HasEvent(*server_queue_)) continue;
  }

  void AnswerFirstAttempt() {
    first_.writer.Finish(first_.request, grpc::Status::OK, this);
    Await([&] { return HasEvent(*server_queue_); }, "the answer to be sent");
    // The client reads its connection in order, so after this it has the
    // answer.
    grpc::ClientContext context;
    ASSERT_EQ(stub_->Download(&context, {})->Finish().error_code(),
              grpc::UNIMPLEMENTED);
  }
  void FailHedgeAndPoll() {
    const int ended = watcher_->attempts;
    hedge_.writer.FinishWithError({grpc::NOT_FOUND, "a lagging replica"}, this);
    Await([&] { return HasEvent(*server_queue_); }, "the failure to be sent");
    watcher_->AwaitAttempts(ended + 1);
    queue_.Next();
  }

  echo::Note reply_;
  grpc::Status status_;

 private:
  static bool HasEvent(grpc::CompletionQueue& queue) {
    void* tag = nullptr;
    bool ok = false;
    return queue.AsyncNext(&tag, &ok, gpr_time_0(GPR_CLOCK_MONOTONIC)) ==
           grpc::CompletionQueue::GOT_EVENT;
  }
  void PollUntilItComes(Arrival& arrival) {
    service_.RequestUnary(&arrival.context, &arrival.request, &arrival.writer,
                          server_queue_.get(), server_queue_.get(), this);
    Await(
        [&] {
          EXPECT_FALSE(HasEvent(*queue_.get()));
          testkit::AdvanceTime(absl::Milliseconds(1));
          return HasEvent(*server_queue_);
        },
        "an attempt");
  }

  const std::shared_ptr<Watcher> watcher_ = std::make_shared<Watcher>();
  const ReservedPort port_;
  echo::Echo::WithAsyncMethod_Unary<echo::Echo::Service> service_;
  std::unique_ptr<grpc::ServerCompletionQueue> server_queue_;
  std::unique_ptr<grpc::Server> server_;
  Arrival first_;
  Arrival hedge_;
  std::unique_ptr<echo::Echo::Stub> stub_;
  Queue queue_;
  grpc::ClientContext context_;
};

TEST_F(LatePollAfterAHedge, GetsTheAnswerThatCameBeforeTheHedgeFailed) {
  AnswerFirstAttempt();
  FailHedgeAndPoll();
  EXPECT_EQ(status_.error_code(), grpc::OK);
  EXPECT_EQ(reply_.text(), "hi");
}

TEST_F(LatePollAfterAHedge, GetsTheHedgesFailureIfNoAnswerCame) {
  FailHedgeAndPoll();
  EXPECT_EQ(status_.error_code(), grpc::NOT_FOUND);
}

// The server answers only once every timer that is due has had its turn.
Handler AnswerOnceTheLoopsRest() {
  return [](Exchange& exchange) {
    Await(
        [] {
          return internal::NextWorkOfLoops() >
                 internal::Instant::Now() + Minutes(1);
        },
        "the loops to rest");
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
