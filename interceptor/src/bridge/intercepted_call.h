#ifndef GRPC_RETRY_SRC_BRIDGE_INTERCEPTED_CALL_H_
#define GRPC_RETRY_SRC_BRIDGE_INTERCEPTED_CALL_H_

#include <atomic>
#include <future>
#include <memory>

#include "interceptor/src/bridge/channel_link.h"
#include "interceptor/src/bridge/context_caller.h"
#include "interceptor/src/bridge/first_attempt.h"
#include "interceptor/src/bridge/own_stream.h"
#include "interceptor/src/bridge/served_call.h"
#include "interceptor/src/call/call.h"
#include "interceptor/src/transport/grpc_transport.h"

namespace grpc_retry::internal {

// A Call with its scheduler, transport and caller. It turns gRPC's batches into
// the call's events. Thread-safe. It may outlive the context.
class InterceptedCall final : public CallScheduler, private GrpcTransport {
 public:
  // What the thread that made the call was doing.
  struct Origin {
    int depth = EventLoop::ThreadDepth();
    std::shared_ptr<ServedCall> served = ServedCall::OnThisThread();
  };

  InterceptedCall(RpcInfo& info, ChannelLink& link, const Origin& origin,
                  Instant callers_deadline, RetryState&& retry);

  // Only the call's events may use it.
  Call& machine() { return call_; }

  // Null until the call has ended, and for one that succeeded.
  const CallSummary* failure() const {
    return done_.load(std::memory_order_acquire) ? call_.failure() : nullptr;
  }

  // An event, as Call::StartOwn. `own` then deals with the call's one batch.
  void StartOwnUnary(Request&& request, OwnAttempt& own, Instant own_deadline,
                     std::shared_ptr<LaterInterceptors> later);
  // For the batches of any other call. Begin is for a first batch that no other
  // can race with, and saves OnDown the choice.
  void Begin(Ops& ops, FirstAttempt first);
  void OnDown(Ops& ops);
  void OnUp(Ops& ops);

  // It is safe under the context's mutex, which TryCancel holds.
  void Cancel();
  // The context is being destroyed. A stream that was never finished must not
  // stay open on the server, nor keep anything of the user's.
  void Abandon();

 private:
  grpc::ClientContext& context() { return *info_.client_context(); }
  // These two are for a call that has not ended.
  const RetryState& retry() const { return call_.retry_state(); }
  const Rule& rule() const { return retry().rule(); }

  std::shared_ptr<AttemptFactory> NewAttemptFactory() override;
  std::unique_ptr<Attempt> NewAttempt(const GrpcAttempt::Setup& setup) override;
  void Detach() override;

  bool StartOwnStream(Ops& ops);
  void TakeOver(Ops& ops);

  RpcInfo& info_;
  ChannelLink& link_;
  const Instant callers_deadline_;
  const grpc_call* const parent_;
  const bool is_only_traced_;
  std::shared_ptr<ServedCall> served_;
  ContextCaller caller_;
  Call call_;
  std::shared_ptr<LaterInterceptors> later_;

  Mutex first_batch_mu_;  // Two threads may each bring a stream's first batch.
  std::atomic<bool> begun_{false};
  // These two are set before that.
  FirstAttempt first_attempt_ = FirstAttempt::kTakenOver;
  std::unique_ptr<OwnStream> own_stream_;

  std::atomic<bool> cancelled_{false};
  std::atomic<bool> done_{false};
  std::shared_ptr<std::promise<void>> on_done_;  // Used only in events.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_INTERCEPTED_CALL_H_
