#include "interceptor/src/bridge/retry_interceptor.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

using CallType = grpc::experimental::ClientRpcInfo::Type;

bool Has(Ops& ops, Hook hook) { return ops.QueryInterceptionHookPoint(hook); }

[[gnu::hot]] absl::Time DeadlineOf(const grpc::ClientContext& context) {
  const gpr_timespec deadline = context.raw_deadline();
  if (deadline.tv_sec == INT64_MAX) return absl::InfiniteFuture();
  // A deadline may be on another of gRPC's clocks.
  const gpr_timespec time =
      gpr_convert_clock_type(deadline, GPR_CLOCK_REALTIME);
  return absl::FromUnixSeconds(time.tv_sec) + absl::Nanoseconds(time.tv_nsec);
}

Outbox::Write TakeWrite(Ops& ops) {
  Outbox::Write write;
  write.close = Has(ops, Hook::PRE_SEND_CLOSE);
  if (!Has(ops, Hook::PRE_SEND_MESSAGE)) return write;
  const void* const typed = ops.GetSendMessage();
  Message& message = write.message.emplace();
  message.bytes.Swap(ops.GetSerializedSendMessage());
  message.options = WriteOptionsOf(ops);
  message.options.clear_last_message();
  // Serializing forgot it, and with it the POST_SEND_MESSAGE hook.
  ops.ModifySendMessage(typed);
  return write;
}

}  // namespace

[[gnu::hot]] RetryInterceptor::RetryInterceptor(
    grpc::experimental::ClientRpcInfo& info, const Factory* factory,
    Terms&& terms)
    : info_(info),
      factory_(factory),
      rule_(*terms.rule),
      judge_(std::move(terms), DeadlineOf(context())),
      caller_(context()) {}

// A stream that is dropped without Finish must not stay open on the server.
[[gnu::hot]] RetryInterceptor::~RetryInterceptor() {
  if (path_ == Path::kHijacked) Cancel();
}

[[gnu::hot]] void RetryInterceptor::Intercept(Ops* ops) {
  if (Has(*ops, Hook::PRE_SEND_CANCEL)) return Cancel();
  switch (PassOf(*ops)) {
    case Pass::kDown:
      return QualifiesForFastPath(*ops) ? StartOwnAttempt(*ops) : Hijack(*ops);
    case Pass::kHijacked:
      return;  // The frame that hijacked it carries on.
    case Pass::kUp:
      break;
  }
  const Path path = path_;
  if (path == Path::kHijacked) return ops->Proceed();
  // Serializing the request hid this hook.
  if (sent_typed_message_) ShowHook(*ops, Hook::POST_SEND_MESSAGE);
  if (path == Path::kFast) return FinishOwnAttempt(*ops);
  // gRPC shows these only once, and did so for the first attempt.
  ShowHook(*ops, Hook::POST_RECV_INITIAL_METADATA);
  ShowHook(*ops, Hook::POST_RECV_STATUS);
  ops->Proceed();
}

// A queue caller's own call is seen to end only when it polls, so a hedge or an
// attempt timeout could fire after it had succeeded.
[[gnu::hot]] bool RetryInterceptor::QualifiesForFastPath(Ops& ops) {
  return ShapeOf(ops) == Shape::kUnary && !rule_.hedging &&
         rule_.attempt_timeout == absl::InfiniteDuration() &&
         (rule_.wait_for_connection <= absl::ZeroDuration() ||
          info_.channel()->GetState(/*try_to_connect=*/false) ==
              GRPC_CHANNEL_READY);
}

[[gnu::hot]] void RetryInterceptor::StartOwnAttempt(Ops& ops) {
  path_.store(Path::kFast, std::memory_order_release);
  opening_.metadata = OutgoingMetadata(ops);
  sent_typed_message_ = ops.GetSendMessage() != nullptr;
  // Either way the bytes are shared. Holding one slice allocates nothing.
  const grpc::ByteBuffer& request = *ops.GetSerializedSendMessage();
  if (!request.TrySingleSlice(&request_slice_.emplace()).ok()) {
    request_slice_.reset();
    opening_.request.bytes = request;
  }
  slot_ = ReceiveSlot(ops);
  if (rule_.timeout != absl::InfiniteDuration() &&
      judge_.deadline() < DeadlineOf(context())) {
    ShortenDeadline(ops);
  }
  ticket_ = judge_.Begin(AttemptKind::kInTurn);
  ops.Proceed();
}

// A core call's deadline is fixed, so the batch moves to one made with ours.
void RetryInterceptor::ShortenDeadline(Ops& ops) {
  grpc::ClientContext settings;
  ContextSettings(context()).ApplyTo(settings);
  settings.set_credentials(context().credentials());
  settings.set_deadline(absl::ToChronoTime(judge_.deadline()));
  const CoreCall call =
      MoveToNewCall(ops, settings, std::string(judge_.terms().method()));
  caller_.Adopt(call.get());
  // A cancel before the adoption reached only the old call.
  if (cancelled_) grpc_call_cancel(call.get(), nullptr);
}

[[gnu::hot]] void RetryInterceptor::FinishOwnAttempt(Ops& ops) {
  grpc::Status& status = *ops.GetRecvStatus();
  std::optional<StopReason> barrier;
  // A message cannot be taken back out of the caller's reply.
  if (ops.GetRecvMessage() != nullptr) barrier = StopReason::kCommitted;
  if (cancelled_) barrier = StopReason::kCancelled;
  const Decision decision =
      judge_.Assess(ticket_, {status, context(), /*timed_out=*/false, barrier});

  if (const std::optional<StopReason> reason = decision.stop_reason()) {
    if (reason == StopReason::kCancelled &&
        status.error_code() != grpc::CANCELLED) {
      status = InterruptedStatus(grpc::CANCELLED);
    }
    judge_.End(status, *reason);
    request_slice_.reset();
    opening_.request.bytes.Clear();
    return ops.Proceed();
  }

  path_ = Path::kTurnedAround;
  TurnAround(ops, slot_);
  ops.Hijack();
  opening_.credentials = context().credentials();
  if (request_slice_) {
    grpc::ByteBuffer(&*request_slice_, 1).Swap(&opening_.request.bytes);
    request_slice_.reset();
  }
  const std::shared_ptr<Call> call = TakeOver(ops, Shape::kUnary);
  call->Continue(std::move(opening_), status, decision.delay());
  call->Receive({&caller_, &ops, /*wants_headers=*/true, /*wants_message=*/true,
                 /*wants_status=*/true});
}

void RetryInterceptor::Hijack(Ops& ops) {
  const Shape shape = ShapeOf(ops);
  const bool streams_requests =
      shape == Shape::kClientStream || shape == Shape::kBidiStream;
  Outbox::Write write = TakeWrite(ops);
  // A stream's first batch may lack the metadata.
  std::optional<Opening> opening;
  if (Has(ops, Hook::PRE_SEND_INITIAL_METADATA) && !opened_.exchange(true)) {
    opening = {OutgoingMetadata(ops), context().credentials(), {}};
    if (!streams_requests && write.message) {
      opening->request = *std::move(write.message);
    }
    MarkMetadataSent(ops);
  }

  // Either one shows the batch's receiving hooks, and comes straight back.
  const bool first = path_ != Path::kHijacked;
  if (first) {
    ops.Hijack();
    path_ = Path::kHijacked;
  } else {
    ops.Proceed();
  }
  const Batch batch{&caller_, &ops, Has(ops, Hook::PRE_RECV_INITIAL_METADATA),
                    Has(ops, Hook::PRE_RECV_MESSAGE),
                    Has(ops, Hook::PRE_RECV_STATUS)};

  const std::shared_ptr<Call> call = TakeOver(ops, shape);
  if (opening) {
    call->Start(*std::move(opening));
  } else if (first) {
    call->AwaitStart();
  }
  const StartingBatch starting(ops);
  if (batch.wants_headers || batch.wants_message || batch.wants_status) {
    call->Receive(batch);
  } else if (streams_requests) {
    call->Send(batch, std::move(write));
  } else {
    caller_.ConfirmWrite(batch);
  }
}

[[gnu::hot]] Shape RetryInterceptor::ShapeOf(Ops& ops) {
  switch (info_.type()) {
    case CallType::UNARY:
      return Has(ops, Hook::PRE_SEND_MESSAGE) && ops.GetRecvStatus() != nullptr
                 ? Shape::kUnary
                 : Shape::kUnaryHeadersFirst;
    case CallType::SERVER_STREAMING:
      return Shape::kServerStream;
    case CallType::CLIENT_STREAMING:
      return Shape::kClientStream;
    default:
      return Shape::kBidiStream;
  }
}

std::shared_ptr<Call> RetryInterceptor::TakeOver(Ops& ops, Shape shape) {
  Lock lock(mu_);
  if (call_ == nullptr) {
    auto origin = NewOrigin(ops, info_, factory_, judge_.terms().method());
    call_ = std::make_shared<Call>(std::move(judge_), std::move(origin), shape);
    if (cancelled_) call_->Cancel();
  }
  return call_;
}

// A copy, since later interceptors add to the caller's own map.
[[gnu::hot]] Metadata RetryInterceptor::OutgoingMetadata(Ops& ops) {
  Metadata& metadata = *ops.GetSendInitialMetadata();
  constexpr char kKey[] = "idempotency-key";
  if (rule_.idempotency_key && metadata.count(kKey) == 0) {
    absl::BitGenRef random = ThreadRandom();
    metadata.emplace(kKey, absl::StrFormat("%016x%016x", random(), random()));
  }
  return metadata;
}

void RetryInterceptor::Cancel() {
  Lock lock(mu_);
  cancelled_ = true;
  if (call_ != nullptr) call_->Cancel();
}

}  // namespace grpc_retry::internal
