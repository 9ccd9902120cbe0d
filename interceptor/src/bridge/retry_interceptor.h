#ifndef GRPC_RETRY_SRC_BRIDGE_RETRY_INTERCEPTOR_H_
#define GRPC_RETRY_SRC_BRIDGE_RETRY_INTERCEPTOR_H_

#include <atomic>
#include <memory>
#include <optional>

#include "interceptor/src/bridge/channel_origin.h"
#include "interceptor/src/bridge/context_caller.h"
#include "interceptor/src/call/call.h"

namespace grpc_retry::internal {

// The interceptor of one call.
//
// A unary call whose operations all come in one batch takes the fast path: its
// first attempt is the caller's own call, and only a retryable failure hijacks
// it. Every other call is hijacked at its first batch, and handed to a Call.
class RetryInterceptor final : public grpc::experimental::Interceptor {
 public:
  RetryInterceptor(grpc::experimental::ClientRpcInfo& info,
                   const Factory* factory, Terms&& terms);
  ~RetryInterceptor() override;

  void Intercept(Ops* ops) override;

 private:
  enum class Path { kUndecided, kFast, kTurnedAround, kHijacked };

  grpc::ClientContext& context() { return *info_.client_context(); }

  bool QualifiesForFastPath(Ops& ops);
  void StartOwnAttempt(Ops& ops);
  void ShortenDeadline(Ops& ops);
  void FinishOwnAttempt(Ops& ops);

  void Hijack(Ops& ops);
  Shape ShapeOf(Ops& ops);
  // Returns the Call, which it makes on first use.
  std::shared_ptr<Call> TakeOver(Ops& ops, Shape shape);
  Metadata OutgoingMetadata(Ops& ops);

  void Cancel();

  grpc::experimental::ClientRpcInfo& info_;
  const Factory* const factory_;
  const Rule& rule_;
  Judge judge_;  // Until the Call takes it.
  ContextCaller caller_;
  std::atomic<Path> path_{Path::kUndecided};
  std::atomic<bool> opened_{false};

  // For the fast path.
  Opening opening_;
  std::optional<grpc::Slice> request_slice_;  // In place of its request.
  Ticket ticket_;
  ReceiveSlot slot_;
  bool sent_typed_message_ = false;

  Mutex mu_;                            // After the context's own mutex.
  std::atomic<bool> cancelled_{false};  // Set under mu_.
  std::shared_ptr<Call> call_ ABSL_GUARDED_BY(mu_);
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_RETRY_INTERCEPTOR_H_
