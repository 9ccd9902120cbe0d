#include "interceptor/src/transport/addresses.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "grpc/grpc.h"
#include "grpc/support/alloc.h"
#include "grpcpp/version_info.h"

namespace grpc_retry::internal {
namespace {

bool IsAddress(absl::string_view text) {
  for (const char* scheme :
       {"ipv4:", "ipv6:", "unix:", "unix-abstract:", "vsock:"}) {
    if (absl::StartsWith(text, scheme)) return true;
  }
  return false;
}

}  // namespace

std::string PeerOf(grpc_call* call, const grpc::Status& status,
                   const grpc::ClientContext& context) {
  // There the peer's name belongs to a connection. One that was lost before a
  // transparent retry, which then found none, has freed it.
  constexpr bool kNameMayDangle =
      GRPC_CPP_VERSION_MAJOR == 1 && GRPC_CPP_VERSION_MINOR < 54;
  if (kNameMayDangle && !status.ok() &&
      !absl::StrContains(context.debug_error_string(), "from peer")) {
    return "";
  }
  char* const text = grpc_call_get_peer(call);
  const std::string peer = text;
  gpr_free(text);
  // In place of a peer, gRPC gives the channel's target.
  return IsAddress(peer) && !absl::StrContains(peer, ",") ? peer : "";
}

std::string CanonicalTarget(absl::string_view target) {
  const bool has_scheme =
      IsAddress(target) || absl::StrContains(target, ":/") ||
      absl::StartsWith(target, "dns:") || absl::StartsWith(target, "xds:");
  return absl::StrCat(has_scheme ? "" : "dns:///", target);
}

}  // namespace grpc_retry::internal
