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

}  // namespace

bool IsKnownMethod(absl::string_view path) {
  return FindMethod(path) != nullptr;
}

bool DeclaresIdempotency(absl::string_view path) {
  enum class Answer { kUnknown, kNo, kYes };
  static auto* const answers = new PerMethod<std::atomic<Answer>>;
  std::atomic<Answer>& remembered = (*answers)[path];
  const Answer answer = remembered;
  if (answer != Answer::kUnknown) return answer == Answer::kYes;
  const auto* const method = FindMethod(path);
  const bool declares =
      method != nullptr &&
      method->options().idempotency_level() !=
          google::protobuf::MethodOptions::IDEMPOTENCY_UNKNOWN;
  if (!answers->IsOther(remembered)) {
    remembered = declares ? Answer::kYes : Answer::kNo;
  }
  return declares;
}

}  // namespace grpc_retry::internal
