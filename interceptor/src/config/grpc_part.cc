#include "interceptor/src/config/grpc_part.h"

#include <algorithm>

#include "grpcpp/support/validate_service_config.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {
namespace {

bool IsOurs(const std::string& key) {
  const auto* const field =
      v1::ServiceConfig::descriptor()->FindFieldByCamelcaseName(key);
  return field != nullptr &&
         field->number() !=
             v1::ServiceConfig::kLoadBalancingPolicyFieldNumber &&
         field->number() !=
             v1::ServiceConfig::kLoadBalancingConfigFieldNumber &&
         field->number() != v1::ServiceConfig::kHealthCheckConfigFieldNumber;
}

// Entries keep their names even if nothing else is left, since each still hides
// the less specific ones. Returns whether any has more than that.
bool ReduceEntries(const Config& config, google::protobuf::ListValue& reduced) {
  bool needed = false;
  int last_entry = -1;
  google::protobuf::ListValue* names = nullptr;
  for (const ConfiguredName& name : config.names) {
    if (name.entry != last_entry) {
      last_entry = name.entry;
      JsonValue& entry = *reduced.add_values();
      entry = config.EntryJson(name.entry);
      auto& fields = *entry.mutable_struct_value()->mutable_fields();
      for (const char* ours :
           {"name", "timeout", "retryPolicy", "hedgingPolicy", "idempotencyKey",
            "idleTimeout"}) {
        fields.erase(ours);
      }
      needed |= !fields.empty();
      names = fields["name"].mutable_list_value();
    }
    auto& parts =
        *names->add_values()->mutable_struct_value()->mutable_fields();
    if (!name.service.empty()) parts["service"].set_string_value(name.service);
    if (!name.method.empty()) parts["method"].set_string_value(name.method);
  }
  return needed;
}

}  // namespace

std::string CheckedGrpcPart(const Config& config, const Place& root) {
  JsonObject part;
  auto& fields = *part.mutable_fields();
  for (const auto& field : config.document.fields()) {
    if (!IsOurs(field.first)) fields[field.first] = field.second;
  }
  if (!ReduceEntries(config, *fields["methodConfig"].mutable_list_value())) {
    fields.erase("methodConfig");
  }
  std::string json = ToJson(part);
  if (fields.empty()) return json;
  const std::string error = grpc::experimental::ValidateServiceConfigJSON(json);
  if (!error.empty())
    root.Error("has a part that gRPC rejects: " + Quote(error));
  return json;
}

}  // namespace grpc_retry::internal
