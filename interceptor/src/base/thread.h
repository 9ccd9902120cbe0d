#ifndef GRPC_RETRY_SRC_BASE_THREAD_H_
#define GRPC_RETRY_SRC_BASE_THREAD_H_

#include <functional>

namespace grpc_retry::internal {

// Runs `task` on a detached thread. Returns false if no thread can start.
bool StartThread(std::function<void()> task);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BASE_THREAD_H_
