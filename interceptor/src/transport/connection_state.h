#ifndef GRPC_RETRY_SRC_TRANSPORT_CONNECTION_STATE_H_
#define GRPC_RETRY_SRC_TRANSPORT_CONNECTION_STATE_H_

#include <atomic>
#include <cstdint>

#include "grpcpp/channel.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

// Reads one channel's state, and makes it connect if it is idle. Thread-safe.
//
// gRPC reports READY just before it replaces the load balancer's picker. After
// a failure to connect, a call that starts in between still gets that failure.
class ConnectionState {
 public:
  // Never blocks, but READY may come too soon for a call.
  grpc_connectivity_state Peek(grpc::Channel& channel);
  // On the first READY after a failure, waits briefly for the new picker.
  grpc_connectivity_state Read(grpc::Channel& channel);

 private:
  std::atomic<uint64_t> failures_seen_{0};
  Mutex mu_;  // Held during the wait, so that all readers share one.
  // How many of those failures came before the last wait. Set under mu_.
  std::atomic<uint64_t> failures_over_{0};
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_CONNECTION_STATE_H_
