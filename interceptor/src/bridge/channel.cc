#include "grpc_retry/channel.h"

#include <algorithm>
#include <utility>

#include "grpcpp/create_channel.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/bridge/retry_factory.h"
#include "interceptor/src/config/channel_arguments.h"
#include "interceptor/src/options/publisher.h"

namespace grpc_retry {
namespace internal {
namespace {

// `targets` is null if the channel has only its own.
ChannelLink::Origin OriginOf(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    const grpc::ChannelArguments& arguments,
    const std::shared_ptr<const TargetList>& targets) {
  const auto is_gone = [targets](RouteId route) {
    return route != RouteId::kSpare && targets->NameOf(route).empty();
  };
  const auto make = [=](RouteId route, grpc::Channel& own) {
    const std::string name =
        route == RouteId::kSpare ? target : targets->NameOf(route);
    const std::optional<grpc::ChannelArguments> its =
        route == RouteId::kSpare
            ? SpareArguments(arguments, own.GetLoadBalancingPolicyName(),
                             own.GetServiceConfigJSON())
            : ArgumentsFor(name, arguments);
    return its && !name.empty()
               ? grpc::CreateCustomChannel(name, credentials, *its)
               : nullptr;
  };
  return {{make, is_gone},
          SetsReconnectBackoff(arguments) ? ConnectionWatcher::Backoff::kUsers
                                          : ConnectionWatcher::Backoff::kOurs};
}

absl::Status CheckNoTargets(const LiveOptions& options) {
  if (!Publisher::Of(options).settings()->targets.any())
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "SetFailover and AllowTargets need CreateChannel, since nothing else "
      "knows "
      "the credentials for the other targets");
}

absl::Status CheckForOthersChannels(const LiveOptions& options) {
  if (GrpcReach() != Reach::kNone) return CheckNoTargets(options);
  return absl::UnimplementedError("the layout of this gRPC is not supported");
}

void WarnOfUnusedConfig(const LiveOptions& options) {
  if (Publisher::Of(options).settings()->grpc_config.value_or("{}") == "{}") {
    return;
  }
  LogLine(
      "the config's load balancing, waitForReady, message limits and unknown "
      "keys are not applied: only CreateChannel can pass them on to gRPC");
}

}  // namespace
}  // namespace internal

std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    const LiveOptions& options, const grpc::ChannelArguments& arguments,
    std::vector<std::unique_ptr<internal::Factory>> interceptors) {
  const auto settings = internal::Publisher::Of(options).settings();
  grpc::ChannelArguments own = arguments;
  internal::ChannelSetup setup = internal::ShareConfig(*settings, own);
  setup.grpc_may_retry = internal::LeaveRetriesToOneLayer(target, own);
  if (settings->protections.holds()) internal::ResolvePromptly(own);
  interceptors.erase(
      std::remove(interceptors.begin(), interceptors.end(), nullptr),
      interceptors.end());
  if (settings->targets.any()) {
    setup.targets = std::make_shared<internal::TargetList>(
        target, settings->targets.listed);
  }
  internal::ChannelLink::Origin origin =
      internal::OriginOf(target, credentials, own, setup.targets);
  interceptors.push_back(
      internal::NewFactory(options, std::move(setup), std::move(origin)));
  auto channel = grpc::experimental::CreateCustomChannelWithInterceptors(
      target, credentials, own, std::move(interceptors));
  // gRPC may drop the factories of a channel that it cannot make.
  if (!internal::FactoriesOf(*channel).empty()) {
    internal::IntroduceToLastFactory(*channel);
  }
  return channel;
}

std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    const LiveOptions& options, const grpc::ChannelArguments& arguments) {
  return CreateChannel(target, credentials, options, arguments, {});
}

std::unique_ptr<internal::Factory> NewInterceptorFactory(
    const LiveOptions& options) {
  if (absl::Status fit = internal::CheckNoTargets(options); !fit.ok()) {
    internal::LogLine(fit.message());
  }
  return internal::NewFactory(options);
}

absl::Status Attach(grpc::Channel& channel, const LiveOptions& options) {
  if (absl::Status fit = internal::CheckForOthersChannels(options); !fit.ok()) {
    return fit;
  }
  std::unique_ptr<internal::Factory> factory =
      internal::NewFactoryFor(channel, options);
  if (factory == nullptr) {
    return absl::AlreadyExistsError(
        "the channel has grpc-retry already, and a second would multiply its "
        "attempts");
  }
  internal::WarnOfUnusedConfig(options);
  internal::FactoriesOf(channel).push_back(std::move(factory));
  internal::IntroduceToLastFactory(channel);
  return absl::OkStatus();
}

absl::Status InstallGlobally(const LiveOptions& options) {
  if (absl::Status fit = internal::CheckForOthersChannels(options); !fit.ok()) {
    return fit;
  }
  std::unique_ptr<internal::Factory> factory = internal::NewFactory(options);
  static auto* const mu = new internal::Mutex;
  internal::Lock lock(*mu);
  if (const internal::Factory* const taken = internal::GlobalFactory()) {
    return absl::AlreadyExistsError(
        internal::HaveSameClass(*taken, *factory)
            ? "grpc-retry is installed globally already; to change its "
              "options, install a LiveOptions"
            : "gRPC allows one global interceptor factory, and the process has "
              "another; use Attach or CreateChannel");
  }
  internal::WarnOfUnusedConfig(options);
  // gRPC never destroys it. A leak checker finds it through gRPC's pointer.
  grpc::experimental::RegisterGlobalClientInterceptorFactory(factory.release());
  return absl::OkStatus();
}

// NOLINTBEGIN(performance-unnecessary-value-param): the signatures are public.

std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    Options options, const grpc::ChannelArguments& arguments,
    std::vector<std::unique_ptr<internal::Factory>> interceptors) {
  return CreateChannel(target, credentials, LiveOptions(options), arguments,
                       std::move(interceptors));
}

std::shared_ptr<grpc::Channel> CreateChannel(
    const std::string& target,
    const std::shared_ptr<grpc::ChannelCredentials>& credentials,
    Options options, const grpc::ChannelArguments& arguments) {
  return CreateChannel(target, credentials, LiveOptions(options), arguments);
}

std::unique_ptr<internal::Factory> NewInterceptorFactory(Options options) {
  return NewInterceptorFactory(LiveOptions(options));
}

absl::Status Attach(grpc::Channel& channel, Options options) {
  return Attach(channel, LiveOptions(options));
}

absl::Status InstallGlobally(Options options) {
  return InstallGlobally(LiveOptions(options));
}

// NOLINTEND(performance-unnecessary-value-param)

}  // namespace grpc_retry
