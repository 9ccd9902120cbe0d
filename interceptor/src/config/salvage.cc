#include "interceptor/src/config/salvage.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace grpc_retry::internal {
namespace {

struct Holder {
  JsonObject* object = nullptr;
  std::string key;
  absl::string_view path;  // Of that key.
};

// The last key of `path` that the document has.
Holder InnermostKey(JsonObject& document, absl::string_view path) {
  Holder holder;
  JsonObject* object = &document;
  for (const absl::string_view step : absl::StrSplit(path, '.')) {
    const std::string key(step.substr(0, step.find('[')));
    if (object == nullptr || object->fields().count(key) == 0) break;
    holder = {object, key,
              path.substr(0, step.data() - path.data() + key.size())};
    JsonValue* value = &(*object->mutable_fields())[key];
    int index = 0;
    if (key.size() < step.size() &&
        absl::SimpleAtoi(
            step.substr(key.size() + 1, step.size() - key.size() - 2),
            &index) &&
        index < value->list_value().values_size()) {
      value = value->mutable_list_value()->mutable_values(index);
    }
    // Without its delay, a hedging policy would send every attempt at once.
    object =
        value->has_struct_value() && key != "name" && key != "hedgingPolicy"
            ? value->mutable_struct_value()
            : nullptr;
  }
  return holder;
}

}  // namespace

std::optional<std::vector<std::string>> RemoveWrongKeys(
    JsonObject& document, const std::vector<Findings::Error>& errors) {
  std::vector<absl::string_view> paths;
  std::vector<std::string> warnings;
  for (const Findings::Error& error : errors) {
    const Holder holder = InnermostKey(document, error.path);
    if (holder.object == nullptr || holder.key == "name" ||
        holder.key == "methodConfig") {
      return std::nullopt;
    }
    paths.push_back(holder.path);
    warnings.push_back(absl::StrCat(holder.path, " is ignored: ", error.text));
  }
  for (const absl::string_view path : paths) {
    const Holder holder = InnermostKey(document, path);
    if (holder.path == path) holder.object->mutable_fields()->erase(holder.key);
  }
  return warnings;
}

}  // namespace grpc_retry::internal
