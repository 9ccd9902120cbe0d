#ifndef GRPC_RETRY_SRC_BRIDGE_LAZY_CALL_H_
#define GRPC_RETRY_SRC_BRIDGE_LAZY_CALL_H_

#include <atomic>
#include <memory>
#include <utility>

#include "interceptor/src/bridge/intercepted_call.h"
#include "interceptor/src/call/notices.h"

namespace grpc_retry::internal {

// A call whose state machine is built when it is first needed. Most unary calls
// succeed at once, and need only their RetryState.
class LazyCall {
 public:
  LazyCall(RpcInfo& info, ChannelLink& link, CallConfig&& config)
      : info_(info),
        link_(link),
        callers_deadline_(DeadlineOf(*info.client_context())),
        retry_(std::move(config), KindOf(info), callers_deadline_,
               Instant::Now()) {
    if (retry_.rule().hedging) NoteIfUnhedged(retry_);
  }
  ~LazyCall() {
    if (call_ != nullptr) call_->Abandon();
  }

  RpcInfo& info() const { return info_; }
  ChannelLink& link() const { return link_; }
  int depth() const { return origin_.depth; }
  Instant callers_deadline() const { return callers_deadline_; }
  // Until Build.
  RetryState& retry() { return retry_; }

  // Once only.
  InterceptedCall& Build() {
    call_ = std::make_shared<InterceptedCall>(
        info_, link_, origin_, callers_deadline_, std::move(retry_));
    built_ = call_.get();
    if (cancelled_) call_->Cancel();
    return *call_;
  }

  // These three are thread-safe.
  InterceptedCall* built() const { return built_; }
  bool cancelled() const { return cancelled_; }
  void Cancel() {
    cancelled_ = true;
    if (InterceptedCall* const call = built_) call->Cancel();
  }

 private:
  RpcInfo& info_;
  ChannelLink& link_;
  const InterceptedCall::Origin origin_{};
  std::atomic<bool> cancelled_{false};
  const Instant callers_deadline_;
  std::atomic<InterceptedCall*> built_{nullptr};
  std::shared_ptr<InterceptedCall> call_;
  RetryState retry_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_LAZY_CALL_H_
