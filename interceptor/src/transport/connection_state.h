#ifndef GRPC_RETRY_SRC_TRANSPORT_CONNECTION_STATE_H_
#define GRPC_RETRY_SRC_TRANSPORT_CONNECTION_STATE_H_

#include <atomic>
#include <chrono>

#include "grpcpp/channel.h"

namespace grpc_retry::internal {

// Reads one channel's state, and makes it connect if it is idle. Thread-safe.
//
// gRPC reports READY just before it replaces the load balancer's picker. After
// a failure to connect, a call that starts in between still gets that failure.
class ConnectionState {
 public:
  // Never blocks, but READY may come too soon for a call.
  grpc_connectivity_state Peek(grpc::Channel& channel) {
    const grpc_connectivity_state state =
        channel.GetState(/*try_to_connect=*/true);
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) has_failed_ = true;
    return state;
  }

  // Returns READY only once a call would find the connection.
  grpc_connectivity_state Read(grpc::Channel& channel) {
    const grpc_connectivity_state state = Peek(channel);
    if (state == GRPC_CHANNEL_READY && has_failed_) {
      // The channel is not in this state, so the watch ends as soon as gRPC
      // gets to it, which is after the update that it is making.
      channel.WaitForStateChange(
          GRPC_CHANNEL_SHUTDOWN,
          std::chrono::system_clock::now() + kLongestUpdate);
      has_failed_ = false;
    }
    return state;
  }

 private:
  static constexpr std::chrono::milliseconds kLongestUpdate{250};

  std::atomic<bool> has_failed_{false};
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_CONNECTION_STATE_H_
