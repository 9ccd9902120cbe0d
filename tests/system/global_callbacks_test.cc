// ClientContext::SetGlobalCallbacks, which a process can call only once.
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

std::atomic<bool> adding_tokens{false};

class AddsToken final : public grpc::ClientContext::GlobalCallbacks {
  void DefaultConstructor(grpc::ClientContext* context) override {
    if (adding_tokens) context->AddMetadata("authorization", "token");
  }
  void Destructor(grpc::ClientContext*) override {}
};

TEST(GlobalCallbacks, HeaderIsSentOnceOnEveryAttempt) {
  static AddsToken* const callbacks = [] {
    auto* const made = new AddsToken;
    grpc::ClientContext::SetGlobalCallbacks(made);
    return made;
  }();
  ASSERT_NE(callbacks, nullptr);
  Server server({Fail(), Answer(), Fail(), Answer()});
  const ChannelPtr channel = server.Connect(MaxTries(2));
  adding_tokens = true;
  CallUnary(channel);
  grpc::ClientContext context;
  RunStream(Kind::kChat, Api::kBlocking, channel, context, {"a"});
  adding_tokens = false;
  ASSERT_EQ(server.attempts(), 4);
  for (const Visit& visit : server.visits()) {
    EXPECT_THAT(visit.Header("authorization"), ElementsAre("token"));
  }
}

}  // namespace
}  // namespace grpc_retry::test
