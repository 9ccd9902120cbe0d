#include "interceptor/src/config/channel_arguments.h"

#include <optional>

#include "absl/strings/match.h"
#include "absl/types/span.h"
#include "interceptor/src/base/target_name.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/config.h"
#include "interceptor/src/config/entries.h"
#include "interceptor/src/config/grpc_part.h"

namespace grpc_retry::internal {
namespace {

// Until the arguments change.
absl::Span<grpc_arg> ListOf(const grpc::ChannelArguments& arguments) {
  const grpc_channel_args view = arguments.c_channel_args();
  return {view.args, view.num_args};
}

// The first of a name wins.
const grpc_arg* Find(const grpc::ChannelArguments& arguments,
                     absl::string_view name) {
  for (const grpc_arg& argument : ListOf(arguments)) {
    if (argument.key == name) return &argument;
  }
  return nullptr;
}

// An argument cannot be removed, so this renames it.
void Mask(grpc::ChannelArguments& arguments, absl::string_view name) {
  for (grpc_arg& argument : ListOf(arguments)) {
    if (argument.key == name) argument.key[0] = '_';
  }
}

void SetUnlessGiven(grpc::ChannelArguments& arguments, const char* name,
                    int value) {
  if (Find(arguments, name) == nullptr) arguments.SetInt(name, value);
}

// gRPC counts any error against a backend, NOT_FOUND too. So it may eject only
// one that fails nearly always, and only one of three.
constexpr char kEjectingBalancer[] = R"({"loadBalancingConfig": [
  {"outlier_detection_experimental": {
    "interval": "1s", "baseEjectionTime": "30s", "maxEjectionTime": "120s",
    "maxEjectionPercent": 33,
    "failurePercentageEjection": {"enforcementPercentage": 100,
      "threshold": 70, "minimumHosts": 2, "requestVolume": 2},
    "childPolicy": [{"round_robin": {}}]}},
  {"round_robin": {}}]})";

std::string WithEjectingBalancer(const std::string& service_config) {
  JsonObject config = ReadJson(service_config).value_or(JsonObject());
  config.mutable_fields()->erase("loadBalancingPolicy");
  config.mutable_fields()->erase("loadBalancingConfig");
  config.MergeFrom(*ReadJson(kEjectingBalancer));
  return ToJson(config);
}

void WarnOfHiddenPolicies(const Settings& own, const Settings& given) {
  bool hidden = own.budget && given.budget;
  MergeTables(own.rules, given.rules,
              [&](const RuleEntry* winner, const RuleEntry* loser) {
                hidden |= winner != nullptr && loser != nullptr &&
                          loser->rule != nullptr &&
                          AllowsRetry(loser->rule->policy);
                return RuleEntry();
              });
  if (!hidden) return;
  LogLine(
      "the options override a retry policy or budget of the service config in "
      "the channel arguments");
}

}  // namespace

ChannelSetup ShareConfig(const Settings& settings,
                         grpc::ChannelArguments& arguments) {
  const grpc_arg* const given = Find(arguments, GRPC_ARG_SERVICE_CONFIG);
  const bool has_given = given != nullptr && given->type == GRPC_ARG_STRING;
  std::string json =
      has_given ? given->value.string : settings.grpc_config.value_or("{}");
  ChannelSetup setup;
  if (settings.grpc_config && has_given) {
    const absl::StatusOr<Config> parsed =
        ReadConfig(json, "the channel arguments");
    if (parsed.ok()) {
      setup.from_arguments =
          std::make_shared<Settings>(Settings::Of(parsed->options));
      WarnOfHiddenPolicies(settings, *setup.from_arguments);
      json = MergeGrpcParts(*settings.grpc_config,
                            setup.from_arguments->grpc_config.value_or("{}"));
    } else {
      LogLine(
          "the service config in the channel arguments is not merged, and "
          "loses its policies and timeouts: " +
          Quote(parsed.status().message()));
      json = UncheckedGrpcPart(json);
    }
  }
  if (settings.grpc_config) {
    Mask(arguments, GRPC_ARG_SERVICE_CONFIG);
    arguments.SetServiceConfigJSON(json);
  }
  if (absl::StrContains(json, "waitForReady")) {
    setup.wait_for_ready = NamesWith(json, "waitForReady");
  }
  return setup;
}

bool LeaveRetriesToOneLayer(absl::string_view target,
                            grpc::ChannelArguments& arguments) {
  if (absl::StartsWith(target, "xds:") ||
      absl::StartsWith(target, "google-c2p")) {
    SetUnlessGiven(arguments, GRPC_ARG_ENABLE_RETRIES, 0);
  }
  const grpc_arg* const given = Find(arguments, GRPC_ARG_ENABLE_RETRIES);
  return given == nullptr || given->type != GRPC_ARG_INTEGER ||
         given->value.integer != 0;
}

bool SetsReconnectBackoff(const grpc::ChannelArguments& arguments) {
  return Find(arguments, GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS) != nullptr ||
         Find(arguments, GRPC_ARG_MIN_RECONNECT_BACKOFF_MS) != nullptr ||
         Find(arguments, GRPC_ARG_MAX_RECONNECT_BACKOFF_MS) != nullptr;
}

void ResolvePromptly(grpc::ChannelArguments& arguments) {
  SetUnlessGiven(arguments, GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
}

grpc::ChannelArguments ArgumentsFor(absl::string_view target,
                                    const grpc::ChannelArguments& arguments) {
  grpc::ChannelArguments its = arguments;
  LeaveRetriesToOneLayer(target, its);
  if (!HasNoHostName(target)) {
    Mask(its, GRPC_SSL_TARGET_NAME_OVERRIDE_ARG);
    Mask(its, GRPC_ARG_DEFAULT_AUTHORITY);
  }
  return its;
}

std::optional<grpc::ChannelArguments> SpareArguments(
    const grpc::ChannelArguments& arguments, const std::string& balancer,
    const std::string& service_config) {
  if (BalancingOf(balancer) == Balancing::kNoSpare) return std::nullopt;
  grpc::ChannelArguments spare = arguments;
  // Otherwise it would share the connections that it is to avoid.
  Mask(spare, GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL);
  spare.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  SetUnlessGiven(spare, GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, 30'000);
  // This is how long a connection attempt may take, with attempts waiting on
  // it.
  SetUnlessGiven(spare, GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 2000);
  if (balancer == "pick_first" || balancer == "round_robin") {
    Mask(spare, GRPC_ARG_SERVICE_CONFIG);
    spare.SetServiceConfigJSON(WithEjectingBalancer(service_config));
    Mask(spare, GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION);
    spare.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  }
  return spare;
}

}  // namespace grpc_retry::internal
