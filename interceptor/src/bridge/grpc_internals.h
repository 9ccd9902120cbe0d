// Everything that this library does with gRPC's private members. The public
// interceptor API cannot reissue a call; docs/grpc-internals.md says why, for
// each function here.
#ifndef GRPC_RETRY_SRC_BRIDGE_GRPC_INTERNALS_H_
#define GRPC_RETRY_SRC_BRIDGE_GRPC_INTERNALS_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "grpcpp/support/client_interceptor.h"
#include "interceptor/src/call/caller.h"

namespace grpc_retry::internal {

using Ops = grpc::experimental::InterceptorBatchMethods;
using Hook = grpc::experimental::InterceptionHookPoints;

// Aborts, with a message, if gRPC's receive operations are not laid out as
// ReceiveSlot assumes.
void CheckGrpcLayout();

// Why an interceptor is being shown a batch.
enum class Pass {
  kDown,      // It is on its way to the server.
  kHijacked,  // The interceptor has just hijacked it.
  kUp,        // It has completed.
};
Pass PassOf(Ops& ops);

// Where a batch receives its message.
class ReceiveSlot {
 public:
  ReceiveSlot() = default;
  // `ops` must receive a message, and be on its way down.
  explicit ReceiveSlot(Ops& ops);

  // Moves in bytes for gRPC's own typed code to parse.
  void Fill(grpc::ByteBuffer& bytes) const;

 private:
  friend void TurnAround(Ops& ops, const ReceiveSlot& slot);
  void* message_ = nullptr;
  bool* failed_ = nullptr;
};

// Makes a batch that is on its way up go down again, ready to be hijacked.
void TurnAround(Ops& ops, const ReceiveSlot& slot);
// Shows a hook to the interceptors that have yet to see the batch.
void ShowHook(Ops& ops, Hook hook);

// Keeps a hijacked batch from offering its metadata again when it is reused.
void MarkMetadataSent(Ops& ops);
grpc::WriteOptions WriteOptionsOf(Ops& ops);
bool UsesCallbackApi(Ops& ops);
// Completes a hijacked batch on this thread, with any `ok`. Proceed would go
// through the caller's queue first, and can only succeed.
void CompleteHere(Ops& ops, bool ok);

// Makes peer(), auth_context() and TryCancel use `call`. Returns the call that
// they used before, which must be kept until the context is destroyed.
CoreCall AdoptCoreCall(grpc::ClientContext& context, grpc_call* call);
void ForgetAuthContext(grpc::ClientContext& context);
void SetDebugError(grpc::ClientContext& context, const std::string& text);

// The settings of a context that have no getters, and those that go with them.
class ContextSettings {
 public:
  explicit ContextSettings(grpc::ClientContext& context);
  void ApplyTo(grpc::ClientContext& context) const;
  bool has_parent() const { return parent_ != nullptr; }

 private:
  std::string authority_;
  std::optional<bool> wait_for_ready_;
  grpc_compression_algorithm compression_;
  census_context* census_;
  grpc_call* parent_;
  grpc::PropagationOptions propagation_;
  CoreCall child_;  // Keeps the parent's memory alive.
};

// Moves a unary batch that is on its way down to a new core call, made from
// `settings`. Returns a reference to that call.
CoreCall MoveToNewCall(Ops& ops, grpc::ClientContext& settings,
                       const std::string& method);

// The channel as seen from after `factory`. If a user's factory wraps that one,
// the result may start too early: see DropInterceptors.
std::shared_ptr<grpc::ChannelInterface> ChannelAfter(
    Ops& ops,
    const grpc::experimental::ClientInterceptorFactoryInterface* factory);
// A copy of such a channel, with no interceptors at all.
std::shared_ptr<grpc::ChannelInterface> WithoutInterceptors(
    const grpc::ChannelInterface& channel);
// Destroys the interceptors made so far for a call that is being created.
void DropInterceptors(grpc::experimental::ClientRpcInfo& info);

bool IsTrailersOnly(grpc::ClientContext& context);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_GRPC_INTERNALS_H_
