// Work that goes on after the thread that began it has moved on.
#ifndef GRPC_RETRY_SRC_TRANSPORT_BACKGROUND_H_
#define GRPC_RETRY_SRC_TRANSPORT_BACKGROUND_H_

#include <memory>

#include "absl/time/time.h"
#include "grpcpp/completion_queue.h"

namespace grpc_retry::internal {

// Shuts the queue down, discards its events and destroys it. Returns whether
// that was done within `limit`, in real time. If not, it goes on in the
// background.
bool DrainQueue(std::unique_ptr<grpc::CompletionQueue> queue,
                absl::Duration limit);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_BACKGROUND_H_
