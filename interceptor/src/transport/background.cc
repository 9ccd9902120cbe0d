#include "interceptor/src/transport/background.h"

#include <utility>

#include "grpc/support/time.h"
#include "interceptor/src/base/thread.h"
#include "interceptor/src/transport/timespec.h"

namespace grpc_retry::internal {
namespace {

bool DiscardEventsUntil(grpc::CompletionQueue& queue, gpr_timespec limit) {
  for (;;) {
    void* tag = nullptr;  // gRPC's type for it.
    bool ok = false;
    const auto status = queue.AsyncNext(&tag, &ok, limit);
    if (status != grpc::CompletionQueue::GOT_EVENT) {
      return status == grpc::CompletionQueue::SHUTDOWN;
    }
  }
}

}  // namespace

bool DrainQueue(std::unique_ptr<grpc::CompletionQueue> queue,
                absl::Duration limit) {
  queue->Shutdown();
  if (DiscardEventsUntil(*queue, TimespecAfter(limit))) return true;
  // gRPC aborts if a queue is destroyed with an event in it. So if no thread
  // can start, or polling fails, the queue is leaked.
  StartThread([unfinished = queue.release()] {
    if (DiscardEventsUntil(*unfinished, gpr_inf_future(GPR_CLOCK_MONOTONIC))) {
      delete unfinished;
    }
  });
  return false;
}

}  // namespace grpc_retry::internal
