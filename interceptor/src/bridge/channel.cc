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

// For a call that has a scope, and so wants a record, but has no rule.
const Rule& SingleAttempt() {
  static const Rule* const rule = new Rule(Never());
  return *rule;
}

class RetryFactory final : public Factory {
 public:
  explicit RetryFactory(std::shared_ptr<RuleSource> source)
      : source_(std::move(source)) {
    CheckGrpcLayout();
  }

  [[gnu::hot]] grpc::experimental::Interceptor* CreateClientInterceptor(
      grpc::experimental::ClientRpcInfo* info) override {
    if (IsOwnAttempt(this, *info)) {
      // Those that come before this one have seen the call already.
      DropInterceptors(*info);
      return nullptr;
    }
    const absl::string_view method = info->method();
    std::shared_ptr<const ChannelRules> channel = source_->Current();
    std::shared_ptr<ScopeState> scope =
        ScopeState::Claim(info->client_context());
    const Rule* rule = scope != nullptr && scope->rule()
                           ? &*scope->rule()
                           : channel->settings->FindRule(method);
    if (rule == nullptr && scope == nullptr) return nullptr;
    return new RetryInterceptor(*info, this,
                                {std::move(channel),
                                 std::move(scope),
                                 rule != nullptr ? rule : &SingleAttempt(),
                                 {method.begin(), method.end()}});
  }

 private:
  const std::shared_ptr<RuleSource> source_;
};

}  // namespace
}  // namespace internal

std::unique_ptr<internal::Factory> NewInterceptorFactory(
    const LiveOptions& options) {
  return std::make_unique<internal::RetryFactory>(
      internal::Publisher::Of(options).Subscribe());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is public.
std::unique_ptr<internal::Factory> NewInterceptorFactory(Options options) {
  return NewInterceptorFactory(LiveOptions(options));
}

std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    const LiveOptions& options, const grpc::ChannelArguments& arguments) {
  std::vector<std::unique_ptr<internal::Factory>> factories;
  factories.push_back(NewInterceptorFactory(options));
  const auto settings = internal::Publisher::Of(options).settings();
  return grpc::experimental::CreateCustomChannelWithInterceptors(
      target, credentials,
      settings->grpc_config
          ? internal::WithServiceConfig(arguments, *settings->grpc_config)
          : arguments,
      std::move(factories));
}

std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    Options options,  // NOLINT(performance-unnecessary-value-param)
    const grpc::ChannelArguments& arguments) {
  return CreateChannel(target, credentials, LiveOptions(options), arguments);
}

}  // namespace grpc_retry
