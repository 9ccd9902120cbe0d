#include "grpc_retry/channel.h"

#include <utility>
#include <vector>

#include "grpcpp/create_channel.h"
#include "interceptor/src/bridge/retry_interceptor.h"
#include "interceptor/src/config/channel_arguments.h"
#include "interceptor/src/options/publisher.h"

namespace grpc_retry {
namespace internal {
namespace {

// For a call that has no rule, but has the channel's protections.
const Rule& SingleAttempt() {
  static const Rule* const rule = [] {
    auto* const never = new Rule(Never());
    never->codes = {};  // Its failures must not drain the budget.
    return never;
  }();
  return *rule;
}

// For a call that has no rule, and that only a scope is watching.
const Rule& OnlyWatched() {
  static const Rule* const rule = new Rule(Never());
  return *rule;
}

class RetryFactory final : public Factory {
 public:
  RetryFactory(const LiveOptions& options, ChannelLink::Origin origin)
      : source_(Publisher::Of(options).Subscribe()),
        reach_(GrpcReach()),
        link_(*this, std::move(origin)) {}

  [[gnu::hot]] grpc::experimental::Interceptor* CreateClientInterceptor(
      RpcInfo* info) override {
    if (link_.IsOwnAttempt(*info)) {
      // Those that come before this one have seen the call already.
      InterceptorsOf(*info).clear();
      return nullptr;
    }
    if (reach_ == Reach::kNone) return nullptr;
    const absl::string_view method = info->method();
    std::shared_ptr<const ChannelRules> channel = source_->Current();
    std::shared_ptr<ScopeState> scope = TakeScope(*info->client_context());
    if (scope != nullptr && !scope->Claim()) scope.reset();
    const Rule* rule = scope != nullptr && scope->rule()
                           ? &*scope->rule()
                           : channel->settings->FindRule(method);
    if (rule == nullptr && channel->settings->protections.any()) {
      rule = &SingleAttempt();
    } else if (rule == nullptr) {
      if (scope == nullptr) return nullptr;
      rule = &OnlyWatched();
      channel.reset();
    }
    return NewInterceptor(*info, link_,
                          {std::move(channel),
                           std::move(scope),
                           rule,
                           {method.begin(), method.end()}})
        .release();
  }

 private:
  const std::shared_ptr<RuleSource> source_;
  const Reach reach_;
  ChannelLink link_;
};

ChannelLink::Origin OriginOf(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    const grpc::ChannelArguments& arguments, const Protections& protections) {
  const auto make_spare = [=](grpc::Channel& primary) {
    const std::optional<grpc::ChannelArguments> spare =
        SpareArguments(arguments, primary.GetLoadBalancingPolicyName(),
                       primary.GetServiceConfigJSON());
    return spare ? grpc::CreateCustomChannel(target, credentials, *spare)
                 : nullptr;
  };
  return {make_spare, protections.holds() && SetsReconnectBackoff(arguments)
                          ? ConnectionWatcher::Backoff::kUsers
                          : ConnectionWatcher::Backoff::kOurs};
}

}  // namespace
}  // namespace internal

std::unique_ptr<internal::Factory> NewInterceptorFactory(
    const LiveOptions& options) {
  return std::make_unique<internal::RetryFactory>(
      options, internal::ChannelLink::Origin());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is public.
std::unique_ptr<internal::Factory> NewInterceptorFactory(Options options) {
  return NewInterceptorFactory(LiveOptions(options));
}

std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    const LiveOptions& options, const grpc::ChannelArguments& arguments) {
  const auto settings = internal::Publisher::Of(options).settings();
  grpc::ChannelArguments own =
      settings->grpc_config
          ? internal::WithServiceConfig(arguments, *settings->grpc_config)
          : arguments;
  if (settings->protections.holds()) internal::ResolvePromptly(own);
  std::vector<std::unique_ptr<internal::Factory>> factories;
  factories.push_back(std::make_unique<internal::RetryFactory>(
      options,
      internal::OriginOf(target, credentials, own, settings->protections)));
  return grpc::experimental::CreateCustomChannelWithInterceptors(
      target, credentials, own, std::move(factories));
}

std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    Options options,  // NOLINT(performance-unnecessary-value-param)
    const grpc::ChannelArguments& arguments) {
  return CreateChannel(target, credentials, LiveOptions(options), arguments);
}

}  // namespace grpc_retry
