// Services in a row, each of which retries its call to the next.
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

using Forward = std::function<grpc::Status(grpc::ServerContext&)>;

// A service behind our server interceptor, whose handler is `forward`.
class Middle final : private echo::Echo::Service {
 public:
  explicit Middle(Forward forward) : forward_(std::move(forward)) {
    std::vector<
        std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>>
        factories;
    factories.push_back(NewServerInterceptorFactory());
    grpc::ServerBuilder builder;
    builder.experimental().SetInterceptorCreators(std::move(factories));
    server_ = builder
                  .AddListeningPort(port_.address(),
                                    grpc::InsecureServerCredentials())
                  .RegisterService(this)
                  .BuildAndStart();
  }

  ChannelPtr Connect(const Options& options) const {
    return CreateChannel(port_.address(), grpc::InsecureChannelCredentials(),
                         options);
  }
  ChannelPtr ConnectWithBuiltInRetry() const {
    grpc::ChannelArguments arguments;
    arguments.SetServiceConfigJSON(R"({"methodConfig": [{"name": [{}],
        "retryPolicy": {"maxAttempts": 5, "initialBackoff": "0.01s",
        "maxBackoff": "0.01s", "backoffMultiplier": 1,
        "retryableStatusCodes": ["UNAVAILABLE"]}}]})");
    return grpc::CreateCustomChannel(
        port_.address(), grpc::InsecureChannelCredentials(), arguments);
  }

 private:
  grpc::Status Unary(grpc::ServerContext* context, const echo::Note*,
                     echo::Note*) override {
    return forward_(*context);
  }

  const Forward forward_;
  const ReservedPort port_;
  std::unique_ptr<grpc::Server> server_;
};

Forward OnItsThread(const ChannelPtr& next) {
  return [next](grpc::ServerContext&) { return CallUnary(next).status; };
}

Forward AsAChildOnAnotherThread(const ChannelPtr& next) {
  return [next](grpc::ServerContext& served) {
    const auto child = grpc::ClientContext::FromServerContext(served);
    return InBackground([&] { return CallUnary(next, *child).status; }).get();
  };
}

TEST(ChainOfServices, OnlyTheOneAboveTheFailureRetries) {
  for (const auto forward : {OnItsThread, AsAChildOnAnotherThread}) {
    Server last({Fail()});
    const Middle second(forward(last.Connect(MaxTries(5))));
    const Middle first(forward(second.Connect(MaxTries(5))));
    EXPECT_EQ(CallUnary(first.Connect(MaxTries(5))).status.error_message(),
              "failure 5");
    EXPECT_EQ(last.attempts(), 5);
  }
}

TEST(ChainOfServices, ThePresetsBreakerAddsNoAttempt) {
  Server last({Fail()});
  const Middle second(
      OnItsThread(last.Connect(RecommendedOptions().SetIdempotent())));
  const Middle first(
      OnItsThread(second.Connect(RecommendedOptions().SetIdempotent())));
  EXPECT_EQ(
      CallUnary(first.Connect(RecommendedOptions().SetIdempotent())).code(),
      grpc::UNAVAILABLE);
  EXPECT_EQ(last.attempts(), 5);
}

TEST(ChainOfServices, BuiltInRetryObeysToo) {
  Server last({Fail()});
  const Middle middle(OnItsThread(last.Connect(MaxTries(5))));
  EXPECT_EQ(CallUnary(middle.ConnectWithBuiltInRetry()).code(),
            grpc::UNAVAILABLE);
  EXPECT_EQ(last.attempts(), 5);
}

TEST(ChainOfServices, ClientRetriesWhatTheHandlerNeverRetried) {
  Server last({Fail(), Answer()});
  const Middle middle(OnItsThread(last.Connect(Never())));
  EXPECT_EQ(CallUnary(middle.Connect(MaxTries(2))).code(), grpc::OK);
}

TEST(ChainOfServices, ClientRetriesAFailureAfterARetryThatSucceeded) {
  Server last({Fail(), Answer()});
  const Middle middle([next = last.Connect(MaxTries(2))](grpc::ServerContext&) {
    CallUnary(next);
    return grpc::Status(grpc::UNAVAILABLE, "its own");
  });
  EXPECT_EQ(RecordOfCall(middle.Connect(MaxTries(3))).summary->attempts, 3);
}

TEST(ChainOfServices, HandlersOwnPushbackAndSuccessAreLeftAlone) {
  Server last({Fail()});
  std::atomic<int> handled{0};
  const Middle middle(
      [&, next = last.Connect(MaxTries(2))](grpc::ServerContext& served) {
        const grpc::Status status = CallUnary(next).status;
        if (++handled > 1) return grpc::Status::OK;
        served.AddTrailingMetadata("grpc-retry-pushback-ms", "1");
        return grpc::Status(status);
      });
  grpc::ClientContext context;
  EXPECT_EQ(CallUnary(middle.Connect(MaxTries(2)), context).code(), grpc::OK);
  EXPECT_THAT(
      ValuesOf(context.GetServerTrailingMetadata(), "grpc-retry-pushback-ms"),
      IsEmpty());
}

}  // namespace
}  // namespace grpc_retry::test
