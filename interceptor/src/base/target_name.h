// The names that gRPC connects to.
#ifndef GRPC_RETRY_SRC_BASE_TARGET_NAME_H_
#define GRPC_RETRY_SRC_BASE_TARGET_NAME_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace grpc_retry::internal {

// Whether it begins with the scheme of an address, such as "ipv4:".
bool IsAddress(absl::string_view text);

// With gRPC's default scheme, if it names none.
std::string CanonicalTarget(absl::string_view target);

// Whether the target is an address, and so has no host name for TLS to check.
bool HasNoHostName(absl::string_view target);

// Whether it is only a host and perhaps a port. Anything more, such as a scheme
// or a "?", could make gRPC connect to another host than the text seems to
// name.
bool IsPlainHostAndPort(absl::string_view target);

// Splits a canonical target or a peer, such as "dns:///store:443" or
// "ipv6:[::1]:443". A socket's path, or a list of addresses, is all host.
struct HostAndPort {
  std::string host;
  std::optional<int64_t> port;
};
HostAndPort SplitHostAndPort(absl::string_view name);

// Finds the mistakes that would make a target fail only once it is needed.
absl::Status CheckTarget(absl::string_view target);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BASE_TARGET_NAME_H_
