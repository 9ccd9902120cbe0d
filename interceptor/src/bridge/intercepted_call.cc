#include "interceptor/src/bridge/intercepted_call.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

// A loop that is blocked in a user's code must not hang a context's destructor.
constexpr std::chrono::seconds kLongestWaitForAttempts{1};

[[gnu::hot]] CallKind KindOf(const RpcInfo& info) {
  switch (info.type()) {
    case RpcInfo::Type::UNARY:
      return CallKind::kUnary;
    case RpcInfo::Type::SERVER_STREAMING:
      return CallKind::kServerStream;
    case RpcInfo::Type::CLIENT_STREAMING:
      return CallKind::kClientStream;
    default:
      return CallKind::kBidiStream;
  }
}

// The deadline may be on any of gRPC's clocks.
[[gnu::hot]] Instant DeadlineOf(const grpc::ClientContext& context) {
  const gpr_timespec deadline = context.raw_deadline();
  if (deadline.tv_sec == INT64_MAX) return Instant::Never();
  const gpr_timespec left = gpr_convert_clock_type(deadline, GPR_TIMESPAN);
  return Instant::Now() + absl::Seconds(left.tv_sec) +
         absl::Nanoseconds(left.tv_nsec);
}

// A grpc-timeout header has at most eight digits.
std::string TimeoutHeader(absl::Duration timeout) {
  constexpr int64_t kMost = 99'999'999;
  const int64_t millis = absl::ToInt64Milliseconds(
      std::max(timeout, absl::ZeroDuration()) + absl::Microseconds(999));
  if (millis <= kMost) return absl::StrCat(millis, "m");
  const int64_t seconds = millis / 1000;
  if (seconds <= kMost) return absl::StrCat(seconds, "S");
  return absl::StrCat(std::min(seconds / 3600, kMost), "H");
}

void AddIdempotencyKey(Metadata& metadata) {
  constexpr char kKey[] = "idempotency-key";
  if (metadata.count(kKey) > 0) return;
  absl::BitGenRef random = ThreadRandom();
  metadata.emplace(kKey, absl::StrFormat("%016x%016x", random(), random()));
}

}  // namespace

[[gnu::hot]] InterceptedCall::InterceptedCall(RpcInfo& info, ChannelLink& link,
                                              CallConfig&& config)
    : CallScheduler(link.id()),
      GrpcTransport(*this, KindOf(info)),
      info_(info),
      link_(link),
      callers_deadline_(DeadlineOf(context())),
      caller_(context()),
      call_(std::move(config), KindOf(info), callers_deadline_, *this, *this,
            caller_) {}

[[gnu::hot]] void InterceptedCall::OnDown(Ops& ops) {
  Path path = path_.load(std::memory_order_acquire);
  if (path == Path::kUndecided) {
    Lock lock(first_batch_mu_);
    path = path_.load(std::memory_order_relaxed);
    if (path == Path::kUndecided) path = Begin(ops);
    path_.store(path, std::memory_order_release);
  }
  if (path == Path::kOwnUnary) return own_unary_->Send();
  if (path == Path::kTakenOver || !own_stream_->OnDown(ops)) TakeOver(ops);
}

[[gnu::hot]] void InterceptedCall::OnUp(Ops& ops) {
  switch (path_.load(std::memory_order_acquire)) {
    case Path::kOwnUnary:
      return own_unary_->OnUp(ops);
    case Path::kOwnStream:
      return own_stream_->OnUp(ops);
    default:
      return caller_.PassUp(ops);
  }
}

void InterceptedCall::Cancel() {
  if (!cancelled_.exchange(true)) Post([this] { call_.Cancel(); });
}

[[gnu::hot]] void InterceptedCall::Abandon() {
  if (done_.load(std::memory_order_acquire) || path_ == Path::kUndecided) {
    return;
  }
  auto ended = std::make_shared<std::promise<void>>();
  const std::future<void> end = ended->get_future();
  Run([this, ended = std::move(ended)] {
    if (done_) return ended->set_value();
    on_done_ = ended;
    call_.Cancel();
    if (own_stream_ != nullptr) own_stream_->Abandon();
  });
  if (EventLoop::ThreadDepth() == 0) end.wait_for(kLongestWaitForAttempts);
}

std::unique_ptr<AttemptFactory> InterceptedCall::NewAttemptFactory() {
  if (later_ == nullptr && link_.HasLaterFactories(ChannelOf(info_))) {
    later_ = std::make_shared<LaterInterceptors>();
    // By now the caller's own attempt, if it made one, has ended.
    if (path_ != Path::kTakenOver) later_->Carry(MetadataOf(context()));
  }
  return link_.NewAttemptFactory(info_, retry().config().method(), later_);
}

[[gnu::hot]] void InterceptedCall::Detach() {
  CallScheduler::Detach();
  done_.store(true, std::memory_order_release);
  if (on_done_ != nullptr) on_done_->set_value();
}

// ---- Who makes the first attempt ----

[[gnu::hot]] InterceptedCall::Path InterceptedCall::Begin(Ops& ops) {
  if (MustWaitForConnection()) return Path::kTakenOver;
  const bool may_tap = PlaceOf(ops) == 0 && GrpcReach() == Reach::kTap;
  const bool unary = call_.kind() == CallKind::kUnary;
  // A stream, or a queue's call, is seen to answer only when its caller asks.
  // A timer could then fire after the server had answered.
  const bool timed = IsTimed();
  if (timed && !(may_tap && unary && ApiOf(ops) != Api::kQueue)) {
    return Path::kTakenOver;
  }
  if (unary && Has(ops, Hook::PRE_SEND_MESSAGE) &&
      ops.GetRecvStatus() != nullptr) {
    if (timed) return BeginOwnUnary(ops, OwnUnary::Mode::kTapAndAsk);
    return BeginOwnUnary(ops, may_tap && ApiOf(ops) != Api::kBlocking
                                  ? OwnUnary::Mode::kTap
                                  : OwnUnary::Mode::kUpPass);
  }
  return may_tap && MayOwnStream(ops) ? BeginOwnStream(ops) : Path::kTakenOver;
}

[[gnu::hot]] bool InterceptedCall::IsTimed() const {
  return rule().attempt_timeout != absl::InfiniteDuration() ||
         (rule().hedging && !rule().at_most_once &&
          !StreamsRequests(call_.kind()));
}

[[gnu::hot]] bool InterceptedCall::MustWaitForConnection() {
  if (rule().wait_for_connection <= absl::ZeroDuration()) return false;
  grpc::Channel& channel = ChannelOf(info_);
  return link_.connection(channel) != nullptr &&
         channel.GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_READY;
}

bool InterceptedCall::MayOwnStream(Ops& ops) {
  // A reactor asks for its status at once, and the in-process transport then
  // drops a last message that no read is waiting for.
  const bool may_lose_a_message = StreamsReplies(call_.kind()) &&
                                  ApiOf(ops) == Api::kCallback &&
                                  link_.connection(ChannelOf(info_)) == nullptr;
  // Newer gRPCs have further types, whose reactors are laid out otherwise.
  return !may_lose_a_message && info_.type() <= RpcInfo::Type::BIDI_STREAMING;
}

[[gnu::hot]] InterceptedCall::Path InterceptedCall::BeginOwnUnary(
    Ops& ops, OwnUnary::Mode mode) {
  OwnUnary& own = own_unary_.emplace(
      OwnCall::Parts{call_, *this, caller_, info_}, mode,
      mode == OwnUnary::Mode::kUpPass ? Api::kBlocking : ApiOf(ops));
  Request request = TakeRequest();
  request.message = own.Prepare(ops, AdmitLaterInterceptors(ops));
  RunAndWait([&] {
    Instant deadline = callers_deadline_;
    if (NeedsTimeout() && CanSendTimeout()) {
      SendTimeout();
    } else if (NeedsTimeout()) {
      ShortenDeadline(ops);
      deadline = retry().deadline();
    }
    call_.StartOwn(std::move(request), own, deadline);
  });
  return Path::kOwnUnary;
}

InterceptedCall::Path InterceptedCall::BeginOwnStream(Ops& ops) {
  RunAndWait([&] {
    if (NeedsTimeout() && !CanSendTimeout()) return;
    const TypedForm typed_form = AdmitLaterInterceptors(ops);
    own_stream_ = std::make_unique<OwnStream>(
        OwnCall::Parts{call_, *this, caller_, info_}, ops, typed_form);
    Request request = TakeRequest();
    if (!StreamsRequests(call_.kind())) {
      request.message = WriteOf(ops, typed_form).message.value_or(Message());
      request.headers_first = true;
    }
    if (NeedsTimeout()) SendTimeout();
    call_.StartOwn(std::move(request), *own_stream_, callers_deadline_);
  });
  return own_stream_ != nullptr ? Path::kOwnStream : Path::kTakenOver;
}

// Returns what the later interceptors need of the messages that are sent.
[[gnu::hot]] TypedForm InterceptedCall::AdmitLaterInterceptors(Ops& ops) {
  if (PlaceOf(ops) + 1 == InterceptorsOf(info_).size()) return TypedForm::kDrop;
  // A hedge can start while they are still adding their headers.
  if (rule().hedging && IsTimed()) {
    later_ = std::make_shared<LaterInterceptors>();
    EditChain(ops, [this](Interceptors& chain) { later_->Follow(chain); });
  }
  return TypedForm::kKeep;
}

// The metadata is a copy, since later interceptors add to the caller's own.
[[gnu::hot]] Request InterceptedCall::TakeRequest() {
  Metadata& metadata = MetadataOf(context());
  if (rule().idempotency_key) AddIdempotencyKey(metadata);
  return {metadata, context().credentials(), {}};
}

// A core call's deadline is fixed before interceptors see it. If it has none, a
// header can tell the server of the rule's, and a timer of ours enforces that.
bool InterceptedCall::CanSendTimeout() {
  return callers_deadline_ == Instant::Never() && !HasParent(context()) &&
         Attach();
}

void InterceptedCall::SendTimeout() {
  MetadataOf(context()).emplace("grpc-timeout",
                                TimeoutHeader(retry().deadline() - Now()));
}

// Moves a unary batch to a core call that has the rule's deadline.
void InterceptedCall::ShortenDeadline(Ops& ops) {
  grpc::ClientContext settings;
  ContextSettings(context()).ApplyTo(settings);
  settings.set_credentials(context().credentials());
  settings.set_deadline(ToTimespec(retry().deadline()));
  const CoreCall call =
      BareCalls(info_, retry().config().method()).MoveBatch(ops, settings);
  caller_.Adopt(call.get());
  // A cancel before the adoption reached only the old call.
  if (cancelled_) grpc_call_cancel(call.get(), nullptr);
}

// If the call is idle, its first attempt starts here, on the caller's thread.
void InterceptedCall::TakeOver(Ops& ops) {
  // A stream's first batch may lack the metadata.
  const bool starts = Has(ops, Hook::PRE_SEND_INITIAL_METADATA);
  const StartingBatch starting(ops);
  Run([this, starts, taken = HijackedBatch::Take(ops)]() mutable {
    if (starts && call_.state() == Call::State::kUnstarted) {
      Request request = TakeRequest();
      request.headers_first = !taken.batch.wants_status;
      if (!StreamsRequests(call_.kind())) {
        request.message = taken.write.message.value_or(Message());
      }
      call_.Start(std::move(request));
    }
    caller_.Submit(call_, std::move(taken));
  });
}

}  // namespace grpc_retry::internal
