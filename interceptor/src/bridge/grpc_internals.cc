#include "interceptor/src/bridge/grpc_internals.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

#include "grpc/support/alloc.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/support/client_callback.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {
namespace {

using BatchImpl = grpc::internal::InterceptorBatchMethodsImpl;
using Context = grpc::ClientContext;
using InterceptedChannel = grpc::internal::InterceptedChannel;
using TypedReceiveOp = grpc::internal::CallOpRecvMessage<grpc::ByteBuffer>;
using UntypedReceiveOp = grpc::internal::CallOpGenericRecvMessage;
using MetadataOp = grpc::internal::CallOpSendInitialMetadata;
using SendOp = grpc::internal::CallOpSendMessage;

// C++ checks no access in an explicit instantiation, so one may name a private
// member, and a rename in gRPC is a compile error here.
template <typename Name, auto kMember>
struct Opener {
  friend constexpr auto MemberFor(Name /*name*/) { return kMember; }
};

#define GRPC_RETRY_OPEN(Name, member)      \
  struct Name {                            \
    friend constexpr auto MemberFor(Name); \
  };                                       \
  template struct Opener<Name, &member>

GRPC_RETRY_OPEN(Reverse, BatchImpl::reverse_);
GRPC_RETRY_OPEN(RanHijacker, BatchImpl::ran_hijacking_interceptor_);
GRPC_RETRY_OPEN(OpSet, BatchImpl::ops_);
GRPC_RETRY_OPEN(BatchCall, BatchImpl::call_);
GRPC_RETRY_OPEN(ReceiveFlag, BatchImpl::hijacked_recv_message_failed_);
GRPC_RETRY_OPEN(SendFlag, BatchImpl::fail_send_message_);
GRPC_RETRY_OPEN(TypedFlag, TypedReceiveOp::hijacked_recv_message_failed_);
GRPC_RETRY_OPEN(TypedBuffer, TypedReceiveOp::recv_buf_);
GRPC_RETRY_OPEN(UntypedFlag, UntypedReceiveOp::hijacked_recv_message_failed_);
GRPC_RETRY_OPEN(UntypedBuffer, UntypedReceiveOp::recv_buf_);
GRPC_RETRY_OPEN(SendOpFlag, SendOp::failed_send_);
GRPC_RETRY_OPEN(SendOpOptions, SendOp::write_options_);
GRPC_RETRY_OPEN(MetadataDue, MetadataOp::send_);
GRPC_RETRY_OPEN(MetadataMap, MetadataOp::metadata_map_);
GRPC_RETRY_OPEN(CallsCore, grpc::internal::Call::call_);
GRPC_RETRY_OPEN(Authority, Context::authority_);
GRPC_RETRY_OPEN(WaitForReady, Context::wait_for_ready_);
GRPC_RETRY_OPEN(WaitForReadySet, Context::wait_for_ready_explicitly_set_);
GRPC_RETRY_OPEN(Compression, Context::compression_algorithm_);
GRPC_RETRY_OPEN(Parent, Context::propagate_from_call_);
GRPC_RETRY_OPEN(Propagation, Context::propagation_options_);
GRPC_RETRY_OPEN(ContextMutex, Context::mu_);
GRPC_RETRY_OPEN(ContextsCore, Context::call_);
GRPC_RETRY_OPEN(AuthContext, Context::auth_context_);
GRPC_RETRY_OPEN(DebugError, Context::debug_error_string_);
GRPC_RETRY_OPEN(Factories, grpc::Channel::interceptor_creators_);
GRPC_RETRY_OPEN(CreateCall, grpc::ChannelInterface::CreateCall);
GRPC_RETRY_OPEN(Position, InterceptedChannel::interceptor_pos_);
GRPC_RETRY_OPEN(Chain, RpcInfo::interceptors_);
GRPC_RETRY_OPEN(CallsInfo, grpc::internal::Call::client_rpc_info_);
GRPC_RETRY_OPEN(ContextsInfo, Context::rpc_info_);
GRPC_RETRY_OPEN(ContextsChannel, Context::channel_);
GRPC_RETRY_OPEN(CoreChannel, grpc::Channel::c_channel_);

#undef GRPC_RETRY_OPEN

constexpr size_t kPastAllInterceptors = std::numeric_limits<size_t>::max();

template <typename Name, typename Object>
auto& Get(Object& object) {
  return object.*MemberFor(Name{});
}

BatchImpl& Impl(Ops& ops) { return static_cast<BatchImpl&>(ops); }

// A batch points only at the failure flag of each of its message operations.
// Their other members are found by their distance from that flag.
template <typename Op, typename Flag, typename Member>
std::ptrdiff_t Distance() {
  static const std::ptrdiff_t distance = [] {
    Op op;
    return reinterpret_cast<char*>(&Get<Member>(op)) -
           reinterpret_cast<char*>(&Get<Flag>(op));
  }();
  return distance;
}

template <typename T>
T& Beside(bool* flag, std::ptrdiff_t distance) {
  return *reinterpret_cast<T*>(reinterpret_cast<char*>(flag) + distance);
}

std::ptrdiff_t ReceiveDistance() {
  return Distance<TypedReceiveOp, TypedFlag, TypedBuffer>();
}

}  // namespace

void CheckGrpcLayout() {
  if (ReceiveDistance() ==
      Distance<UntypedReceiveOp, UntypedFlag, UntypedBuffer>()) {
    return;
  }
  LogLine("gRPC " + grpc::Version() +
          " is not supported: its two receive operations differ in layout");
  std::abort();
}

[[gnu::hot]] Pass PassOf(Ops& ops) {
  if (Get<Reverse>(Impl(ops))) return Pass::kUp;
  return Get<RanHijacker>(Impl(ops)) ? Pass::kHijacked : Pass::kDown;
}

[[gnu::hot]] ReceiveSlot::ReceiveSlot(Ops& ops)
    : message_(ops.GetRecvMessage()), failed_(Get<ReceiveFlag>(Impl(ops))) {}

void ReceiveSlot::Fill(grpc::ByteBuffer& bytes) const {
  Beside<grpc::ByteBuffer>(failed_, ReceiveDistance()).Swap(&bytes);
}

void TurnAround(Ops& ops, const ReceiveSlot& slot) {
  Impl(ops).ClearState();
  Impl(ops).SetRecvMessage(slot.message_, slot.failed_);
}

[[gnu::hot]] void ShowHook(Ops& ops, Hook hook) {
  Impl(ops).AddInterceptionHookPoint(hook);
}

void MarkMetadataSent(Ops& ops) {
  // gRPC puts this operation right after the interface, in any batch with it.
  MetadataOp& op = *reinterpret_cast<MetadataOp*>(Get<OpSet>(Impl(ops)) + 1);
  if (Get<MetadataMap>(op) == ops.GetSendInitialMetadata()) {
    Get<MetadataDue>(op) = false;
  }
}

Write WriteOf(Ops& ops) {
  Write write;
  write.close = Has(ops, Hook::PRE_SEND_CLOSE);
  if (!Has(ops, Hook::PRE_SEND_MESSAGE)) return write;
  auto options = Beside<grpc::WriteOptions>(
      Get<SendFlag>(Impl(ops)), Distance<SendOp, SendOpFlag, SendOpOptions>());
  write.message.emplace(*ops.GetSerializedSendMessage(),
                        options.clear_last_message());
  return write;
}

bool UsesCallbackApi(Ops& ops) {
  grpc::internal::CallOpSetInterface* set = Get<OpSet>(Impl(ops));
  return set->core_cq_tag() != set;
}

void CompleteHere(Ops& ops, bool ok) {
  void* unused_tag = nullptr;
  Get<OpSet>(Impl(ops))->FinalizeResult(&unused_tag, &ok);
}

CoreCall AdoptCoreCall(Context& context, grpc_call* call) {
  // TryCancel reads the call under this lock.
  grpc::internal::MutexLock lock(&Get<ContextMutex>(context));
  grpc_call*& current = Get<ContextsCore>(context);
  if (current == call) return nullptr;
  return CoreCall(std::exchange(current, Share(call).release()));
}

void ForgetAuthContext(Context& context) { Get<AuthContext>(context).reset(); }

void SetDebugError(Context& context, const std::string& text) {
  Get<DebugError>(context) = text;
}

ContextSettings::ContextSettings(Context& context)
    : authority_(Get<Authority>(context)),
      compression_(context.compression_algorithm()),
      census_(context.census_context()),
      parent_(Get<Parent>(context)),
      propagation_(Get<Propagation>(context)),
      child_(has_parent() ? Share(context.c_call()) : nullptr) {
  if (Get<WaitForReadySet>(context)) {
    wait_for_ready_ = Get<WaitForReady>(context);
  }
}

void ContextSettings::ApplyTo(Context& context) const {
  context.set_authority(authority_);
  if (wait_for_ready_) context.set_wait_for_ready(*wait_for_ready_);
  // The setter would add a header that the caller's metadata already has.
  Get<Compression>(context) = compression_;
  context.set_census_context(census_);
  Get<Parent>(context) = parent_;
  Get<Propagation>(context) = propagation_;
}

bool HasParent(Context& context) { return Get<Parent>(context) != nullptr; }

// A context has no slot for user data. Its reference to the channel is unused
// until gRPC sets it, which is just after the interceptors are made.
void PutScope(const Context& context,
              const std::shared_ptr<ScopeState>& scope) {
  auto& holder = const_cast<Context&>(context);
  grpc::internal::MutexLock lock(&Get<ContextMutex>(holder));
  if (holder.c_call() != nullptr) return;
  Get<ContextsChannel>(holder) =
      std::reinterpret_pointer_cast<grpc::Channel>(scope);
}

[[gnu::hot]] std::shared_ptr<ScopeState> TakeScope(Context& context) {
  // gRPC aborts on a context that is used twice, and says why.
  if (context.c_call() != nullptr) return nullptr;
  return std::reinterpret_pointer_cast<ScopeState>(
      std::exchange(Get<ContextsChannel>(context), nullptr));
}

void ReleaseChannel(Context& context) { Get<ContextsChannel>(context).reset(); }

// Only a batch can make an InterceptedChannel.
BareCalls::BareCalls(RpcInfo& info, absl::string_view method)
    : method_(method) {
  grpc::internal::Call call;
  Get<CallsInfo>(call) = &info;
  BatchImpl batch;
  batch.SetCall(&call);
  channel_ = batch.GetInterceptedChannel();
  Get<Position>(static_cast<InterceptedChannel&>(*channel_)) =
      kPastAllInterceptors;
}

std::unique_ptr<grpc::GenericClientAsyncResponseReader> BareCalls::PrepareUnary(
    Context& context, const grpc::ByteBuffer& request,
    grpc::CompletionQueue* queue) const {
  return grpc::GenericStub(channel_).PrepareUnaryCall(&context, method_,
                                                      request, queue);
}

std::unique_ptr<grpc::GenericClientAsyncReaderWriter> BareCalls::PrepareStream(
    Context& context, grpc::CompletionQueue* queue) const {
  return grpc::GenericStub(channel_).PrepareCall(&context, method_, queue);
}

CoreCall BareCalls::MoveBatch(Ops& ops, Context& settings) const {
  grpc::internal::Call& call = *Get<BatchCall>(Impl(ops));
  const grpc::internal::RpcMethod unary(method_.c_str(),
                                        grpc::internal::RpcMethod::NORMAL_RPC);
  grpc_call* const fresh =
      (*channel_.*MemberFor(CreateCall{}))(unary, &settings, call.cq()).call();
  // The batch holds a reference to whichever call it is on.
  grpc_call_unref(std::exchange(Get<CallsCore>(call), Share(fresh).release()));
  return Share(fresh);
}

// Only a channel that connects has a balancer, and so a name to give for it.
bool CanConnect(grpc::Channel& channel) {
  char* balancer = nullptr;
  grpc_channel_info wanted{};
  wanted.lb_policy_name = &balancer;
  grpc_channel_get_info(Get<CoreChannel>(channel), &wanted);
  const bool named = balancer != nullptr;
  gpr_free(balancer);
  return named;
}

absl::InlinedVector<Factory*, 4> FactoriesAfter(const Factory& factory,
                                                grpc::Channel& channel) {
  absl::InlinedVector<Factory*, 4> later;
  for (const auto& each : Get<Factories>(channel)) {
    each.get() == &factory ? later.clear() : later.push_back(each.get());
  }
  if (Factory* global = grpc::internal::g_global_client_interceptor_factory) {
    later.push_back(global);
  }
  return later;
}

RpcInfo& RpcInfoOf(Context& context) { return Get<ContextsInfo>(context); }

Interceptors& InterceptorsOf(RpcInfo& info) { return Get<Chain>(info); }

bool IsTrailersOnly(grpc_call* call) {
  return grpc::ClientUnaryReactor().InternalTrailersOnly(call);
}

}  // namespace grpc_retry::internal
