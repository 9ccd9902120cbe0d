// Everything that this library does with gRPC's private members. The public
// interceptor API cannot reissue a call; docs/grpc-internals.md says why, for
// each name here.
#ifndef GRPC_RETRY_SRC_BRIDGE_GRPC_INTERNALS_H_
#define GRPC_RETRY_SRC_BRIDGE_GRPC_INTERNALS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message.h"
#include "grpcpp/channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/support/client_interceptor.h"
#include "interceptor/src/call/caller.h"

namespace grpc_retry::internal {

using Ops = grpc::experimental::InterceptorBatchMethods;
using Hook = grpc::experimental::InterceptionHookPoints;
using RpcInfo = grpc::experimental::ClientRpcInfo;
using Factory = grpc::experimental::ClientInterceptorFactoryInterface;
using grpc::experimental::Interceptor;
using Interceptors = std::vector<std::unique_ptr<Interceptor>>;

class ScopeState;

// ---- What gRPC's layout allows ----

enum class Reach {
  kNone,    // No batch can be answered, so calls must be left alone.
  kHijack,  // All but what is marked as needing kTap.
  kTap,
};
// Checks, on first use, every layout that this file assumes. Tests lower the
// result, before they make any call.
Reach& GrpcReach();

// ---- Batches ----

inline bool Has(Ops& ops, Hook hook) {
  return ops.QueryInterceptionHookPoint(hook);
}

// Why an interceptor is being shown a batch.
enum class Pass {
  kDown,      // It is on its way to the server.
  kHijacked,  // The interceptor has just hijacked it.
  kUp,        // It has completed.
};
Pass PassOf(Ops& ops);
// The place in the chain of the interceptor that has the batch, from 0.
size_t PlaceOf(Ops& ops);

bool UsesCallbackApi(Ops& ops);
enum class Api { kBlocking, kQueue, kCallback };
// Needs kTap, and a batch that is not tapped.
Api ApiOf(Ops& ops);

// These four are for a batch that is on its way down.
Batch BatchOf(Ops& ops);
// Serializing a message makes gRPC forget its typed form. Keeping that form
// costs a second serialization, if the batch goes on to the server.
enum class TypedForm { kKeep, kDrop };
Write WriteOf(Ops& ops, TypedForm typed_form);
// The batch must send a message.
void ShareSentMessage(Ops& ops, TypedForm typed_form, Message& message);
// Keeps a hijacked batch from offering its metadata again when it is reused.
void MarkMetadataSent(Ops& ops);
// Makes the interceptor at `place` the call's hijacker. The call's batches read
// this mark under no lock, so it is written only if it changes.
void MarkHijacked(RpcInfo& info, size_t place);
// Before any batch, writes the place that MarkHijacked is likely to be given. A
// batch on another thread then never sees the mark with an earlier place.
void ExpectHijacker(RpcInfo& info, size_t place);
// In place of ops.Hijack(), which writes the mark again for every batch.
void Hijack(Ops& ops);

// A batch's message operations, found while it is on its way down.
class MessageOps {
 public:
  MessageOps() = default;
  explicit MessageOps(Ops& ops);

  // For a batch that receives a message: the bytes that gRPC's own typed code
  // will parse.
  grpc::ByteBuffer& received() const;
  // For a typed read that is on its way down: the core is not asked for the
  // message until after ResumeReceiving. Both need kTap.
  void PostponeReceiving();
  void ResumeReceiving();
  // For a stream's read that has just got its bytes, which someone has parsed
  // already. If the caller reads that very class, this swaps the message into
  // the caller's, and returns true. gRPC then parses nothing, and
  // ResumeReceiving must follow the up pass. Needs kTap.
  bool DeliverParsed(google::protobuf::Message& parsed);
  // Call it before the up pass of a batch that may be turned around. gRPC would
  // destroy some operations' parsers, which TurnAround needs. Needs kTap.
  void KeepParser();
  // Makes the batch, which is on its way up, go down again to be hijacked.
  void TurnAround(Ops& ops);

 private:
  void* message_ = nullptr;
  bool* receive_failed_ = nullptr;
  bool* send_failed_ = nullptr;
  std::unique_ptr<grpc::internal::DeserializeFunc> parser_;
};

// Shows a hook to the interceptors that have yet to see the batch.
void ShowHook(Ops& ops, Hook hook);
// Gives those interceptors a null pointer in place of the message received.
void HideReceivedMessage(Ops& ops);

// Completes a hijacked batch on this thread, with any `ok`. Proceed would go
// through the caller's queue first, and can only succeed.
void CompleteHere(Ops& ops, bool ok);
// For a batch that is on its way up. Both need kTap.
bool HasFailed(Ops& ops);
void MarkFailed(Ops& ops);
// For a sole interceptor: sends a batch down so that it completes as on a bare
// channel, with no up pass. Needs kTap.
void ProceedUnseen(Ops& ops);
// A reactor reports no headers if its own core call got only trailers, even
// after a retry that got them. This makes it report the start batch's `ok`.
// Neither batch may be tapped. Needs kTap.
void TrustHeadersOk(Ops& start, Ops& finish);

// ---- Taps. All of these need kTap ----

// A tag that gRPC's core can complete on a queue of any API.
class CoreTag : private grpc::internal::CompletionQueueTag,
                private grpc_completion_queue_functor {
 protected:
  explicit CoreTag(Api api);
  Api api() const { return api_; }
  void* tag();
  // A blocking caller waits only for its own tags, so its thread has to wait
  // for this one here.
  void Pluck(grpc::CompletionQueue& queue);

 private:
  const Api api_;
};

// Stands between gRPC's core and one batch at a time, for the first interceptor
// of a call. It sees a message before that is parsed, and acts on the batch's
// completion with no other interceptor on the stack.
class Tap : private CoreTag {
 public:
  enum class Next { kUpPass, kReadAgain };

  // In place of Proceed, for a batch on its way down. For a blocking caller it
  // returns only after OnArrived.
  void Send(Ops& ops);

  // For a batch on its way up. Returns whether a tap on this thread takes it
  // from here. It may not, if a later interceptor has changed threads.
  static bool Catch(Ops& ops);
  // For such a batch, if this is its tap. Returns whether OnArrived will follow
  // on the caller's thread. If not, it is for the interceptor to arrange.
  bool CatchFromAnotherThread();
  // In place of Proceed, for a batch on its way up. From that batch's own
  // OnArrived, this saves the second trip through the caller's queue.
  static void PassUp(Ops& ops);

 protected:
  explicit Tap(Api api) : CoreTag(api) {}
  using CoreTag::api;

  // The core has completed the batch. To receive another message in place of
  // this one, return kReadAgain.
  virtual Next OnCompleted(bool ok) = 0;
  // The batch has come up through the later interceptors.
  virtual void OnArrived() = 0;

 private:
  struct Frame;
  bool FinalizeResult(void** tag, bool* ok) override;

  static thread_local Frame* innermost_;
  Ops* ops_ = nullptr;
  void* callers_tag_ = nullptr;
  Frame* blocked_frame_ = nullptr;
};

// An event that goes through the caller's completion queue, and that the caller
// never sees. It tells when the caller next polls.
class QueueProbe : private CoreTag {
 public:
  // `ops` is a batch of a queue's caller. It must not be passed up, nor this be
  // destroyed, before `on_polled` is called.
  QueueProbe(Ops& ops, std::function<void()> on_polled);

 private:
  bool FinalizeResult(void** tag, bool* ok) override;

  std::function<void()> on_polled_;
};

// Receives on the caller's own core call, and through the caller's queue, what
// the caller has not asked for. The caller must be waiting for some batch.
class Drain : private CoreTag {
 public:
  // `ops` is any batch of the call that is pending. Unless the caller blocks,
  // `on_read` tells that a Read has completed.
  Drain(Ops& ops, Api api, std::function<void()> on_read);
  ~Drain() override;

  // For a blocking caller, these return when they have completed.
  void Read();
  void ReadWithHeaders();
  // The message is invalid at the stream's end.
  grpc::ByteBuffer& message() { return message_; }
  const std::multimap<grpc::string_ref, grpc::string_ref>& headers();

  // Sends a batch that receives the status through the call's interceptors.
  void AskForStatus();
  bool IsStatusBatch(Ops& ops) const;
  // In place of passing that batch up.
  void EndStatusBatch();

 private:
  struct Parts;
  void StartRead(size_t operations);
  bool FinalizeResult(void** tag, bool* ok) override;

  const std::function<void()> on_read_;
  grpc::ByteBuffer message_;
  const std::unique_ptr<Parts> parts_;
};

// ---- Contexts ----

// What the context will send. It is the map that interceptors are shown.
Metadata& MetadataOf(grpc::ClientContext& context);
// The core call that it came from by FromServerContext, or null.
const grpc_call* ParentOf(grpc::ClientContext& context);
// Empty unless it has been set.
std::optional<bool> WaitForReadyOf(grpc::ClientContext& context);

// Keeps TryCancel away from a context for as long as it lives, if it can.
class CancelExclusion {
 public:
  explicit CancelExclusion(grpc::ClientContext& context);
  CancelExclusion(const CancelExclusion&) = delete;
  CancelExclusion& operator=(const CancelExclusion&) = delete;
  ~CancelExclusion();

  // If not, a TryCancel is held up in another interceptor. It has yet to cancel
  // the context's core call.
  bool holds() const { return holds_; }
  // Only while it holds. Makes peer(), auth_context() and TryCancel use `call`.
  // Returns the call that they used before, which must be kept until the
  // context is destroyed.
  CoreCall Adopt(grpc_call* call) const;

 private:
  grpc::ClientContext& context_;
  bool holds_ = false;
};

void ForgetAuthContext(grpc::ClientContext& context);
void SetDebugError(grpc::ClientContext& context, std::string text);
// Keeps a context whose call has been made from holding its channel.
void ReleaseChannel(grpc::ClientContext& context);

// Keeps a scope inside a context whose call has not begun, so that the two
// cannot be parted. It replaces any earlier one.
void PutScope(const grpc::ClientContext& context,
              const std::shared_ptr<ScopeState>& scope);
// For an interceptor's factory. Null if the context has none.
std::shared_ptr<ScopeState> TakeScope(grpc::ClientContext& context);

// What ClientContext::SetContext gave a call. Empty if nothing, as on every
// gRPC that lacks that method.
std::optional<std::string> TelemetryLabelOf(grpc_call* call);

// The settings of a context that have no getters, and those that go with them.
class ContextSettings {
 public:
  // The context's call must have been made.
  explicit ContextSettings(grpc::ClientContext& context);
  // It also takes out the metadata that a global callback gave the new context.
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
  std::optional<std::string> telemetry_label_;
};

// ---- Calls and channels ----

// Makes calls to the same method as another call, with no interceptors. It must
// outlive them, and the channel must outlive it.
class BareCalls {
 public:
  BareCalls(RpcInfo& info, absl::string_view method);
  // The same calls on another channel.
  BareCalls(const BareCalls& like, grpc::Channel& channel);
  BareCalls(const BareCalls&) = delete;
  BareCalls& operator=(const BareCalls&) = delete;

  std::unique_ptr<grpc::GenericClientAsyncResponseReader> PrepareUnary(
      grpc::ClientContext& context, const grpc::ByteBuffer& request,
      grpc::CompletionQueue* queue) const;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareStream(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) const;
  // A core call for MoveBatch, made from `settings`, on the batch's queue.
  CoreCall NewCoreCall(Ops& ops, grpc::ClientContext& settings) const;

 private:
  const std::shared_ptr<grpc::ChannelInterface> channel_;
  const std::string name_;
  const std::optional<std::string> suffix_for_stats_;
  const grpc::internal::RpcMethod method_;
};

// Moves a unary batch that is on its way down to another core call.
void MoveBatch(Ops& ops, grpc_call* call);

bool IsTrailersOnly(grpc_call* call);

inline grpc::Channel& ChannelOf(RpcInfo& info) {
  return *static_cast<grpc::Channel*>(info.channel());
}
// Whether the channel makes connections. If not, asking for its state logs an
// error.
bool CanConnect(grpc::Channel& channel);
// Makes a core call and destroys it. Nothing is sent, and no interceptor or
// global callback sees it.
void MakeUnsentCall(grpc::Channel& channel, absl::string_view method);
// As it was given, or in canonical form.
std::string TargetOf(grpc::Channel& channel);
inline std::string TargetIfItConnects(grpc::Channel& channel) {
  return CanConnect(channel) ? TargetOf(channel) : "";
}

// ---- The chain of interceptors ----

// For a context whose call has been made.
RpcInfo& RpcInfoOf(grpc::ClientContext& context);
Interceptors& InterceptorsOf(RpcInfo& info);
// Changes the chain of a call whose first batch is on its way down. The first
// interceptor keeps TryCancel out meanwhile. A later one only tries to, since
// TryCancel may be waiting for an earlier one's lock, so it may only swap
// places.
void EditChain(Ops& ops, const std::function<void(Interceptors&)>& edit);
bool IsHijacked(RpcInfo& info);
// The same number for all interceptors of one class.
uintptr_t ClassOf(const Interceptor& interceptor);
bool HaveSameClass(const Interceptor& one, const Interceptor& other);
bool HaveSameClass(const Factory& one, const Factory& other);

// Change it only while no call is being made on the channel.
std::vector<std::unique_ptr<Factory>>& FactoriesOf(grpc::Channel& channel);

// Null if there is none. gRPC puts its interceptor last in every chain.
const Factory* GlobalFactory();
// The channel's factories that follow `factory`. If a user's factory wraps that
// one, its place is unknown and these are all of them.
absl::InlinedVector<Factory*, 4> FactoriesAfter(const Factory& factory,
                                                grpc::Channel& channel);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_GRPC_INTERNALS_H_
