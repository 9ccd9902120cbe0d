// Everything that this library does with gRPC's private members. The public
// interceptor API cannot reissue a call; docs/grpc-internals.md says why, for
// each function here.
#ifndef GRPC_RETRY_SRC_BRIDGE_GRPC_INTERNALS_H_
#define GRPC_RETRY_SRC_BRIDGE_GRPC_INTERNALS_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "grpcpp/channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/support/client_interceptor.h"
#include "interceptor/src/call/caller.h"

namespace grpc_retry::internal {

using Ops = grpc::experimental::InterceptorBatchMethods;
using Hook = grpc::experimental::InterceptionHookPoints;
using RpcInfo = grpc::experimental::ClientRpcInfo;
using Factory = grpc::experimental::ClientInterceptorFactoryInterface;
using Interceptors =
    std::vector<std::unique_ptr<grpc::experimental::Interceptor>>;

class ScopeState;

inline bool Has(Ops& ops, Hook hook) {
  return ops.QueryInterceptionHookPoint(hook);
}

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
// What a batch that is on its way down sends. It still sends it afterwards.
Write WriteOf(Ops& ops);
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

bool HasParent(grpc::ClientContext& context);
// Keeps a scope inside a context whose call has not begun, so that the two
// cannot be parted. It replaces any earlier one.
void PutScope(const grpc::ClientContext& context,
              const std::shared_ptr<ScopeState>& scope);
// For an interceptor's factory. Null if the context has none.
std::shared_ptr<ScopeState> TakeScope(grpc::ClientContext& context);
// Keeps a context whose call has been made from holding its channel.
void ReleaseChannel(grpc::ClientContext& context);

// Makes calls to the same method as another call, with no interceptors. It must
// outlive them, and the channel must outlive it.
class BareCalls {
 public:
  BareCalls(RpcInfo& info, absl::string_view method);

  std::unique_ptr<grpc::GenericClientAsyncResponseReader> PrepareUnary(
      grpc::ClientContext& context, const grpc::ByteBuffer& request,
      grpc::CompletionQueue* queue) const;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareStream(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) const;
  // Moves a unary batch that is on its way down to a new core call, made from
  // `settings`. Returns a reference to that call.
  CoreCall MoveBatch(Ops& ops, grpc::ClientContext& settings) const;

 private:
  std::shared_ptr<grpc::ChannelInterface> channel_;
  std::string method_;
};

inline grpc::Channel& ChannelOf(RpcInfo& info) {
  return *static_cast<grpc::Channel*>(info.channel());
}
// Whether the channel makes connections. If not, asking for its state logs an
// error.
bool CanConnect(grpc::Channel& channel);
// The factories whose interceptors follow those of `factory`. If a user's
// factory wraps that one, its place is unknown and these are all of them.
absl::InlinedVector<Factory*, 4> FactoriesAfter(const Factory& factory,
                                                grpc::Channel& channel);
// For a context whose call has been made.
RpcInfo& RpcInfoOf(grpc::ClientContext& context);
Interceptors& InterceptorsOf(RpcInfo& info);

bool IsTrailersOnly(grpc_call* call);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_GRPC_INTERNALS_H_
