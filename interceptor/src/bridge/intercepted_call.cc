#include "interceptor/src/bridge/intercepted_call.h"

#include <chrono>
#include <utility>

#include "interceptor/src/transport/fault_injector.h"

namespace grpc_retry::internal {
namespace {

// A loop that is blocked in a user's code must not hang a context's destructor.
constexpr std::chrono::seconds kLongestWaitForAttempts{1};

}  // namespace

[[gnu::hot]] InterceptedCall::InterceptedCall(RpcInfo& info, ChannelLink& link,
                                              const Origin& origin,
                                              Instant callers_deadline,
                                              RetryState&& retry)
    : CallScheduler(link.id(), origin.depth),
      GrpcTransport(static_cast<CallScheduler&>(*this)),
      info_(info),
      link_(link),
      callers_deadline_(callers_deadline),
      parent_(ParentOf(context())),
      is_only_traced_(retry.config().is_only_traced),
      served_(origin.served),
      caller_(context()),
      call_(std::move(retry), *this, *this, caller_) {}

void InterceptedCall::StartOwnUnary(Request&& request, OwnAttempt& own,
                                    Instant own_deadline,
                                    std::shared_ptr<LaterInterceptors> later) {
  later_ = std::move(later);
  first_attempt_ = FirstAttempt::kOwnUnary;
  begun_ = true;
  // Only a timer that is due starts the machine this early, so there is a
  // thread to be had.
  if (retry().deadline() < own_deadline) Attach();
  call_.StartOwn(std::move(request), own, own_deadline);
}

[[gnu::hot]] void InterceptedCall::Begin(Ops& ops, FirstAttempt first) {
  if (first == FirstAttempt::kOwnStream && StartOwnStream(ops)) {
    first_attempt_ = first;
  } else {
    MarkHijacked(info_, PlaceOf(ops));
  }
  begun_.store(true, std::memory_order_release);
}

[[gnu::hot]] void InterceptedCall::OnDown(Ops& ops) {
  if (!begun_.load(std::memory_order_acquire)) {
    Lock lock(first_batch_mu_);
    if (!begun_) Begin(ops, ChooseFirstAttempt(ops, info_, link_, retry()));
  }
  if (own_stream_ == nullptr || !own_stream_->OnDown(ops)) TakeOver(ops);
}

[[gnu::hot]] void InterceptedCall::OnUp(Ops& ops) {
  own_stream_ != nullptr ? own_stream_->OnUp(ops) : caller_.PassUp(ops);
}

void InterceptedCall::Cancel() {
  if (!cancelled_.exchange(true)) Post([this] { call_.Cancel(); });
}

[[gnu::hot]] void InterceptedCall::Abandon() {
  if (done_.load(std::memory_order_acquire) || !begun_) return;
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

std::shared_ptr<AttemptFactory> InterceptedCall::NewAttemptFactory() {
  if (later_ == nullptr && link_.HasLaterFactories(ChannelOf(info_))) {
    later_ = std::make_shared<LaterInterceptors>();
    // By now the caller's own attempt, if it made one, has ended.
    if (first_attempt_ != FirstAttempt::kTakenOver)
      later_->Carry(MetadataOf(context()));
  }
  return link_.NewAttemptFactory(info_, retry().config().method(), later_);
}

std::unique_ptr<Attempt> InterceptedCall::NewAttempt(
    const GrpcAttempt::Setup& setup) {
  const CallConfig& config = retry().config();
  if (const FaultInjector* const faults = config.faults()) {
    if (auto faulty = faults->Start(config.method(), call_.kind(), setup))
      return faulty;
  }
  return StartAttempt(setup, call_.kind());
}

// The call is over, and its status is about to be delivered.
[[gnu::hot]] void InterceptedCall::Detach() {
  CallScheduler::Detach();
  const CallSummary* const failure = call_.failure();
  if (failure != nullptr && !is_only_traced_ &&
      GaveUp(failure->stop_reason, failure->attempts)) {
    if (parent_ != nullptr) served_ = ServedCall::Find(parent_);
    if (served_ != nullptr) served_->downstream_gave_up = true;
  }
  done_.store(true, std::memory_order_release);
  if (on_done_ != nullptr) on_done_->set_value();
}

// Returns false if the server could not be told of the rule's timeout.
[[gnu::hot]] bool InterceptedCall::StartOwnStream(Ops& ops) {
  RunAndWait([&] {
    const bool needs_timeout = retry().deadline() < callers_deadline_;
    if (needs_timeout && !(CanSendTimeout(context()) && Attach())) return;
    const TypedForm typed_form = TypedFormFor(ops, info_);
    own_stream_ = std::make_unique<OwnStream>(
        OwnStream::Parts{call_, *this, caller_, info_}, ops, typed_form);
    Request request;
    CopyFromContext(context(), rule(), request);
    TraceOwnAttempt(context(), retry().config());
    request.headers_first = true;
    if (!StreamsRequests(call_.kind()) && Has(ops, Hook::PRE_SEND_MESSAGE)) {
      ShareSentMessage(ops, typed_form, request.message);
    }
    if (retry().hedges() && call_.kind() == CallKind::kUnary) {
      later_ = LaterInterceptors::OfHedgedCall(ops, info_);
    }
    if (needs_timeout) SendTimeout(context(), retry());
    if (call_.kind() == CallKind::kUnary && !needs_timeout &&
        !retry().is_timed() && !retry().config().is_watched()) {
      return own_stream_->StartMachineLater(std::move(request),
                                            callers_deadline_);
    }
    call_.StartOwn(std::move(request), *own_stream_, callers_deadline_);
  });
  return own_stream_ != nullptr;
}

// If the call is idle, its first attempt starts here, on the caller's thread.
void InterceptedCall::TakeOver(Ops& ops) {
  // A stream's first batch may lack the metadata. Any other call starts with
  // its request.
  const bool starts =
      Has(ops, StreamsRequests(call_.kind()) ? Hook::PRE_SEND_INITIAL_METADATA
                                             : Hook::PRE_SEND_CLOSE);
  const StartingBatch starting(ops);
  Run([this, starts, taken = HijackedBatch::Take(ops)]() mutable {
    if (starts && call_.state() == Call::State::kUnstarted) {
      Request request;
      CopyFromContext(context(), rule(), request);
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
