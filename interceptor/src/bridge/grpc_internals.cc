#include "interceptor/src/bridge/grpc_internals.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <limits>
#include <thread>
#include <utility>

#include "grpc/support/alloc.h"
#include "grpc/support/sync.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/support/client_callback.h"
#include "grpcpp/version_info.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/options/method_descriptor.h"
#include "interceptor/src/transport/event_loop.h"

#if GRPC_CPP_VERSION_MAJOR > 1 || GRPC_CPP_VERSION_MINOR > 83
#pragma message( \
    "warning: grpc-retry is tested up to gRPC 1.83. See docs/grpc-internals.md")
#endif

#if __has_include("grpcpp/impl/allowed_call_context_types.h")
#include "grpcpp/impl/allowed_call_context_types.h"
#define GRPC_RETRY_HAS_TELEMETRY_LABEL
grpc_core::Arena* grpc_call_get_arena(grpc_call* call);
#endif

namespace grpc_retry::internal {
namespace {

namespace gi = grpc::internal;
using grpc::ByteBuffer;
using Context = grpc::ClientContext;
using BatchImpl = gi::InterceptorBatchMethodsImpl;
using TypedReceiveOp = gi::CallOpRecvMessage<ByteBuffer>;
using UntypedReceiveOp = gi::CallOpGenericRecvMessage;
using MetadataOp = gi::CallOpSendInitialMetadata;
using SendOp = gi::CallOpSendMessage;
using EmptySet = gi::CallOpSet<>;
using StatusSet = gi::CallOpSet<gi::CallOpClientRecvStatus>;
using FullSet = gi::CallOpSet<MetadataOp, SendOp, gi::CallOpRecvInitialMetadata,
                              TypedReceiveOp, gi::CallOpClientSendClose,
                              gi::CallOpClientRecvStatus>;
using UnaryReactorCall = gi::ClientCallbackUnaryImpl;
using ReadReactorCall = gi::ClientCallbackReaderImpl<ByteBuffer>;
using WriteReactorCall = gi::ClientCallbackWriterImpl<ByteBuffer>;
using BidiReactorCall =
    gi::ClientCallbackReaderWriterImpl<ByteBuffer, ByteBuffer>;

// ---- The private members ----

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
GRPC_RETRY_OPEN(ChainIndex, BatchImpl::current_interceptor_index_);
GRPC_RETRY_OPEN(OpSet, BatchImpl::ops_);
GRPC_RETRY_OPEN(BatchCall, BatchImpl::call_);
GRPC_RETRY_OPEN(HeaderMap, BatchImpl::recv_initial_metadata_);
GRPC_RETRY_OPEN(ReceiveFlag, BatchImpl::hijacked_recv_message_failed_);
GRPC_RETRY_OPEN(SendFlag, BatchImpl::fail_send_message_);

GRPC_RETRY_OPEN(TypedFlag, TypedReceiveOp::hijacked_recv_message_failed_);
GRPC_RETRY_OPEN(TypedBuffer, TypedReceiveOp::recv_buf_);
GRPC_RETRY_OPEN(TypedSkipped, TypedReceiveOp::hijacked_);
GRPC_RETRY_OPEN(TypedMessage, TypedReceiveOp::message_);
GRPC_RETRY_OPEN(UntypedFlag, UntypedReceiveOp::hijacked_recv_message_failed_);
GRPC_RETRY_OPEN(UntypedBuffer, UntypedReceiveOp::recv_buf_);
GRPC_RETRY_OPEN(UntypedParser, UntypedReceiveOp::deserialize_);
GRPC_RETRY_OPEN(SendOpFlag, SendOp::failed_send_);
GRPC_RETRY_OPEN(SendOpOptions, SendOp::write_options_);
GRPC_RETRY_OPEN(MetadataDue, MetadataOp::send_);
GRPC_RETRY_OPEN(CoreBuffer, ByteBuffer::buffer_);

GRPC_RETRY_OPEN(SetsBatch, EmptySet::interceptor_methods_);
GRPC_RETRY_OPEN(SetsCoreTag, EmptySet::core_cq_tag_);
GRPC_RETRY_OPEN(SetsCallersTag, EmptySet::return_tag_);
GRPC_RETRY_OPEN(SetsInterceptionDone, EmptySet::done_intercepting_);
GRPC_RETRY_OPEN(SetsOk, EmptySet::saved_status_);
GRPC_RETRY_OPEN(FullSetsBatch, FullSet::interceptor_methods_);
GRPC_RETRY_OPEN(FullSetsCoreTag, FullSet::core_cq_tag_);
GRPC_RETRY_OPEN(FullSetsCallersTag, FullSet::return_tag_);
GRPC_RETRY_OPEN(FullSetsInterceptionDone, FullSet::done_intercepting_);
GRPC_RETRY_OPEN(FullSetsOk, FullSet::saved_status_);
GRPC_RETRY_OPEN(StatusSetsInterceptionDone, StatusSet::done_intercepting_);
GRPC_RETRY_OPEN(EndAvalanche, grpc::CompletionQueue::CompleteAvalanching);

GRPC_RETRY_OPEN(Reaction, gi::CallbackWithSuccessTag::func_);
GRPC_RETRY_OPEN(UnaryReactor, UnaryReactorCall::reactor_);
GRPC_RETRY_OPEN(UnaryStart, UnaryReactorCall::start_ops_);
GRPC_RETRY_OPEN(ReadReactor, ReadReactorCall::reactor_);
GRPC_RETRY_OPEN(ReadStart, ReadReactorCall::start_ops_);
GRPC_RETRY_OPEN(WriteReactor, WriteReactorCall::reactor_);
GRPC_RETRY_OPEN(WriteStart, WriteReactorCall::start_ops_);
GRPC_RETRY_OPEN(BidiReactor, BidiReactorCall::reactor_);
GRPC_RETRY_OPEN(BidiStart, BidiReactorCall::start_ops_);

GRPC_RETRY_OPEN(Authority, Context::authority_);
GRPC_RETRY_OPEN(WaitForReady, Context::wait_for_ready_);
GRPC_RETRY_OPEN(WaitForReadySet, Context::wait_for_ready_explicitly_set_);
GRPC_RETRY_OPEN(Compression, Context::compression_algorithm_);
GRPC_RETRY_OPEN(Parent, Context::propagate_from_call_);
GRPC_RETRY_OPEN(Propagation, Context::propagation_options_);
GRPC_RETRY_OPEN(ContextMutex, Context::mu_);
GRPC_RETRY_OPEN(ContextsCore, Context::call_);
GRPC_RETRY_OPEN(ContextsInfo, Context::rpc_info_);
GRPC_RETRY_OPEN(ContextsChannel, Context::channel_);
GRPC_RETRY_OPEN(ContextsMetadata, Context::send_initial_metadata_);
GRPC_RETRY_OPEN(AuthContext, Context::auth_context_);
GRPC_RETRY_OPEN(DebugError, Context::debug_error_string_);

GRPC_RETRY_OPEN(CallsCore, gi::Call::call_);
GRPC_RETRY_OPEN(CallsInfo, gi::Call::client_rpc_info_);
GRPC_RETRY_OPEN(Chain, RpcInfo::interceptors_);
GRPC_RETRY_OPEN(ChainHijacked, RpcInfo::hijacked_);
GRPC_RETRY_OPEN(HijackersPlace, RpcInfo::hijacked_interceptor_);
GRPC_RETRY_OPEN(Factories, grpc::Channel::interceptor_creators_);
GRPC_RETRY_OPEN(CoreChannel, grpc::Channel::c_channel_);
GRPC_RETRY_OPEN(CreateCall, grpc::ChannelInterface::CreateCall);
GRPC_RETRY_OPEN(Position, gi::InterceptedChannel::interceptor_pos_);
GRPC_RETRY_OPEN(InnerChannel, gi::InterceptedChannel::channel_);

#undef GRPC_RETRY_OPEN

// A public member, under a name that Beside can take.
struct TypedGotMessage {};
constexpr auto MemberFor(TypedGotMessage /*name*/) {
  return &TypedReceiveOp::got_message;
}

template <typename Name, typename Object>
auto& Get(Object& object) {
  return object.*MemberFor(Name{});
}

// The bytes from the member `From` to the member `To`. It reads no object.
template <typename Object, typename From, typename To>
std::ptrdiff_t Distance() {
  union Storage {
    Storage() {}   // NOLINT(modernize-use-equals-default)
    ~Storage() {}  // NOLINT(modernize-use-equals-default)
    Object object;
  } storage;
  return reinterpret_cast<const char*>(&Get<To>(storage.object)) -
         reinterpret_cast<const char*>(&Get<From>(storage.object));
}

// The member `To` of the object whose member `From` is at `from`. A batch
// points only at some members, of objects whose exact type is unknown.
template <typename Object, typename From, typename To>
auto& Beside(void* from) {
  using Member =
      std::remove_reference_t<decltype(Get<To>(std::declval<Object&>()))>;
  return *reinterpret_cast<Member*>(static_cast<char*>(from) +
                                    Distance<Object, From, To>());
}

BatchImpl& Impl(Ops& ops) { return static_cast<BatchImpl&>(ops); }
gi::CallOpSetInterface& SetOf(Ops& ops) { return *Get<OpSet>(Impl(ops)); }
gi::Call& CallOf(Ops& ops) { return *Get<BatchCall>(Impl(ops)); }

// Every CallOpSet ends in the same members, whatever its operations.
template <typename Name>
auto& InSet(Ops& ops) {
  return Beside<EmptySet, SetsBatch, Name>(&Impl(ops));
}

ByteBuffer& BufferBeside(bool* receive_failed) {
  return Beside<TypedReceiveOp, TypedFlag, TypedBuffer>(receive_failed);
}

grpc_op ReceiveInto(ByteBuffer& buffer) {
  grpc_op op{};
  op.op = GRPC_OP_RECV_MESSAGE;
  op.data.recv_message.recv_message = &Get<CoreBuffer>(buffer);
  return op;
}

// ---- The layouts that are assumed ----

bool ReceiveOpsAgree() {
  return Distance<TypedReceiveOp, TypedFlag, TypedBuffer>() ==
         Distance<UntypedReceiveOp, UntypedFlag, UntypedBuffer>();
}

bool MetadataOpComesFirst() {
  FullSet set;
  return static_cast<void*>(static_cast<MetadataOp*>(&set)) ==
         static_cast<gi::CallOpSetInterface*>(&set) + 1;
}

bool ParserIsWhereTheTypedOpHasItsMessage() {
  return Distance<TypedReceiveOp, TypedFlag, TypedMessage>() ==
         Distance<UntypedReceiveOp, UntypedFlag, UntypedParser>();
}

template <typename InEmpty, typename InFull>
bool SetsAgreeOn() {
  return Distance<EmptySet, SetsBatch, InEmpty>() ==
         Distance<FullSet, FullSetsBatch, InFull>();
}

// A reactor's call keeps its pointer to the reactor just before its start
// batch, and every reactor has OnReadInitialMetadataDone in the same virtual
// slot.
template <typename Call, typename ReactorName, typename StartName>
bool ReactorIsAsAssumed() {
  using Reactor = std::remove_reference_t<decltype(*Get<ReactorName>(
      std::declval<Call&>()))>;
  const auto own = &Reactor::OnReadInitialMetadataDone;
  const auto assumed = &grpc::ClientUnaryReactor::OnReadInitialMetadataDone;
  return Distance<Call, ReactorName, StartName>() == sizeof(void*) &&
         std::memcmp(&own, &assumed, sizeof(own)) == 0;
}

Reach CheckLayouts() {
  if (!ReceiveOpsAgree() || !MetadataOpComesFirst()) {
    LogLine("the layout of gRPC " + grpc::Version() +
            " is not supported, so no call will be retried or timed");
    return Reach::kNone;
  }
  const bool can_tap =
      ParserIsWhereTheTypedOpHasItsMessage() &&
      SetsAgreeOn<SetsCoreTag, FullSetsCoreTag>() &&
      SetsAgreeOn<SetsCallersTag, FullSetsCallersTag>() &&
      SetsAgreeOn<SetsInterceptionDone, FullSetsInterceptionDone>() &&
      SetsAgreeOn<SetsOk, FullSetsOk>() &&
      ReactorIsAsAssumed<UnaryReactorCall, UnaryReactor, UnaryStart>() &&
      ReactorIsAsAssumed<ReadReactorCall, ReadReactor, ReadStart>() &&
      ReactorIsAsAssumed<WriteReactorCall, WriteReactor, WriteStart>() &&
      ReactorIsAsAssumed<BidiReactorCall, BidiReactor, BidiStart>();
  return can_tap ? Reach::kTap : Reach::kHijack;
}

}  // namespace

[[gnu::hot]] Reach& GrpcReach() {
  static Reach reach = CheckLayouts();
  return reach;
}

// ---- Batches ----

[[gnu::hot]] Pass PassOf(Ops& ops) {
  if (Get<Reverse>(Impl(ops))) return Pass::kUp;
  return Get<RanHijacker>(Impl(ops)) ? Pass::kHijacked : Pass::kDown;
}

[[gnu::hot]] size_t PlaceOf(Ops& ops) { return Get<ChainIndex>(Impl(ops)); }

bool UsesCallbackApi(Ops& ops) {
  return SetOf(ops).core_cq_tag() != &SetOf(ops);
}

[[gnu::hot]] Api ApiOf(Ops& ops) {
  if (InSet<SetsCoreTag>(ops) != &SetOf(ops)) return Api::kCallback;
  return InSet<SetsCallersTag>(ops) != &SetOf(ops) ? Api::kQueue
                                                   : Api::kBlocking;
}

// GetRecvInitialMetadata would freeze the map while it is still empty.
Batch BatchOf(Ops& ops) {
  return {&ops, Get<HeaderMap>(Impl(ops)) != nullptr,
          Get<ReceiveFlag>(Impl(ops)) != nullptr,
          ops.GetRecvStatus() != nullptr, Has(ops, Hook::PRE_SEND_MESSAGE)};
}

Write WriteOf(Ops& ops, TypedForm typed_form) {
  Write write;
  write.close = Has(ops, Hook::PRE_SEND_CLOSE);
  if (Has(ops, Hook::PRE_SEND_MESSAGE)) {
    ShareSentMessage(ops, typed_form, write.message.emplace());
  }
  return write;
}

[[gnu::hot]] void ShareSentMessage(Ops& ops, TypedForm typed_form,
                                   Message& message) {
  const void* const typed = ops.GetSendMessage();
  ByteBuffer& bytes = *ops.GetSerializedSendMessage();
  grpc::WriteOptions options =
      Beside<SendOp, SendOpFlag, SendOpOptions>(Get<SendFlag>(Impl(ops)));
  message.Share(bytes, options.clear_last_message());
  if (typed != nullptr && typed_form == TypedForm::kKeep) {
    bytes.Clear();
    ops.ModifySendMessage(typed);
  }
}

void MarkMetadataSent(Ops& ops) {
  Get<MetadataDue>(*reinterpret_cast<MetadataOp*>(&SetOf(ops) + 1)) = false;
}

void MarkHijacked(RpcInfo& info, size_t place) {
  if (Get<HijackersPlace>(info) != place) Get<HijackersPlace>(info) = place;
  if (!Get<ChainHijacked>(info)) Get<ChainHijacked>(info) = true;
}

void ExpectHijacker(RpcInfo& info, size_t place) {
  if (Get<HijackersPlace>(info) == 0) Get<HijackersPlace>(info) = place;
}

// Once the call is marked, Proceed does all else that gRPC's Hijack does.
void Hijack(Ops& ops) {
  MarkHijacked(*CallOf(ops).client_rpc_info(), PlaceOf(ops));
  ops.Proceed();
}

[[gnu::hot]] MessageOps::MessageOps(Ops& ops)
    : message_(ops.GetRecvMessage()),
      receive_failed_(Get<ReceiveFlag>(Impl(ops))),
      send_failed_(Get<SendFlag>(Impl(ops))) {}

[[gnu::hot]] ByteBuffer& MessageOps::received() const {
  return BufferBeside(receive_failed_);
}

void MessageOps::PostponeReceiving() {
  Beside<TypedReceiveOp, TypedFlag, TypedSkipped>(receive_failed_) = true;
}

void MessageOps::ResumeReceiving() {
  Beside<TypedReceiveOp, TypedFlag, TypedSkipped>(receive_failed_) = false;
}

// The caller's message is of an unknown type, such as a generic stub's
// ByteBuffer. If its first word is the address of the other's virtual table,
// then the two have one class.
bool MessageOps::DeliverParsed(google::protobuf::Message& parsed) {
  if (std::memcmp(message_, static_cast<void*>(&parsed), sizeof(void*)) != 0) {
    return false;
  }
  parsed.GetReflection()->Swap(
      &parsed, static_cast<google::protobuf::Message*>(message_));
  received().Clear();
  // This is the state of a read that an interceptor has answered itself.
  Beside<TypedReceiveOp, TypedFlag, TypedSkipped>(receive_failed_) = true;
  Beside<TypedReceiveOp, TypedFlag, TypedGotMessage>(receive_failed_) = true;
  *receive_failed_ = false;
  return true;
}

void MessageOps::KeepParser() {
  struct Lent final : gi::DeserializeFunc {
    explicit Lent(gi::DeserializeFunc& parser) : parser(parser) {}
    grpc::Status Deserialize(ByteBuffer* bytes) override {
      return parser.Deserialize(bytes);
    }
    gi::DeserializeFunc& parser;
  };
  if (Beside<TypedReceiveOp, TypedFlag, TypedMessage>(receive_failed_) ==
      message_) {
    return;  // A typed operation has no parser.
  }
  auto& in_batch =
      Beside<UntypedReceiveOp, UntypedFlag, UntypedParser>(receive_failed_);
  parser_ = std::move(in_batch);
  in_batch = std::make_unique<Lent>(*parser_);
}

void MessageOps::TurnAround(Ops& ops) {
  Impl(ops).ClearState();
  Impl(ops).SetRecvMessage(message_, receive_failed_);
  // This flag outlasts the batch's completion, and would fail the next write.
  if (send_failed_ != nullptr) *send_failed_ = false;
  if (parser_ == nullptr) return;
  Beside<UntypedReceiveOp, UntypedFlag, UntypedParser>(receive_failed_) =
      std::move(parser_);
}

[[gnu::hot]] void ShowHook(Ops& ops, Hook hook) {
  Impl(ops).AddInterceptionHookPoint(hook);
}

void HideReceivedMessage(Ops& ops) {
  Impl(ops).SetRecvMessage(nullptr, Get<ReceiveFlag>(Impl(ops)));
}

void CompleteHere(Ops& ops, bool ok) {
  void* unused_tag = nullptr;
  SetOf(ops).FinalizeResult(&unused_tag, &ok);
}

bool HasFailed(Ops& ops) { return !InSet<SetsOk>(ops); }

void MarkFailed(Ops& ops) {
  InSet<SetsOk>(ops) = false;
  if (bool* const failed = Get<SendFlag>(Impl(ops))) *failed = true;
}

// The Call is the batch's own copy, so no other batch is affected. A queue
// cannot shut down while it expects an intercepted batch's second trip.
[[gnu::hot]] void ProceedUnseen(Ops& ops) {
  Get<CallsInfo>(CallOf(ops)) = nullptr;
  (CallOf(ops).cq()->*MemberFor(EndAvalanche{}))();
  SetOf(ops).ContinueFillOpsAfterInterception();
}

// The finish batch's reaction only counts one operation of the call as done.
void TrustHeadersOk(Ops& start, Ops& finish) {
  const auto reaction_of = [](Ops & ops) -> auto& {
    return Get<Reaction>(
        *static_cast<gi::CallbackWithSuccessTag*>(SetOf(ops).core_cq_tag()));
  };
  grpc::ClientUnaryReactor* const reactor =
      reinterpret_cast<grpc::ClientUnaryReactor**>(&SetOf(start))[-1];
  reaction_of(start) = [ reactor, count_done = reaction_of(finish) ](bool ok)
      __attribute__((no_sanitize("vptr"))) {
    const auto last_step = count_done;  // It may destroy this closure.
    reactor->OnReadInitialMetadataDone(ok);
    last_step(true);
  };
}

// ---- Taps ----

[[gnu::hot]] CoreTag::CoreTag(Api api)
    : grpc_completion_queue_functor{}, api_(api) {
  functor_run = [](grpc_completion_queue_functor* functor, int succeeded) {
    void* unused_tag = nullptr;
    bool ok = succeeded != 0;
    static_cast<CoreTag*>(functor)->FinalizeResult(&unused_tag, &ok);
  };
}

[[gnu::hot]] void* CoreTag::tag() {
  if (api_ == Api::kCallback) {
    return static_cast<grpc_completion_queue_functor*>(this);
  }
  return static_cast<gi::CompletionQueueTag*>(this);
}

void CoreTag::Pluck(grpc::CompletionQueue& queue) {
  const grpc_event event = grpc_completion_queue_pluck(
      queue.cq(), tag(), gpr_inf_future(GPR_CLOCK_REALTIME), nullptr);
  functor_run(this, event.success);
}

// One completion of a tapped batch, on the thread that the core gave it to.
struct Tap::Frame {
  enum class Stage { kInUpPass, kCaught, kArrived, kPassedUp };

  Ops* const ops;
  const Api api;
  Stage stage = Stage::kInUpPass;
  // For a blocking caller whose batch comes up on another thread.
  Mutex mu{};
  std::optional<std::condition_variable> caught{};
  bool caught_elsewhere ABSL_GUARDED_BY(mu) = false;
};

thread_local Tap::Frame* Tap::innermost_ = nullptr;

[[gnu::hot]] void Tap::Send(Ops& ops) {
  ops_ = &ops;
  callers_tag_ = std::exchange(InSet<SetsCoreTag>(ops), tag());
  if (api() != Api::kBlocking) return ops.Proceed();
  grpc::CompletionQueue& queue = *CallOf(ops).cq();
  void* const own_tag = tag();
  ops.Proceed();
  do {
    Pluck(queue);
  } while (InSet<SetsCoreTag>(ops) == own_tag);  // It is reading again.
}

// Unless the caller blocks, this tap and its batch may be gone as soon as the
// batch is in other hands.
[[gnu::hot]] bool Tap::FinalizeResult(void** tag, bool* ok) {
  Ops& ops = *ops_;
  if (OnCompleted(*ok) == Next::kReadAgain) {
    const grpc_op read = ReceiveInto(BufferBeside(Get<ReceiveFlag>(Impl(ops))));
    grpc_call_start_batch(CallOf(ops).call(), &read, 1, CoreTag::tag(),
                          nullptr);
    return false;
  }
  gi::CallOpSetInterface& set = SetOf(ops);
  void* const callers_tag = InSet<SetsCoreTag>(ops) = callers_tag_;
  Frame frame{&ops, api()};
  blocked_frame_ = &frame;
  Frame* const outer = std::exchange(innermost_, &frame);
  set.FinalizeResult(tag, ok);
  if (frame.stage == Frame::Stage::kInUpPass && frame.api == Api::kBlocking) {
    Lock lock(frame.mu);
    frame.caught.emplace();
    while (!frame.caught_elsewhere) frame.caught->wait(lock);
    frame.stage = Frame::Stage::kCaught;
  }
  if (frame.stage == Frame::Stage::kCaught) {
    frame.stage = Frame::Stage::kArrived;
    OnArrived();
  }
  innermost_ = outer;

  if (frame.stage != Frame::Stage::kPassedUp) return false;
  InSet<SetsInterceptionDone>(ops) = true;
  if (frame.api == Api::kQueue) return set.FinalizeResult(tag, ok);
  auto* const functor =
      static_cast<::grpc_completion_queue_functor*>(callers_tag);
  functor->functor_run(functor, *ok);
  return false;
}

[[gnu::hot]] bool Tap::Catch(Ops& ops) {
  Frame* const frame = innermost_;
  if (frame == nullptr || frame->ops != &ops ||
      frame->stage != Frame::Stage::kInUpPass) {
    return false;
  }
  frame->stage = Frame::Stage::kCaught;
  return true;
}

bool Tap::CatchFromAnotherThread() {
  if (api() != Api::kBlocking) return false;
  Frame& frame = *blocked_frame_;
  Lock lock(frame.mu);
  frame.caught_elsewhere = true;
  if (frame.caught) frame.caught->notify_one();
  return true;
}

[[gnu::hot]] void Tap::PassUp(Ops& ops) {
  Frame* const frame = innermost_;
  if (frame == nullptr || frame->ops != &ops || frame->api == Api::kBlocking ||
      frame->stage != Frame::Stage::kArrived) {
    // Proceed would read the mark that another thread may be giving the call.
    if (PlaceOf(ops) > 0) return ops.Proceed();
    return SetOf(ops).ContinueFinalizeResultAfterInterception();
  }
  frame->stage = Frame::Stage::kPassedUp;
}

// A batch with no operations completes at once.
QueueProbe::QueueProbe(Ops& ops, std::function<void()> on_polled)
    : CoreTag(Api::kQueue), on_polled_(std::move(on_polled)) {
  grpc_call_start_batch(CallOf(ops).call(), nullptr, 0, tag(), nullptr);
}

bool QueueProbe::FinalizeResult(void** /*tag*/, bool* /*ok*/) {
  std::exchange(on_polled_, nullptr)();  // It may destroy this.
  return false;
}

struct Drain::Parts {
  gi::Call call;
  gi::MetadataMap headers;
  StatusSet status_batch;
  grpc::Status status;
};

Drain::Drain(Ops& ops, Api api, std::function<void()> on_read)
    : CoreTag(api),
      on_read_(std::move(on_read)),
      parts_(std::make_unique<Parts>()) {
  parts_->call = CallOf(ops);
}

Drain::~Drain() = default;

void Drain::Read() { StartRead(1); }

void Drain::ReadWithHeaders() { StartRead(2); }

void Drain::StartRead(size_t operations) {
  std::array<grpc_op, 2> ops = {ReceiveInto(message_)};
  ops[1].op = GRPC_OP_RECV_INITIAL_METADATA;
  ops[1].data.recv_initial_metadata.recv_initial_metadata =
      parts_->headers.arr();
  const bool blocks = api() == Api::kBlocking;
  grpc_call_start_batch(parts_->call.call(), ops.data(), operations, tag(),
                        nullptr);
  if (blocks) Pluck(*parts_->call.cq());
}

// It returns false, so the caller never sees this tag.
bool Drain::FinalizeResult(void** /*tag*/, bool* /*ok*/) {
  if (api() != Api::kBlocking) on_read_();
  return false;
}

const std::multimap<grpc::string_ref, grpc::string_ref>& Drain::headers() {
  return *parts_->headers.map();
}

void Drain::AskForStatus() {
  gi::Call& call = parts_->call;
  parts_->status_batch.ClientRecvStatus(
      call.client_rpc_info()->client_context(), &parts_->status);
  parts_->status_batch.FillOps(&call);
}

bool Drain::IsStatusBatch(Ops& ops) const {
  return &SetOf(ops) == &parts_->status_batch;
}

void Drain::EndStatusBatch() {
  Get<StatusSetsInterceptionDone>(parts_->status_batch) = true;
  void* unused_tag = nullptr;
  bool unused_ok = false;
  parts_->status_batch.FinalizeResult(&unused_tag, &unused_ok);
}

// ---- Contexts ----

[[gnu::hot]] Metadata& MetadataOf(Context& context) {
  return Get<ContextsMetadata>(context);
}

[[gnu::hot]] std::optional<bool> WaitForReadyOf(Context& context) {
  if (!Get<WaitForReadySet>(context)) return std::nullopt;
  return Get<WaitForReady>(context);
}

const grpc_call* ParentOf(Context& context) { return Get<Parent>(context); }

namespace {

// In every build of gRPC, its C++ mutex wraps what a gpr_mu is.
gpr_mu* MutexOf(Context& context) {
  return reinterpret_cast<gpr_mu*>(&Get<ContextMutex>(context));
}

}  // namespace

// TryCancel holds the context's mutex while it enters other interceptors. This
// thread may hold their locks, or be inside TryCancel itself, so the wait has a
// limit. A loop's thread is seldom in either state, and can wait out a
// TryCancel that has been preempted.
CancelExclusion::CancelExclusion(Context& context) : context_(context) {
  const auto limit =
      std::chrono::steady_clock::now() +
      std::chrono::milliseconds(EventLoop::ThreadDepth() > 0 ? 250 : 20);
  while (gpr_mu_trylock(MutexOf(context)) == 0) {
    if (std::chrono::steady_clock::now() > limit) return;
    std::this_thread::sleep_for(std::chrono::microseconds(1));
  }
  holds_ = true;
}

CancelExclusion::~CancelExclusion() {
  if (holds_) gpr_mu_unlock(MutexOf(context_));
}

CoreCall CancelExclusion::Adopt(grpc_call* call) const {
  return CoreCall(
      std::exchange(Get<ContextsCore>(context_), Share(call).release()));
}

void ForgetAuthContext(Context& context) { Get<AuthContext>(context).reset(); }

void SetDebugError(Context& context, std::string text) {
  Get<DebugError>(context).swap(text);
}

void ReleaseChannel(Context& context) { Get<ContextsChannel>(context).reset(); }

// A context has no slot for user data. Its reference to the channel is unused
// until gRPC sets it, which is just after the interceptors are made.
void PutScope(const Context& context,
              const std::shared_ptr<ScopeState>& scope) {
  auto& holder = const_cast<Context&>(context);
  gi::MutexLock lock(&Get<ContextMutex>(holder));
  if (holder.c_call() != nullptr) return;
  Get<ContextsChannel>(holder) =
      std::reinterpret_pointer_cast<grpc::Channel>(scope);
}

[[gnu::hot]] std::shared_ptr<ScopeState> TakeScope(Context& context) {
  if (Get<ContextsChannel>(context) == nullptr || context.c_call() != nullptr) {
    return nullptr;
  }
  return std::reinterpret_pointer_cast<ScopeState>(
      std::exchange(Get<ContextsChannel>(context), nullptr));
}

#ifdef GRPC_RETRY_HAS_TELEMETRY_LABEL

namespace {

// gRPC moves the label into the call's arena before any interceptor is made. An
// arena begins with a table of such values, and this finds the label's place by
// giving one to a call that goes nowhere.
std::optional<size_t> FindLabelSlot() {
  grpc::CompletionQueue queue;
  grpc_channel* const channel =
      grpc_lame_client_channel_create("", GRPC_STATUS_UNAVAILABLE, "unused");
  grpc_call* const call = grpc_channel_create_call(
      channel, nullptr, 0, queue.cq(), grpc_empty_slice(), nullptr,
      gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr);
  grpc_core::Arena* const arena = grpc_call_get_arena(call);
  using Words = std::array<const grpc::TelemetryLabel*, 48>;
  Words before;
  Words after;
  std::memcpy(before.data(), arena, sizeof(Words));
  auto* const label = new grpc::TelemetryLabel{std::string(100, 'x')};
  const char* const text = label->value.data();
  grpc::impl::CallContextType<grpc::TelemetryLabel>::Propagate(label, arena);
  std::memcpy(after.data(), arena, sizeof(Words));
  std::optional<size_t> slot;
  for (size_t i = 0; i < after.size(); ++i) {
    if (before[i] == nullptr && after[i] != nullptr &&
        after[i]->value.data() == text) {
      slot = i;
    }
  }
  grpc_call_unref(call);
  grpc_channel_destroy(channel);
  return slot;
}

void SetTelemetryLabel(Context& context, const std::string& value) {
  context.SetContext(grpc::TelemetryLabel{value});
}

}  // namespace

std::optional<std::string> TelemetryLabelOf(grpc_call* call) {
  static const std::optional<size_t> slot = FindLabelSlot();
  if (!slot) return std::nullopt;
  const grpc::TelemetryLabel* const label =
      reinterpret_cast<grpc::TelemetryLabel**>(
          grpc_call_get_arena(call))[*slot];
  if (label == nullptr) return std::nullopt;
  return label->value;
}

#else

namespace {
void SetTelemetryLabel(Context& /*context*/, const std::string& /*value*/) {}
}  // namespace

std::optional<std::string> TelemetryLabelOf(grpc_call* /*call*/) {
  return std::nullopt;
}

#endif

ContextSettings::ContextSettings(Context& context)
    : authority_(Get<Authority>(context)),
      wait_for_ready_(WaitForReadyOf(context)),
      compression_(context.compression_algorithm()),
      census_(context.census_context()),
      parent_(Get<Parent>(context)),
      propagation_(Get<Propagation>(context)),
      child_(has_parent() ? Share(context.c_call()) : nullptr),
      telemetry_label_(TelemetryLabelOf(context.c_call())) {}

void ContextSettings::ApplyTo(Context& context) const {
  MetadataOf(context).clear();
  context.set_authority(authority_);
  if (wait_for_ready_) context.set_wait_for_ready(*wait_for_ready_);
  // The setter would add a header that the caller's metadata already has.
  Get<Compression>(context) = compression_;
  context.set_census_context(census_);
  Get<Parent>(context) = parent_;
  Get<Propagation>(context) = propagation_;
  if (telemetry_label_) SetTelemetryLabel(context, *telemetry_label_);
}

// ---- Calls and channels ----

namespace {

// Only a batch can make an InterceptedChannel.
std::shared_ptr<grpc::ChannelInterface> PastAllInterceptors(RpcInfo& info) {
  gi::Call call;
  Get<CallsInfo>(call) = &info;
  BatchImpl batch;
  batch.SetCall(&call);
  std::shared_ptr<grpc::ChannelInterface> channel =
      batch.GetInterceptedChannel();
  Get<Position>(static_cast<gi::InterceptedChannel&>(*channel)) =
      std::numeric_limits<size_t>::max();
  return channel;
}

std::shared_ptr<grpc::ChannelInterface> Redirect(
    const grpc::ChannelInterface& past_all, grpc::Channel& channel) {
  auto copy = std::make_shared<gi::InterceptedChannel>(
      static_cast<const gi::InterceptedChannel&>(past_all));
  Get<InnerChannel>(*copy) = &channel;
  return copy;
}

// gRPC's metrics name only a registered method, and a channel keeps every one
// for good. An interceptor is not told whether its call's method is registered,
// so this registers those that are compiled into the program.
gi::RpcMethod MethodLike(
    gi::RpcMethod::RpcType type, const std::string& name,
    const std::optional<std::string>& suffix_for_stats,
    const std::shared_ptr<grpc::ChannelInterface>& channel) {
  const char* const suffix =
      suffix_for_stats ? suffix_for_stats->c_str() : nullptr;
  if (IsKnownMethod(name)) return {name.c_str(), suffix, type, channel};
  return {name.c_str(), suffix, type};
}

}  // namespace

BareCalls::BareCalls(RpcInfo& info, absl::string_view method)
    : channel_(PastAllInterceptors(info)),
      name_(method),
      suffix_for_stats_(
          info.suffix_for_stats() != nullptr
              ? std::optional<std::string>(info.suffix_for_stats())
              : std::nullopt),
      method_(MethodLike(static_cast<gi::RpcMethod::RpcType>(info.type()),
                         name_, suffix_for_stats_, channel_)) {}

BareCalls::BareCalls(const BareCalls& like, grpc::Channel& channel)
    : channel_(Redirect(*like.channel_, channel)),
      name_(like.name_),
      suffix_for_stats_(like.suffix_for_stats_),
      method_(MethodLike(like.method_.method_type(), name_, suffix_for_stats_,
                         channel_)) {}

std::unique_ptr<grpc::GenericClientAsyncResponseReader> BareCalls::PrepareUnary(
    Context& context, const ByteBuffer& request,
    grpc::CompletionQueue* queue) const {
  return std::unique_ptr<grpc::GenericClientAsyncResponseReader>(
      gi::ClientAsyncResponseReaderHelper::Create<ByteBuffer>(
          channel_.get(), queue, method_, &context, request));
}

std::unique_ptr<grpc::GenericClientAsyncReaderWriter> BareCalls::PrepareStream(
    Context& context, grpc::CompletionQueue* queue) const {
  return std::unique_ptr<grpc::GenericClientAsyncReaderWriter>(
      gi::ClientAsyncReaderWriterFactory<ByteBuffer, ByteBuffer>::Create(
          channel_.get(), queue, method_, &context, /*start=*/false, nullptr));
}

CoreCall BareCalls::NewCoreCall(Ops& ops, Context& settings) const {
  const auto create = MemberFor(CreateCall{});
  return Share(
      (*channel_.*create)(method_, &settings, CallOf(ops).cq()).call());
}

// The batch holds a reference to whichever call it is on.
void MoveBatch(Ops& ops, grpc_call* call) {
  grpc_call_unref(
      std::exchange(Get<CallsCore>(CallOf(ops)), Share(call).release()));
}

bool IsTrailersOnly(grpc_call* call) {
  return grpc::ClientUnaryReactor().InternalTrailersOnly(call);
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

void MakeUnsentCall(grpc::Channel& channel, absl::string_view method) {
  grpc::CompletionQueue queue;
  const grpc_slice path =
      grpc_slice_from_copied_buffer(method.data(), method.size());
  grpc_call_unref(grpc_channel_create_call(
      Get<CoreChannel>(channel), nullptr, 0, queue.cq(), path, nullptr,
      gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr));
  grpc_slice_unref(path);
}

std::string TargetOf(grpc::Channel& channel) {
  char* const text = grpc_channel_get_target(Get<CoreChannel>(channel));
  std::string target(absl::NullSafeStringView(text));
  gpr_free(text);
  return target;
}

// ---- The chain of interceptors ----

RpcInfo& RpcInfoOf(Context& context) { return Get<ContextsInfo>(context); }

[[gnu::hot]] Interceptors& InterceptorsOf(RpcInfo& info) {
  return Get<Chain>(info);
}

void EditChain(Ops& ops, const std::function<void(Interceptors&)>& edit) {
  RpcInfo& info = *CallOf(ops).client_rpc_info();
  std::optional<gi::MutexLock> lock;
  std::optional<CancelExclusion> exclusion;
  if (PlaceOf(ops) == 0) {
    lock.emplace(&Get<ContextMutex>(*info.client_context()));
  } else {
    exclusion.emplace(*info.client_context());
  }
  edit(Get<Chain>(info));
}

bool IsHijacked(RpcInfo& info) { return Get<ChainHijacked>(info); }

// The address of its virtual table, as a user's code may lack RTTI.
template <typename Base>
uintptr_t TableOf(const Base& object) {
  static_assert(sizeof(Base) == sizeof(uintptr_t));
  uintptr_t table = 0;
  std::memcpy(&table, static_cast<const void*>(&object), sizeof table);
  return table;
}

uintptr_t ClassOf(const Interceptor& interceptor) {
  return TableOf(interceptor);
}

bool HaveSameClass(const Interceptor& one, const Interceptor& other) {
  return TableOf(one) == TableOf(other);
}

bool HaveSameClass(const Factory& one, const Factory& other) {
  return TableOf(one) == TableOf(other);
}

std::vector<std::unique_ptr<Factory>>& FactoriesOf(grpc::Channel& channel) {
  return Get<Factories>(channel);
}

[[gnu::hot]] const Factory* GlobalFactory() {
  return gi::g_global_client_interceptor_factory;
}

absl::InlinedVector<Factory*, 4> FactoriesAfter(const Factory& factory,
                                                grpc::Channel& channel) {
  absl::InlinedVector<Factory*, 4> later;
  if (&factory == GlobalFactory()) return later;
  for (const auto& each : Get<Factories>(channel)) {
    each.get() == &factory ? later.clear() : later.push_back(each.get());
  }
  return later;
}

}  // namespace grpc_retry::internal
