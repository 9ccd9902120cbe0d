#include "interceptor/src/options/near_misses.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/descriptor.h"
#include "interceptor/src/base/spelling.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/options/method_descriptor.h"

namespace grpc_retry::internal {
namespace {

struct Name {
  std::string Text() const {
    return absl::StrCat(service, method.empty() ? "" : "/", method);
  }

  absl::string_view service;
  absl::string_view method;  // Empty for the whole service.
};

// Such as ".pay.pay.charge", however the parts were spelt and joined.
std::string Loosely(absl::string_view name) {
  const std::string plain =
      absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", ""}, {"-", ""}});
  return "." +
         absl::StrJoin(absl::StrSplit(plain, absl::ByAnyChar("./:* \t\r\n"),
                                      absl::SkipEmpty()),
                       ".");
}

// Whether the program's .proto files have it.
bool Exists(const Name& name) {
  if (!name.method.empty()) return IsKnownMethod("/" + name.Text());
  return google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
             std::string(name.service)) != nullptr;
}

bool NearlyMatches(const Name& name, const Name& called) {
  if (name.service == called.service &&
      (name.method.empty() || name.method == called.method))
    return false;
  const std::string loose = Loosely(name.Text());
  if (absl::EndsWith(Loosely(called.service), loose) ||
      absl::EndsWith(Loosely(called.Text()), loose)) {
    return !Exists(name);
  }
  // "Get" is as near to "Set" as a typo is, and "v1" to "v2". So we report a
  // typo only in a service whose descriptor tells us that there is no such
  // method.
  constexpr size_t kMostTypos = 2;
  return name.service == called.service && Exists(called) &&
         EditDistance(name.method, called.method) <= kMostTypos &&
         !Exists(name);
}

void ReportOnce(const Name& name, absl::string_view path) {
  static auto* const reported = new PerMethod<std::atomic<bool>>;
  if ((*reported)[name.Text()].exchange(true)) return;
  LogLine(absl::StrCat("the options name ", Quote(name.Text()),
                       ", which does not match the call to ", Quote(path),
                       "; give the service with its package and the method "
                       "apart, each as its .proto file spells it"));
}

}  // namespace

[[gnu::hot]] void NearMisses::ReportIfNew(const Settings& settings,
                                          absl::string_view path) {
  absl::call_once(made_, [&] {
    compared_ = std::make_unique<PerMethod<std::atomic<int64_t>>>();
  });
  std::atomic<int64_t>& compared = (*compared_)[path];
  if (compared.load(std::memory_order_relaxed) >= settings.version) return;
  compared.store(settings.version, std::memory_order_relaxed);

  const absl::string_view whole = WithoutSlash(path);
  const size_t slash = whole.rfind('/');
  if (slash == absl::string_view::npos) return;
  const Name called{whole.substr(0, slash), whole.substr(slash + 1)};
  const auto compare = [&](absl::string_view service, absl::string_view method,
                           const auto&) {
    if (service.empty() && method.empty()) return;
    if (NearlyMatches({service, method}, called))
      ReportOnce({service, method}, path);
  };
  settings.rules.ForEach(compare);
  settings.idempotent.ForEach(compare);
}

}  // namespace grpc_retry::internal
