#include "interceptor/src/transport/connection_state.h"

#include <memory>
#include <utility>

#include "interceptor/src/transport/background.h"
#include "interceptor/src/transport/timespec.h"

namespace grpc_retry::internal {
namespace {

// Readers may be on the very threads that gRPC needs to finish its update.
constexpr absl::Duration kLongestWaitForPicker = absl::Milliseconds(100);

// A watch for a change from a state that the channel is not in ends as soon as
// gRPC gets to it, which is after the update that gRPC is making. The watch's
// own deadline does not bound that.
void AwaitUpdate(grpc::Channel& channel) {
  auto queue = std::make_unique<grpc::CompletionQueue>();
  channel.NotifyOnStateChange(GRPC_CHANNEL_SHUTDOWN,
                              TimespecAfter(kLongestWaitForPicker), queue.get(),
                              /*tag=*/nullptr);
  DrainQueue(std::move(queue), kLongestWaitForPicker);
}

}  // namespace

grpc_connectivity_state ConnectionState::Peek(grpc::Channel& channel) {
  const grpc_connectivity_state state =
      channel.GetState(/*try_to_connect=*/true);
  if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) ++failures_seen_;
  return state;
}

grpc_connectivity_state ConnectionState::Read(grpc::Channel& channel) {
  // A failure that is seen after this READY needs a wait of its own.
  const uint64_t failures = failures_seen_;
  const grpc_connectivity_state state = Peek(channel);
  if (state != GRPC_CHANNEL_READY || failures_over_ >= failures) return state;
  Lock lock(mu_);
  if (failures_over_ < failures) {
    AwaitUpdate(channel);
    failures_over_ = failures;
  }
  return state;
}

}  // namespace grpc_retry::internal
