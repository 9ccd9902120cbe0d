#include "interceptor/src/options/rule_entry.h"

#include "absl/strings/str_cat.h"
#include "interceptor/src/options/name_table.h"

namespace grpc_retry::internal {

std::string DescribeOrigin(const RuleEntry& entry) {
  if (entry.origin.empty()) return "an amendment in code";
  return absl::StrCat(entry.origin,
                      entry.guard != nullptr ? ", guarded in code" : "",
                      entry.amended ? ", amended in code" : "");
}

std::string OriginInCode(absl::string_view service, absl::string_view method) {
  if (service.empty() && method.empty()) return "the channel's rule in code";
  return absl::StrCat("the rule in code for ", WithoutSlash(service),
                      method.empty() ? "" : "/", WithoutSlash(method));
}

}  // namespace grpc_retry::internal
