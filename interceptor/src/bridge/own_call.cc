#include "interceptor/src/bridge/own_call.h"

#include "interceptor/src/transport/addresses.h"

namespace grpc_retry::internal {

void OwnCall::Cancel() { grpc_call_cancel(core(), nullptr); }

void OwnCall::Expire() {
  grpc_call_cancel_with_status(core(), GRPC_STATUS_DEADLINE_EXCEEDED,
                               "Deadline Exceeded", nullptr);
}

std::string OwnCall::Peer(const grpc::Status& status) {
  return PeerOf(core(), status, context());
}

// Asking for the trailers builds their map, which a success has no use for.
AttemptResult OwnCall::ResultOf(grpc::Status& status) const {
  static const Trailers& none = *new Trailers;
  if (status.ok()) return {status, none};
  const StatusSource source = SourceOf(
      core(), status, context(), [&] { return TargetIfItConnects(channel()); });
  return {status, context().GetServerTrailingMetadata(),
          ParentOf(context()) != nullptr, source};
}

}  // namespace grpc_retry::internal
