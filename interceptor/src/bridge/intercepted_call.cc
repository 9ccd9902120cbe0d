#include "interceptor/src/bridge/intercepted_call.h"

#include <atomic>
#include <chrono>
#include <future>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "interceptor/src/bridge/context_caller.h"
#include "interceptor/src/bridge/own_unary.h"
#include "interceptor/src/call/call.h"
#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/transport/grpc_transport.h"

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

// A call with its scheduler, transport and caller. It may outlive the context.
class InterceptedCall final : public CallScheduler, private GrpcTransport {
 public:
  [[gnu::hot]] InterceptedCall(RpcInfo& info, ChannelLink& link,
                               CallConfig&& config)
      : CallScheduler(link.id()),
        GrpcTransport(*this, KindOf(info)),
        info_(info),
        link_(link),
        callers_deadline_(DeadlineOf(context())),
        caller_(context()),
        call_(std::move(config), KindOf(info), callers_deadline_, *this, *this,
              caller_),
        own_unary_(call_, *this, context()) {}

  [[gnu::hot]] void Intercept(Ops& ops) {
    // TryCancel holds the context's mutex.
    if (Has(ops, Hook::PRE_SEND_CANCEL)) {
      cancelled_ = true;
      return Post([this] { call_.Cancel(); });
    }
    switch (PassOf(ops)) {
      case Pass::kDown:
        return path_ == Path::kUndecided && MayBeOwnUnary(ops)
                   ? StartOwnUnary(ops)
                   : Hijack(ops);
      case Pass::kHijacked:
        return;  // The frame that hijacked the batch carries on.
      case Pass::kUp:
        return path_ == Path::kOwnUnary ? own_unary_.OnUp(ops) : ops.Proceed();
    }
  }

  // The context is being destroyed. A stream that was never finished must not
  // stay open on the server, nor keep anything of the user's.
  [[gnu::hot]] void Abandon() {
    if (done_.load(std::memory_order_acquire) || path_ == Path::kUndecided) {
      return;
    }
    auto ended = std::make_shared<std::promise<void>>();
    const std::future<void> end = ended->get_future();
    Run([this, ended = std::move(ended)] {
      if (done_) return ended->set_value();
      on_done_ = ended;
      call_.Cancel();
    });
    if (EventLoop::ThreadDepth() == 0) end.wait_for(kLongestWaitForAttempts);
  }

 private:
  enum class Path { kUndecided, kOwnUnary, kHijacked };

  grpc::ClientContext& context() { return *info_.client_context(); }
  // These two are for the first batch, before the call can have ended.
  const RetryState& retry() const { return call_.retry_state(); }
  const Rule& rule() const { return retry().rule(); }

  std::unique_ptr<AttemptFactory> NewAttemptFactory() override {
    return link_.NewAttemptFactory(info_, retry().config().method());
  }

  [[gnu::hot]] void Detach() override {
    CallScheduler::Detach();
    done_.store(true, std::memory_order_release);
    if (on_done_ != nullptr) on_done_->set_value();
  }

  // A queue caller's own call is seen to end only when it polls, so a hedge or
  // an attempt timeout could fire after it had succeeded.
  [[gnu::hot]] bool MayBeOwnUnary(Ops& ops) {
    return call_.kind() == CallKind::kUnary &&
           Has(ops, Hook::PRE_SEND_MESSAGE) && ops.GetRecvStatus() != nullptr &&
           !rule().hedging &&
           rule().attempt_timeout == absl::InfiniteDuration() &&
           !MustWaitForConnection();
  }

  [[gnu::hot]] bool MustWaitForConnection() {
    grpc::Channel& channel = ChannelOf(info_);
    return rule().wait_for_connection > absl::ZeroDuration() &&
           link_.connection(channel) != nullptr &&
           channel.GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_READY;
  }

  [[gnu::hot]] void StartOwnUnary(Ops& ops) {
    path_.store(Path::kOwnUnary, std::memory_order_release);
    if (retry().deadline() < callers_deadline_) ShortenDeadline(ops);
    Request request = RequestOf(ops);
    if (rule().idempotency_key) {
      AddIdempotencyKey(request.metadata);
      *ops.GetSendInitialMetadata() = request.metadata;
    }
    own_unary_.Start(ops, std::move(request), retry().deadline());
  }

  // A core call's deadline is fixed, so the batch moves to one made with ours.
  void ShortenDeadline(Ops& ops) {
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

  // The metadata is a copy, since later interceptors add to the caller's own.
  [[gnu::hot]] Request RequestOf(Ops& ops) {
    return {*ops.GetSendInitialMetadata(), context().credentials(), {}};
  }

  static void AddIdempotencyKey(Metadata& metadata) {
    constexpr char kKey[] = "idempotency-key";
    if (metadata.count(kKey) > 0) return;
    absl::BitGenRef random = ThreadRandom();
    metadata.emplace(kKey, absl::StrFormat("%016x%016x", random(), random()));
  }

  void Hijack(Ops& ops) {
    const auto* const typed =
        Has(ops, Hook::PRE_SEND_MESSAGE) ? ops.GetSendMessage() : nullptr;
    Write write = WriteOf(ops);
    // Serializing clears the typed message, and gRPC then skips
    // POST_SEND_MESSAGE. Put it back, so that earlier interceptors get that
    // hook.
    if (typed != nullptr) ops.ModifySendMessage(typed);
    // A stream's first batch may lack the metadata.
    std::optional<Request> request;
    if (Has(ops, Hook::PRE_SEND_INITIAL_METADATA) && !started_.exchange(true)) {
      request = RequestOf(ops);
      request->headers_first = ops.GetRecvStatus() == nullptr;
      if (!StreamsRequests(call_.kind()) && write.message) {
        request->message = *write.message;
      }
      MarkMetadataSent(ops);
    }
    path_ = Path::kHijacked;
    // It shows the batch's receiving hooks, and comes straight back.
    ops.Hijack();
    const Batch batch{&ops, Has(ops, Hook::PRE_RECV_INITIAL_METADATA),
                      Has(ops, Hook::PRE_RECV_MESSAGE),
                      Has(ops, Hook::PRE_RECV_STATUS),
                      write.message.has_value()};

    const StartingBatch starting(ops);
    Run([this, batch, request = std::move(request),
         write = std::move(write)]() mutable {
      if (request && call_.state() == Call::State::kUnstarted) {
        if (rule().idempotency_key) AddIdempotencyKey(request->metadata);
        call_.Start(*std::move(request));
      }
      if (batch.receives()) {
        call_.Receive(batch);
      } else if (StreamsRequests(call_.kind())) {
        call_.Send(batch, std::move(write));
      } else {
        caller_.ConfirmWrite(batch);
      }
    });
  }

  RpcInfo& info_;
  ChannelLink& link_;
  const Instant callers_deadline_;
  ContextCaller caller_;
  Call call_;
  OwnUnary own_unary_;
  std::atomic<Path> path_{Path::kUndecided};
  std::atomic<bool> started_{false};
  std::atomic<bool> cancelled_{false};
  std::atomic<bool> done_{false};
  std::shared_ptr<std::promise<void>> on_done_;  // Used only in events.
};

// The context owns this, and through it a share of the call.
class RetryInterceptor final : public grpc::experimental::Interceptor {
 public:
  explicit RetryInterceptor(std::shared_ptr<InterceptedCall> call)
      : call_(std::move(call)) {}
  [[gnu::hot]] ~RetryInterceptor() override { call_->Abandon(); }

  [[gnu::hot]] void Intercept(Ops* ops) override { call_->Intercept(*ops); }

 private:
  const std::shared_ptr<InterceptedCall> call_;
};

}  // namespace

[[gnu::hot]] std::unique_ptr<grpc::experimental::Interceptor> NewInterceptor(
    RpcInfo& info, ChannelLink& link, CallConfig&& config) {
  return std::make_unique<RetryInterceptor>(
      std::make_shared<InterceptedCall>(info, link, std::move(config)));
}

}  // namespace grpc_retry::internal
