#include "interceptor/src/transport/addresses.h"

#include "absl/strings/match.h"
#include "grpc/grpc.h"
#include "grpc/support/alloc.h"
#include "grpcpp/version_info.h"
#include "interceptor/src/base/target_name.h"
#include "interceptor/src/call/classify.h"

namespace grpc_retry::internal {
namespace {

bool IsOneAddress(absl::string_view text) {
  return IsAddress(text) && !absl::StrContains(text, ",");
}

// In these versions the peer's name belongs to a connection. One that was lost
// before a transparent retry, which then found none, has freed the name.
constexpr bool kPeerMayDangle =
    GRPC_CPP_VERSION_MAJOR == 1 && GRPC_CPP_VERSION_MINOR < 54;

// If the call has no peer, gRPC gives the channel's target in its place.
std::string PeerOrTarget(grpc_call* call) {
  char* const text = grpc_call_get_peer(call);
  std::string peer = text;
  gpr_free(text);
  return peer;
}

}  // namespace

std::string PeerOf(grpc_call* call, const grpc::Status& status,
                   const grpc::ClientContext& context) {
  if (kPeerMayDangle && !status.ok() &&
      SourceInDebugError(context.debug_error_string()) !=
          StatusSource::kServer) {
    return "";
  }
  const std::string peer = PeerOrTarget(call);
  return IsOneAddress(peer) ? peer : "";
}

StatusSource SourceOf(grpc_call* call, const grpc::Status& status,
                      const grpc::ClientContext& context,
                      absl::FunctionRef<std::string()> target) {
  if (!NeedsSource(status)) return StatusSource::kUnknown;
  if (kPeerMayDangle) return SourceInDebugError(context.debug_error_string());
  const std::string peer = PeerOrTarget(call);
  const bool is_target = !peer.empty() && peer == target();
  // A target that is one address reads the same with a peer and without.
  if (IsOneAddress(peer) == is_target) return StatusSource::kUnknown;
  return is_target ? StatusSource::kClient : StatusSource::kServer;
}

}  // namespace grpc_retry::internal
