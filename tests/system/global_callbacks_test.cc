// ClientContext::SetGlobalCallbacks, which a process can call only once.
#include <functional>
#include <future>

#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

// Runs a function for each context that is made while this lives.
class OnNewContext {
 public:
  explicit OnNewContext(std::function<void(grpc::ClientContext&)> run)
      : run_(std::move(run)) {
    [[maybe_unused]] static Callbacks* const callbacks = [] {
      auto* const made = new Callbacks;
      grpc::ClientContext::SetGlobalCallbacks(made);
      return made;
    }();
    current_ = this;
  }
  ~OnNewContext() { current_ = nullptr; }

 private:
  class Callbacks final : public grpc::ClientContext::GlobalCallbacks {
    void DefaultConstructor(grpc::ClientContext* context) override {
      if (const OnNewContext* const current = current_) current->run_(*context);
    }
    void Destructor(grpc::ClientContext*) override {}
  };

  static inline std::atomic<const OnNewContext*> current_{nullptr};
  const std::function<void(grpc::ClientContext&)> run_;
};

TEST(GlobalCallbacks, HeaderIsSentOnceOnEveryAttempt) {
  Server server({Fail(), Answer(), Fail(), Answer()});
  const ChannelPtr channel = server.Connect(MaxTries(2));
  const OnNewContext adds_token([](grpc::ClientContext& context) {
    context.AddMetadata("authorization", "token");
  });
  CallUnary(channel);
  grpc::ClientContext context;
  RunStream(Kind::kChat, Api::kBlocking, channel, context, {"a"});
  ASSERT_EQ(server.attempts(), 4);
  for (const Visit& visit : server.visits()) {
    EXPECT_THAT(visit.Header("authorization"), ElementsAre("token"));
  }
}

// As when a program lists its contexts under a lock, and cancels them under it.
TEST(GlobalCallbacks, MayWaitForACancelOfTheCallersContext) {
  Server server({Stall()});
  Rule rule(MaxTries(2));
  rule.timeout = Hours(1);
  const ChannelPtr channel = server.Connect(rule);
  grpc::ClientContext context;
  SetTimeout(context, Hours(2));
  const OnNewContext waits([&](grpc::ClientContext&) {
    std::async(std::launch::async, [&] { context.TryCancel(); }).get();
  });
  echo::Note reply;
  EXPECT_EQ(echo::Echo::Stub(channel).Unary(&context, {}, &reply).error_code(),
            grpc::CANCELLED);
}

}  // namespace
}  // namespace grpc_retry::test
