#include "interceptor/src/config/grpc_part.h"

#include <set>

#include "absl/strings/str_join.h"
#include "google/protobuf/util/message_differencer.h"
#include "grpcpp/support/validate_service_config.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/entries.h"
#include "interceptor/src/config/keys.h"

namespace grpc_retry::internal {
namespace {

// The keys of `object` that gRPC enforces, and those that we do not know.
JsonObject PassedOn(const JsonObject& object,
                    const google::protobuf::Descriptor& type) {
  JsonObject part;
  for (const auto& member : object.fields()) {
    const auto* const field = type.FindFieldByCamelcaseName(member.first);
    if (field == nullptr || IsPassedOn(*field)) {
      (*part.mutable_fields())[member.first] = member.second;
    }
  }
  return part;
}

// Entries keep their names even if nothing else is left, since each still hides
// the less specific ones. Returns whether any has more than that.
bool ReduceEntries(const Config& config, google::protobuf::ListValue& reduced) {
  bool needed = false;
  int last_entry = -1;
  JsonObject* entry = nullptr;
  for (const ConfiguredName& name : config.names) {
    if (name.entry != last_entry) {
      last_entry = name.entry;
      entry = reduced.add_values()->mutable_struct_value();
      *entry = PassedOn(config.EntryJson(name.entry).struct_value(),
                        *v1::MethodConfig::descriptor());
      needed |= !entry->fields().empty();
    }
    AddNameTo(*entry, name.service, name.method);
  }
  return needed;
}

// Adds to `replaced` each key whose value changes.
void Overlay(const JsonObject& top, JsonObject& object,
             std::set<std::string>& replaced) {
  for (const auto& member : top.fields()) {
    if (member.first == "name" || member.first == "methodConfig") continue;
    if (object.fields().count(member.first) > 0 &&
        !google::protobuf::util::MessageDifferencer::Equals(
            Member(object, member.first), member.second)) {
      replaced.insert(Escape(member.first));
    }
    (*object.mutable_fields())[member.first] = member.second;
  }
}

}  // namespace

std::string CheckedGrpcPart(const Config& config, const Place& root) {
  JsonObject part = PassedOn(config.document, *v1::ServiceConfig::descriptor());
  auto& fields = *part.mutable_fields();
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

std::string MergeGrpcParts(const std::string& from_options,
                           const std::string& from_arguments) {
  const JsonObject below = ReadJson(from_options).value_or(JsonObject());
  const JsonObject above = ReadJson(from_arguments).value_or(JsonObject());
  std::set<std::string> replaced;
  JsonObject merged;
  Overlay(below, merged, replaced);
  // gRPC would prefer this key to the other.
  if (above.fields().count("loadBalancingPolicy") > 0 &&
      merged.mutable_fields()->erase("loadBalancingConfig") > 0) {
    replaced.insert("loadBalancingConfig");
  }
  Overlay(above, merged, replaced);

  const auto lower = EntriesByName(below);
  const auto upper = EntriesByName(above);
  MergeTables(lower, upper, [](auto, auto) {
    return nullptr;
  }).ForEach([&](auto service, auto method, auto) {
    JsonObject& entry = *(*merged.mutable_fields())["methodConfig"]
                             .mutable_list_value()
                             ->add_values()
                             ->mutable_struct_value();
    for (const auto* layer :
         {lower.Find(service, method), upper.Find(service, method)}) {
      if (layer != nullptr) Overlay(**layer, entry, replaced);
    }
    AddNameTo(entry, service, method);
  });
  if (!replaced.empty()) {
    LogLine(
        "the service config in the channel arguments overrides the options' " +
        absl::StrJoin(replaced, ", "));
  }
  return ToJson(merged);
}

std::string UncheckedGrpcPart(const std::string& json) {
  const absl::StatusOr<JsonObject> whole = ReadJson(json);
  if (!whole.ok()) return json;
  JsonObject part = PassedOn(*whole, *v1::ServiceConfig::descriptor());
  auto& entries =
      *(*part.mutable_fields())["methodConfig"].mutable_list_value();
  EntriesByName(*whole).ForEach(
      [&](auto service, auto method, const JsonObject* entry) {
        JsonObject& reduced = *entries.add_values()->mutable_struct_value();
        reduced = PassedOn(*entry, *v1::MethodConfig::descriptor());
        AddNameTo(reduced, service, method);
      });
  return ToJson(part);
}

}  // namespace grpc_retry::internal
