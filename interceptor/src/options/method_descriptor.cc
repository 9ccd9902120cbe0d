#include "interceptor/src/options/method_descriptor.h"

#include <atomic>
#include <string>

#include "absl/strings/strip.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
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

enum class Knowledge { kNotAsked, kNoSuchMethod, kUndeclared, kIdempotent };

Knowledge LookUp(absl::string_view path) {
  const auto* const method = FindMethod(path);
  if (method == nullptr) return Knowledge::kNoSuchMethod;
  return method->options().idempotency_level() ==
                 google::protobuf::MethodOptions::IDEMPOTENCY_UNKNOWN
             ? Knowledge::kUndeclared
             : Knowledge::kIdempotent;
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

bool DeclaresIdempotency(absl::string_view path) {
  return KnowledgeOf(path) == Knowledge::kIdempotent;
}

}  // namespace grpc_retry::internal
