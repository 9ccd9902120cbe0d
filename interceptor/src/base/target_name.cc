#include "interceptor/src/base/target_name.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {
namespace {

constexpr absl::string_view kDefaultScheme = "dns:///";

// Empty if it is well formed.
absl::string_view ProblemOf(absl::string_view target) {
  if (target.empty()) return "is empty";
  if (target.size() > 1024) return "is longer than 1,024 bytes";
  if (!std::all_of(target.begin(), target.end(), absl::ascii_isgraph)) {
    return "has a space, or a character that is not printable ASCII";
  }
  if (absl::StartsWith(target, "http://") ||
      absl::StartsWith(target, "https://")) {
    return "is a URL; give only its host and port";
  }
  const std::string canonical = CanonicalTarget(target);
  absl::string_view name = canonical;
  if (!absl::ConsumePrefix(&name, kDefaultScheme)) return "";
  if (absl::StrContains(name, ",")) return "has a comma; list each by itself";
  if (name.empty() || name.rfind(':') == 0) return "has no host";
  // An IPv6 address has colons of its own.
  if (name.front() == '[') name = name.substr(name.find(']') + 1);
  const size_t colon = name.find(':');
  int port = 0;
  const bool has_bad_port = colon != absl::string_view::npos &&
                            colon == name.rfind(':') &&
                            !(absl::SimpleAtoi(name.substr(colon + 1), &port) &&
                              port > 0 && port < 65536);
  return has_bad_port ? "has a port that is not a number from 1 to 65535" : "";
}

}  // namespace

bool IsAddress(absl::string_view text) {
  for (const char* scheme :
       {"ipv4:", "ipv6:", "unix:", "unix-abstract:", "vsock:"}) {
    if (absl::StartsWith(text, scheme)) return true;
  }
  return false;
}

std::string CanonicalTarget(absl::string_view target) {
  const bool has_scheme =
      IsAddress(target) || absl::StrContains(target, ":/") ||
      absl::StartsWith(target, "dns:") || absl::StartsWith(target, "xds:");
  return absl::StrCat(has_scheme ? "" : kDefaultScheme, target);
}

bool HasNoHostName(absl::string_view target) {
  absl::ConsumePrefix(&target, kDefaultScheme);
  return IsAddress(target) || absl::StartsWith(target, "[") ||
         target.find_first_not_of("0123456789.:") == absl::string_view::npos;
}

bool IsPlainHostAndPort(absl::string_view target) {
  const bool is_ipv6 = absl::StartsWith(target, "[");
  return CanonicalTarget(target) != target &&
         (is_ipv6 || target.find(':') == target.rfind(':')) &&
         std::all_of(target.begin(), target.end(), [&](char each) {
           return absl::ascii_isalnum(each) ||
                  absl::StrContains(is_ipv6 ? ".:[]" : ".:-_", each);
         });
}

HostAndPort SplitHostAndPort(absl::string_view name) {
  const std::string plain =
      absl::StrReplaceAll(name, {{"%5B", "["}, {"%5D", "]"}});
  absl::string_view host = plain;
  const bool may_have_port = absl::ConsumePrefix(&host, kDefaultScheme) ||
                             absl::ConsumePrefix(&host, "ipv4:") ||
                             absl::ConsumePrefix(&host, "ipv6:");
  const size_t colon = host.rfind(':');
  int64_t port = 0;
  if (!may_have_port || absl::StrContains(host, ',') ||
      colon == absl::string_view::npos ||
      !absl::SimpleAtoi(host.substr(colon + 1), &port)) {
    return {std::string(absl::StripPrefix(host, "unix:")), std::nullopt};
  }
  host = absl::StripSuffix(absl::StripPrefix(host.substr(0, colon), "["), "]");
  return {std::string(host), port};
}

absl::Status CheckTarget(absl::string_view target) {
  const absl::string_view problem = ProblemOf(target);
  if (problem.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the target ", Quote(target), " ", problem));
}

}  // namespace grpc_retry::internal
