#include "interceptor/src/config/channel_arguments.h"

#include <optional>

#include "absl/types/span.h"
#include "interceptor/src/config/json.h"

namespace grpc_retry::internal {
namespace {

// JSON that cannot be read is left for gRPC to complain about.
std::string WithoutOurParts(const std::string& json) {
  absl::StatusOr<JsonObject> config = ReadJson(json);
  if (!config.ok()) return json;
  auto& fields = *config->mutable_fields();
  fields.erase("retryThrottling");
  const auto entries = fields.find("methodConfig");
  if (entries != fields.end() && entries->second.has_list_value()) {
    for (JsonValue& entry :
         *entries->second.mutable_list_value()->mutable_values()) {
      if (!entry.has_struct_value()) continue;
      for (const char* ours : {"timeout", "retryPolicy", "hedgingPolicy"}) {
        entry.mutable_struct_value()->mutable_fields()->erase(ours);
      }
    }
  }
  return ToJson(*config);
}

}  // namespace

grpc::ChannelArguments WithServiceConfig(
    const grpc::ChannelArguments& arguments, const std::string& grpc_config) {
  grpc::ChannelArguments result = arguments;
  const grpc_channel_args view = result.c_channel_args();
  std::optional<std::string> given;
  for (grpc_arg& argument : absl::MakeSpan(view.args, view.num_args)) {
    if (argument.type != GRPC_ARG_STRING ||
        argument.key != absl::string_view(GRPC_ARG_SERVICE_CONFIG)) {
      continue;
    }
    if (!given) given = WithoutOurParts(argument.value.string);
    // An argument cannot be removed, and the first of a name wins.
    argument.key[0] = '_';
  }
  result.SetServiceConfigJSON(given.value_or(grpc_config));
  return result;
}

}  // namespace grpc_retry::internal
