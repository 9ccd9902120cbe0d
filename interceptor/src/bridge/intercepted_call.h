#ifndef GRPC_RETRY_SRC_BRIDGE_INTERCEPTED_CALL_H_
#define GRPC_RETRY_SRC_BRIDGE_INTERCEPTED_CALL_H_

#include <atomic>
#include <future>
#include <memory>
#include <optional>

#include "interceptor/src/bridge/channel_link.h"
#include "interceptor/src/bridge/context_caller.h"
#include "interceptor/src/bridge/own_stream.h"
#include "interceptor/src/bridge/own_unary.h"
#include "interceptor/src/call/call.h"
#include "interceptor/src/transport/grpc_transport.h"

namespace grpc_retry::internal {

// A Call with its scheduler, transport and caller. It chooses who makes the
// first attempt, and turns gRPC's batches into the call's events. Thread-safe.
// It may outlive the context.
class InterceptedCall final : public CallScheduler, private GrpcTransport {
 public:
  InterceptedCall(RpcInfo& info, ChannelLink& link, CallConfig&& config);

  void OnDown(Ops& ops);
  void OnUp(Ops& ops);
  // It is safe under the context's mutex, which TryCancel holds.
  void Cancel();
  // The context is being destroyed. A stream that was never finished must not
  // stay open on the server, nor keep anything of the user's.
  void Abandon();

 private:
  enum class Path { kUndecided, kOwnUnary, kOwnStream, kTakenOver };

  grpc::ClientContext& context() { return *info_.client_context(); }
  // These two are for a call that has not ended.
  const RetryState& retry() const { return call_.retry_state(); }
  const Rule& rule() const { return retry().rule(); }

  std::unique_ptr<AttemptFactory> NewAttemptFactory() override;
  void Detach() override;

  Path Begin(Ops& ops);
  bool IsTimed() const;
  bool MustWaitForConnection();
  bool MayOwnStream(Ops& ops);
  Path BeginOwnUnary(Ops& ops, OwnUnary::Mode mode);
  Path BeginOwnStream(Ops& ops);
  TypedForm AdmitLaterInterceptors(Ops& ops);
  Request TakeRequest();
  bool NeedsTimeout() const { return retry().deadline() < callers_deadline_; }
  bool CanSendTimeout();
  void SendTimeout();
  void ShortenDeadline(Ops& ops);
  void TakeOver(Ops& ops);

  RpcInfo& info_;
  ChannelLink& link_;
  const Instant callers_deadline_;
  ContextCaller caller_;
  Call call_;
  std::shared_ptr<LaterInterceptors> later_;

  Mutex first_batch_mu_;  // Two threads may each bring a stream's first batch.
  std::atomic<Path> path_{Path::kUndecided};
  std::optional<OwnUnary> own_unary_;
  std::unique_ptr<OwnStream> own_stream_;

  std::atomic<bool> cancelled_{false};
  std::atomic<bool> done_{false};
  std::shared_ptr<std::promise<void>> on_done_;  // Used only in events.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_INTERCEPTED_CALL_H_
