#include "interceptor/src/config/entries.h"

namespace grpc_retry::internal {

NameTable<const JsonObject*> EntriesByName(const JsonObject& config) {
  NameTable<const JsonObject*> entries;
  for (const JsonValue& entry :
       Member(config, "methodConfig").list_value().values()) {
    for (const JsonValue& name :
         Member(entry.struct_value(), "name").list_value().values()) {
      entries.At(Member(name.struct_value(), "service").string_value(),
                 Member(name.struct_value(), "method").string_value()) =
          &entry.struct_value();
    }
  }
  return entries;
}

NameTable<bool> NamesWith(const std::string& json, const std::string& key) {
  const JsonObject config = ReadJson(json).value_or(JsonObject());
  NameTable<bool> names;
  EntriesByName(config).ForEach([&](auto service, auto method,
                                    const JsonObject* entry) {
    const JsonValue& value = Member(*entry, key);
    names.At(service, method) = value.bool_value() || value.has_struct_value();
  });
  return names;
}

void AddNameTo(JsonObject& entry, absl::string_view service,
               absl::string_view method) {
  auto& parts = *(*entry.mutable_fields())["name"]
                     .mutable_list_value()
                     ->add_values()
                     ->mutable_struct_value()
                     ->mutable_fields();
  if (!service.empty()) parts["service"].set_string_value(std::string(service));
  if (!method.empty()) parts["method"].set_string_value(std::string(method));
}

}  // namespace grpc_retry::internal
