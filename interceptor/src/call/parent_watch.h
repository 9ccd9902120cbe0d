#ifndef GRPC_RETRY_SRC_CALL_PARENT_WATCH_H_
#define GRPC_RETRY_SRC_CALL_PARENT_WATCH_H_

#include <functional>
#include <memory>
#include <utility>

#include "interceptor/src/call/caller.h"
#include "interceptor/src/call/event_loop.h"

namespace grpc_retry::internal {

// Notices when the parent of a call ends. Interceptors are not told of that,
// and an inherited deadline has no getter, so this is one more child of the
// parent, which sends nothing. It must live until it has called `on_end`.
class ParentWatch {
 public:
  // `on_end` gets CANCELLED or DEADLINE_EXCEEDED, and may destroy the watch.
  ParentWatch(Origin& origin, EventLoop& loop,
              std::function<void(grpc::StatusCode)> on_end)
      : lease_(loop, EventLoop::Lease::Purpose::kWaiting),
        on_end_(std::move(on_end)) {
    origin.Configure(context_);
    context_.set_initial_metadata_corked(true);
    child_ = origin.PrepareUnseen(context_, loop.queue());
    child_->StartCall(nullptr);
    child_->Finish(&status_, &on_finish_);
  }

  // Makes `on_end` come soon.
  void Cancel() { context_.TryCancel(); }

 private:
  const EventLoop::Lease lease_;
  std::function<void(grpc::StatusCode)> on_end_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> child_;
  grpc::Status status_;
  Tag on_finish_ = [this](bool /*ok*/) {
    std::exchange(on_end_, nullptr)(status_.error_code());
  };
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_PARENT_WATCH_H_
