// A hedge fails for good when the first attempt's reply has reached the client,
// but the library has not yet seen it. A bare channel would deliver that reply.
#include "grpc_retry/testkit/fake_time.h"
#include "grpcpp/generic/async_generic_service.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

// Keeps a call from handling its next event, once its hedge has ended.
class HedgeBlocker final : public Observer {
 public:
  void OnAttemptEnd(absl::string_view, const AttemptRecord& attempt) override {
    if (!attempt.hedge) return;
    hedge_has_ended = true;
    Await([&] { return !blocks; }, "the test to release the call");
  }

  std::atomic<bool> hedge_has_ended{false};
  std::atomic<bool> blocks{true};
};

// The test itself is the server, so that it can put the two answers in order.
class LateReply : public testing::Test {
 protected:
  struct Arrival {
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream{&context};
  };

  void SetUp() override {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(port_.address(), grpc::InsecureServerCredentials())
        .RegisterService(&other_methods_)
        .RegisterAsyncGenericService(&service_);
    server_queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    const ChannelPtr channel = CreateChannel(
        port_.address(), grpc::InsecureChannelCredentials(),
        Options()
            .SetMethodRule("echo.Echo", "Unary", Hedged({2, Hours(1), {}}))
            .AddObserver(blocker_));
    ASSERT_TRUE(channel->WaitForConnected(
        absl::ToChronoTime(absl::Now() + Minutes(1))));
    stub_ = echo::Echo::NewStub(channel);
  }
  void TearDown() override {
    server_->Shutdown(std::chrono::system_clock::now());
    server_queue_->Shutdown();
    while (HasEvent(*server_queue_)) continue;
  }

  // A queue's caller polls until its hedge has reached the server, and then
  // stays away.
  void AwaitBothAttempts() {
    PollUntilItComes(first_);
    testkit::AdvanceTime(Hours(1));
    PollUntilItComes(hedge_);
  }
  void AnswerFirstAttempt(grpc::StatusCode code) {
    End(first_, "first", code);
    // The client reads its connection in order, so after this it has the
    // answer.
    grpc::ClientContext context;
    ASSERT_EQ(stub_->Download(&context, {})->Finish().error_code(),
              grpc::UNIMPLEMENTED);
  }
  void FailHedge(const std::optional<std::string>& reply,
                 grpc::StatusCode code) {
    End(hedge_, reply, code);
    Await([&] { return blocker_->hedge_has_ended.load(); }, "the hedge to end");
  }

  const std::shared_ptr<HedgeBlocker> blocker_ =
      std::make_shared<HedgeBlocker>();
  const ReservedPort port_;
  std::unique_ptr<echo::Echo::Stub> stub_;
  Queue queue_;
  grpc::ClientContext context_;
  const echo::Note request_ = MakeNote("hi");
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
    service_.RequestCall(&arrival.context, &arrival.stream, server_queue_.get(),
                         server_queue_.get(), this);
    Await(
        [&] {
          EXPECT_FALSE(HasEvent(*queue_.get()));
          testkit::AdvanceTime(absl::Milliseconds(1));
          return HasEvent(*server_queue_);
        },
        "an attempt");
  }
  void End(Arrival& arrival, const std::optional<std::string>& reply,
           grpc::StatusCode code) {
    if (reply) {
      arrival.stream.WriteAndFinish(Serialize(MakeNote(*reply)), {}, {code, ""},
                                    this);
    } else {
      arrival.stream.Finish({code, ""}, this);
    }
    Await([&] { return HasEvent(*server_queue_); }, "the status to be sent");
  }

  echo::Echo::WithGenericMethod_Unary<echo::Echo::Service> other_methods_;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> server_queue_;
  std::unique_ptr<grpc::Server> server_;
  Arrival first_;
  Arrival hedge_;
};

// The reply waits in the queue, since the caller is not polling.
class LateReplyOnAQueue : public LateReply {
 protected:
  void SetUp() override {
    LateReply::SetUp();
    blocker_->blocks = false;
    stub_->AsyncUnary(&context_, request_, queue_.get())
        ->Finish(&reply_, &status_, &queue_);
    AwaitBothAttempts();
  }
};

TEST_F(LateReplyOnAQueue, BeatsTheHedgesFailure) {
  AnswerFirstAttempt(grpc::OK);
  FailHedge(std::nullopt, grpc::NOT_FOUND);
  queue_.Next();
  EXPECT_EQ(status_.error_code(), grpc::OK);
  EXPECT_EQ(reply_.text(), "first");
}

TEST_F(LateReplyOnAQueue, BeatsAHedgeThatRepliedAndThenFailed) {
  AnswerFirstAttempt(grpc::OK);
  FailHedge("hedge", grpc::UNAVAILABLE);
  queue_.Next();
  EXPECT_EQ(status_.error_code(), grpc::OK);
  EXPECT_EQ(reply_.text(), "first");
}

TEST_F(LateReplyOnAQueue, LosesIfItsOwnStatusIsAFailure) {
  AnswerFirstAttempt(grpc::INTERNAL);
  FailHedge(std::nullopt, grpc::NOT_FOUND);
  queue_.Next();
  EXPECT_EQ(status_.error_code(), grpc::NOT_FOUND);
}

TEST_F(LateReplyOnAQueue, IsNotWaitedFor) {
  FailHedge(std::nullopt, grpc::NOT_FOUND);
  queue_.Next();
  EXPECT_EQ(status_.error_code(), grpc::NOT_FOUND);
}

// The reply waits for the call, which is busy with the hedge's failure.
class LateReplyToAReactor : public LateReply, grpc::ClientUnaryReactor {
 protected:
  void SetUp() override {
    LateReply::SetUp();
    stub_->async()->Unary(&context_, &request_, &reply_, this);
    StartCall();
    AwaitBothAttempts();
    FailHedge(std::nullopt, grpc::NOT_FOUND);
  }
  void ReleaseAndAwaitTheCall() {
    blocker_->blocks = false;
    Await([&] { return done_.load(); }, "the call");
  }

  bool got_headers_ = false;

 private:
  void OnReadInitialMetadataDone(bool ok) override { got_headers_ = ok; }
  void OnDone(const grpc::Status& status) override {
    status_ = status;
    done_ = true;
  }

  std::atomic<bool> done_{false};
};

TEST_F(LateReplyToAReactor, BeatsTheHedgesFailure) {
  AnswerFirstAttempt(grpc::OK);
  ReleaseAndAwaitTheCall();
  EXPECT_EQ(status_.error_code(), grpc::OK);
  EXPECT_TRUE(got_headers_);
  EXPECT_EQ(reply_.text(), "first");
}

TEST_F(LateReplyToAReactor, LosesIfItsOwnStatusIsAFailure) {
  AnswerFirstAttempt(grpc::INTERNAL);
  ReleaseAndAwaitTheCall();
  EXPECT_EQ(status_.error_code(), grpc::NOT_FOUND);
}

TEST_F(LateReplyToAReactor, IsNotWaitedFor) {
  ReleaseAndAwaitTheCall();
  EXPECT_EQ(status_.error_code(), grpc::NOT_FOUND);
}

}  // namespace
}  // namespace grpc_retry::test
