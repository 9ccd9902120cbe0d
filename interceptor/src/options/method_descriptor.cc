#include "interceptor/src/options/method_descriptor.h"

#include <atomic>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/unknown_field_set.h"
#include "interceptor/src/base/per_method.h"

namespace grpc_retry::internal {
namespace {

const google::protobuf::MethodDescriptor* FindMethod(absl::string_view path) {
  std::string name(absl::StripPrefix(path, "/"));
  const size_t slash = name.rfind('/');
  if (slash == std::string::npos) return nullptr;
  name[slash] = '.';
  return google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(
      name);
}

// The value of a message or string field, from a serialized message. The parts
// of a field that occurs twice are joined, which is how messages merge.
std::optional<std::string> FieldOf(const std::string& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(message)) return std::nullopt;
  std::optional<std::string> value;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      value = absl::StrCat(value.value_or(""), field.length_delimited());
    }
  }
  return value;
}

// The program may or may not link google/api/annotations.proto, and we do not.
// The serialized options are the same either way, so we read those.
bool IsHttpGet(const google::protobuf::MethodOptions& options) {
  constexpr int kHttpExtension = 72295728;
  constexpr int kGetField = 2;
  const auto http = FieldOf(options.SerializePartialAsString(), kHttpExtension);
  return http && FieldOf(*http, kGetField);
}

enum class Knowledge { kNotAsked, kNoSuchMethod, kUndeclared, kIdempotent };

Knowledge LookUp(absl::string_view path) {
  const auto* const method = FindMethod(path);
  if (method == nullptr) return Knowledge::kNoSuchMethod;
  return DeclaresIdempotency(method->options()) ? Knowledge::kIdempotent
                                                : Knowledge::kUndeclared;
}

Knowledge KnowledgeOf(absl::string_view path) {
  static auto* const answers = new PerMethod<std::atomic<Knowledge>>;
  std::atomic<Knowledge>& remembered = (*answers)[path];
  if (answers->IsOther(remembered)) return LookUp(path);
  if (remembered == Knowledge::kNotAsked) remembered = LookUp(path);
  return remembered;
}

}  // namespace

bool IsKnownMethod(absl::string_view path) {
  return KnowledgeOf(path) != Knowledge::kNoSuchMethod;
}

bool DeclaresIdempotency(const google::protobuf::MethodOptions& options) {
  return options.idempotency_level() !=
             google::protobuf::MethodOptions::IDEMPOTENCY_UNKNOWN ||
         IsHttpGet(options);
}

bool DeclaresIdempotency(absl::string_view path) {
  return KnowledgeOf(path) == Knowledge::kIdempotent;
}

}  // namespace grpc_retry::internal
