#include "interceptor/src/bridge/channel_link.h"

#include <string>
#include <utility>

namespace grpc_retry::internal {
namespace {

// The attempt whose interceptors this thread is making.
struct NewAttempt {
  const Factory* ours;
  const RpcInfo* info;
};
thread_local NewAttempt new_attempt{};

class ChannelAttemptFactory final : public AttemptFactory {
 public:
  ChannelAttemptFactory(ChannelLink& link, const Factory& ours, RpcInfo& info,
                        absl::string_view method,
                        std::shared_ptr<LaterInterceptors> later)
      : channel_(ChannelOf(info).shared_from_this()),
        connection_(link.connection(*channel_)),
        ours_(ours),
        later_(std::move(later)),
        calls_(info, method),
        settings_(*info.client_context()) {}

  grpc::Channel& channel() override { return *channel_; }
  ConnectionWatcher* connection() override { return connection_; }
  bool has_parent() const override { return settings_.has_parent(); }

  void Configure(grpc::ClientContext& context) const override {
    settings_.ApplyTo(context);
  }

  std::unique_ptr<grpc::GenericClientAsyncResponseReader> PrepareUnary(
      grpc::ClientContext& context, const grpc::ByteBuffer& request,
      grpc::CompletionQueue* queue) override {
    auto call = calls_.PrepareUnary(context, request, queue);
    AddLaterInterceptors(RpcInfoOf(context));
    return call;
  }

  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareStream(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) override {
    auto call = calls_.PrepareStream(context, queue);
    AddLaterInterceptors(RpcInfoOf(context));
    return call;
  }

  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareUnseen(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) override {
    auto call = calls_.PrepareStream(context, queue);
    ReleaseChannel(context);
    return call;
  }

  bool IsTrailersOnly(grpc::ClientContext& context) const override {
    return internal::IsTrailersOnly(context.c_call());
  }

 private:
  void AddLaterInterceptors(RpcInfo& info) const {
    if (later_ == nullptr) return;
    const NewAttempt outer = std::exchange(new_attempt, {&ours_, &info});
    for (Factory* const factory : FactoriesAfter(ours_, *channel_)) {
      if (auto* const made = factory->CreateClientInterceptor(&info)) {
        InterceptorsOf(info).emplace_back(made);
      }
    }
    new_attempt = outer;
    later_->Surround(InterceptorsOf(info));
  }

  const std::shared_ptr<grpc::Channel> channel_;
  ConnectionWatcher* const connection_;
  const Factory& ours_;
  const std::shared_ptr<LaterInterceptors> later_;
  const BareCalls calls_;
  const ContextSettings settings_;
};

}  // namespace

[[gnu::hot]] ConnectionWatcher* ChannelLink::connection(
    grpc::Channel& channel) {
  std::call_once(examined_, [&] {
    if (CanConnect(channel)) watcher_ = std::make_shared<ConnectionWatcher>();
  });
  return watcher_.get();
}

std::unique_ptr<AttemptFactory> ChannelLink::NewAttemptFactory(
    RpcInfo& info, absl::string_view method,
    std::shared_ptr<LaterInterceptors> later) {
  return std::make_unique<ChannelAttemptFactory>(*this, factory_, info, method,
                                                 std::move(later));
}

[[gnu::hot]] bool ChannelLink::IsOwnAttempt(RpcInfo& info) const {
  return IsAttempt(info) && new_attempt.ours == &factory_;
}

[[gnu::hot]] bool ChannelLink::IsAttempt(RpcInfo& info) {
  return new_attempt.info == &info;
}

}  // namespace grpc_retry::internal
