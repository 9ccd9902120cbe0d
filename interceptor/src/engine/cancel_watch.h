#ifndef GRPC_RETRY_SRC_ENGINE_CANCEL_WATCH_H_
#define GRPC_RETRY_SRC_ENGINE_CANCEL_WATCH_H_

#include <cstdint>
#include <functional>

#include "grpc_retry/clock.h"

namespace grpc_retry::internal {

// Runs `task` on the thread that cancels, under no lock, or at once if that has
// happened. The task may still be running, or about to, when this is destroyed.
class CancelWatch {
 public:
  CancelWatch(const Cancellation& cancellation, std::function<void()> task);
  CancelWatch(const CancelWatch&) = delete;
  CancelWatch& operator=(const CancelWatch&) = delete;
  ~CancelWatch();

 private:
  const Cancellation cancellation_;
  uint64_t id_ = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_CANCEL_WATCH_H_
