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

// What the attempts of one call share, whichever channel they are on.
class Pattern {
 public:
  Pattern(ChannelLink& link, const Factory& ours, RpcInfo& info,
          std::shared_ptr<LaterInterceptors> later)
      : channel_(ChannelOf(info).shared_from_this()),
        link_(link),
        ours_(ours),
        later_(std::move(later)),
        settings_(*info.client_context()) {}

  grpc::Channel& channel() const { return *channel_; }
  ChannelLink& link() const { return link_; }
  const ContextSettings& settings() const { return settings_; }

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

 private:
  const std::shared_ptr<grpc::Channel> channel_;
  ChannelLink& link_;
  const Factory& ours_;
  const std::shared_ptr<LaterInterceptors> later_;
  const ContextSettings settings_;
};

// All but the channel on which the calls are made.
class PatternedFactory : public AttemptFactory {
 public:
  grpc::Channel& channel() final { return pattern().channel(); }
  ConnectionWatcher* connection() final {
    return pattern().link().connection(channel());
  }
  bool has_parent() const final { return pattern().settings().has_parent(); }
  std::string target() override { return TargetIfItConnects(channel()); }
  RoutePool& routes() final { return pattern().link().routes(); }
  std::shared_ptr<AttemptFactory> On(
      RouteId route, std::shared_ptr<grpc::Channel> channel) final;

  void Configure(grpc::ClientContext& context) const override {
    pattern().settings().ApplyTo(context);
  }

  std::unique_ptr<grpc::GenericClientAsyncResponseReader> PrepareUnary(
      grpc::ClientContext& context, const grpc::ByteBuffer& request,
      grpc::CompletionQueue* queue) final {
    auto call = calls().PrepareUnary(context, request, queue);
    pattern().AddLaterInterceptors(RpcInfoOf(context));
    return call;
  }

  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareStream(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) final {
    auto call = calls().PrepareStream(context, queue);
    pattern().AddLaterInterceptors(RpcInfoOf(context));
    return call;
  }

  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareUnseen(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) final {
    auto call = calls().PrepareStream(context, queue);
    ReleaseChannel(context);
    return call;
  }

  bool IsTrailersOnly(grpc::ClientContext& context) const final {
    return internal::IsTrailersOnly(context.c_call());
  }

 private:
  virtual const Pattern& pattern() const = 0;
  virtual const BareCalls& calls() const = 0;
};

class PrimaryFactory final : public PatternedFactory {
 public:
  PrimaryFactory(ChannelLink& link, const Factory& ours, RpcInfo& info,
                 absl::string_view method,
                 std::shared_ptr<LaterInterceptors> later)
      : pattern_(link, ours, info, std::move(later)), calls_(info, method) {}

 private:
  const Pattern& pattern() const override { return pattern_; }
  const BareCalls& calls() const override { return calls_; }

  const Pattern pattern_;
  const BareCalls calls_;
};

class RouteFactory final : public PatternedFactory {
 public:
  RouteFactory(const Pattern& pattern, const BareCalls& like, RouteId route,
               std::shared_ptr<grpc::Channel> channel)
      : pattern_(pattern),
        route_(route),
        channel_(std::move(channel)),
        calls_(like, *channel_) {}

  std::string target() override { return TargetIfItConnects(*channel_); }
  // No attempt may wait for a spare that cannot connect, as the primary can.
  void Configure(grpc::ClientContext& context) const override {
    PatternedFactory::Configure(context);
    if (route_ == RouteId::kSpare) context.set_wait_for_ready(false);
  }

 private:
  const Pattern& pattern() const override { return pattern_; }
  const BareCalls& calls() const override { return calls_; }

  const Pattern& pattern_;
  const RouteId route_;
  const std::shared_ptr<grpc::Channel> channel_;
  const BareCalls calls_;
};

std::shared_ptr<AttemptFactory> PatternedFactory::On(
    RouteId route, std::shared_ptr<grpc::Channel> channel) {
  return std::make_shared<RouteFactory>(pattern(), calls(), route,
                                        std::move(channel));
}

}  // namespace

[[gnu::hot]] ConnectionWatcher* ChannelLink::connection(
    grpc::Channel& channel) {
  std::call_once(examined_, [&] {
    if (CanConnect(channel))
      watcher_ = std::make_shared<ConnectionWatcher>(backoff_);
  });
  return watcher_.get();
}

std::shared_ptr<AttemptFactory> ChannelLink::NewAttemptFactory(
    RpcInfo& info, absl::string_view method,
    std::shared_ptr<LaterInterceptors> later) {
  return std::make_shared<PrimaryFactory>(*this, factory_, info, method,
                                          std::move(later));
}

[[gnu::hot]] bool ChannelLink::IsOwnAttempt(RpcInfo& info) const {
  return IsAttempt(info) && new_attempt.ours == &factory_;
}

[[gnu::hot]] bool ChannelLink::IsAttempt(RpcInfo& info) {
  return new_attempt.info == &info;
}

}  // namespace grpc_retry::internal
