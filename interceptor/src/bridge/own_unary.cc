#include "interceptor/src/bridge/own_unary.h"

#include <algorithm>
#include <utility>

#include "interceptor/src/transport/loop_pool.h"
#include "interceptor/src/transport/timespec.h"

namespace grpc_retry::internal {

[[gnu::hot]] OwnUnary::OwnUnary(LazyCall& call, Ops& ops)
    : OwnCall(call.info()),
      Tap(MayTap(ops) ? ApiOf(ops) : Api::kBlocking),
      call_(call),
      ops_(ops),
      messages_(ops),
      sent_typed_message_(ops.GetSendMessage() != nullptr),
      has_idle_thread_(MayTap(ops) && api() == Api::kBlocking &&
                       InterceptorsOf(info_).size() == 1 && call.depth() == 0),
      deadline_(call.callers_deadline()) {}

// A queue's caller may destroy its context without ever polling for the batch.
// Neither the timer nor the machine may then be left pointing at this.
[[gnu::hot]] OwnUnary::~OwnUnary() {
  if (came_up_) return;
  Disarm();
  InterceptedCall* const call = call_.built();
  if (call == nullptr) return;
  call->RunAndWait([&] {
    grpc::Status cancelled = grpc::Status::CANCELLED;
    StartMachine();
    call->machine().Cancel();
    call->machine().OnEnd(*this, {cancelled, {}});
  });
}

std::string OwnUnary::Peer(const grpc::Status& status) {
  return came_up_ ? OwnCall::Peer(status) : "";
}

[[gnu::hot]] void OwnUnary::SendDown() {
  const Rule& rule = call_.retry().rule();
  const bool timed = call_.retry().is_timed();
  CopyFromContext(context(), rule, request_);
  TraceOwnAttempt(context(), call_.retry().config());
  ShareSentMessage(ops_, TypedFormFor(ops_, info_), request_.message);
  // A tap saves a queue or callback caller a trip through its queue. It also
  // keeps a reply that a timer has overtaken from being parsed.
  tapped_ = timed || api() != Api::kBlocking;
  const RouteId route = call_.retry().first_permit().value_or(Permit()).route;
  if (call_.retry().config().is_watched()) {
    Reporter::AnnounceFirstAttempt(call_.retry().config(), route);
  }
  if (route != RouteId::kOwn) TakeRoute(route);
  if (timed || call_.retry().deadline() < deadline_) SetUpTimers();
  tapped_ ? Tap::Send(ops_) : ops_.Proceed();
}

// A batch that cannot be moved is being cancelled. It must not reach the wrong
// target meanwhile.
void OwnUnary::TakeRoute(RouteId route) {
  route_ = call_.link().routes().Open(route, ChannelOf(info_)).channel;
  if (route_ == nullptr || !MoveToNewCall()) Cancel();
}

// One timer stands in for all of the machine's, until the first is due.
[[gnu::hot]] void OwnUnary::SetUpTimers() {
  const RetryState& retry = call_.retry();
  if (retry.hedges()) later_ = LaterInterceptors::OfHedgedCall(ops_, info_);
  const Instant due =
      retry.sent() + std::min(retry.rule().attempt_timeout, retry.HedgeDelay());
  const Instant due_or_timeout = std::min(due, retry.deadline());
  const bool needs_timeout = retry.deadline() < deadline_;
  if (needs_timeout && CanSendTimeout(context())) {
    SendTimeout(context(), retry);
    if (SetTimer(due_or_timeout)) return;
  }
  if (needs_timeout && !MoveToNewCall()) {
    SetTimer(due_or_timeout);
  } else if (due != Instant::Never()) {
    SetTimer(due);
  }
}

// From here on, the loop's thread may take the call's RetryState.
[[gnu::hot]] bool OwnUnary::SetTimer(Instant when) {
  EventLoop* const loop = AttachToLoop(call_.link().id(), call_.depth());
  if (loop != nullptr) LightTimer::Set(*loop, when);
  return loop != nullptr;
}

// Moves the batch to a core call that has the rule's deadline, on its route.
// Returns false if a TryCancel that is held up keeps it from doing so.
bool OwnUnary::MoveToNewCall() {
  // A context's constructor and destructor run the user's global callbacks, so
  // both are outside the exclusion.
  grpc::ClientContext settings;
  ContextSettings(context()).ApplyTo(settings);
  settings.set_credentials(request_.credentials);
  settings.set_deadline(ToTimespec(call_.retry().deadline()));
  const BareCalls own(info_, call_.retry().config().method());
  const CoreCall fresh =
      route_ != nullptr ? BareCalls(own, *route_).NewCoreCall(ops_, settings)
                        : own.NewCoreCall(ops_, settings);
  {
    const CancelExclusion exclusion(context());
    if (!exclusion.holds()) return false;
    displaced_ = exclusion.Adopt(fresh.get());
  }
  MoveBatch(ops_, fresh.get());
  deadline_ = call_.retry().deadline();
  // A cancel before the adoption reached only the old call.
  if (call_.cancelled()) Cancel();
  return true;
}

void OwnUnary::OnDue() {
  const bool may_have_answered = api() == Api::kQueue && call_.retry().hedges();
  call_.Build().RunAndWait(
      [&] { may_have_answered ? AwaitPoll() : StartMachine(); });
}

// The server may have answered long ago, for all we know, if the caller is not
// polling its queue. A hedge would then be wasted, so it waits for a poll.
void OwnUnary::AwaitPoll() {
  InterceptedCall* const call = call_.built();
  call->Attach();  // This is a loop's thread, so there is one to be had.
  if (poll_ == nullptr) poll_ = std::make_unique<Poll>();
  ++poll_->probes;
  poll_->has_come = false;
  poll_->probe.emplace(ops_, [this, call, asked = Instant::Now()] {
    call->Run([this, asked] { OnPolled(asked); });
  });
}

// On gRPC 1.51 nobody reads the connection while nobody polls, so a probe can
// overtake an answer that came in time. If the caller was away, we let it read
// for a moment and probe again. A caller that is always behind still hedges.
void OwnUnary::OnPolled(Instant asked) {
  constexpr absl::Duration kMoment = absl::Milliseconds(1);
  constexpr int kMostProbes = 3;
  poll_->has_come = true;
  if (poll_->end_is_waiting) return End();
  if (started_) return;
  const Instant now = Instant::Now();
  if (now < asked + kMoment || poll_->probes == kMostProbes) {
    return StartMachine();
  }
  poll_->pause = call_.built()->RunAt(now + kMoment, [this] { AwaitPoll(); });
}

[[gnu::hot]] Tap::Next OwnUnary::OnCompleted(bool /*ok*/) {
  Disarm();
  InterceptedCall* const call = call_.built();
  if (call == nullptr || !messages_.received().Valid()) return Next::kUpPass;
  call->RunAndWait([&] {
    StartMachine();
    if (!call->machine().AcceptOwnReply()) messages_.received().Clear();
  });
  return Next::kUpPass;
}

[[gnu::hot]] void OwnUnary::OnUp() {
  came_up_ = true;
  // Serializing the request clears its typed form, and gRPC then skips this
  // hook. Earlier interceptors still have to get it.
  if (sent_typed_message_) ShowHook(ops_, Hook::POST_SEND_MESSAGE);
  if (turned_around_) {
    // gRPC shows these only once, and did so for the first attempt.
    ShowHook(ops_, Hook::POST_RECV_INITIAL_METADATA);
    ShowHook(ops_, Hook::POST_RECV_STATUS);
    ops_.Proceed();
  } else if (!tapped_) {
    Disarm();
    OnArrived();
  } else if (Catch(ops_) || CatchFromAnotherThread()) {
    return;
  } else if (InterceptedCall* const call = call_.built()) {
    // Cancelling a hedge here would enter the later interceptors again.
    call->RunOnLoop([this] { End(); });
  } else {
    OnArrived();
  }
}

[[gnu::hot]] void OwnUnary::OnArrived() {
  if (InterceptedCall* const call = call_.built()) {
    return call->Run([this] { End(); });
  }
  if (ops_.GetRecvStatus()->ok() && !call_.retry().config().is_watched()) {
    call_.retry().OnFirstAttemptSucceeded(Instant::Now);
    request_.message.Clear();
    return Finish();
  }
  InterceptedCall& call = call_.Build();
  if (has_idle_thread_) return call.RunAsLoop([this] { End(); });
  call.Run([this] { End(); });
}

void OwnUnary::StartMachine() {
  if (std::exchange(started_, true)) return;
  if (poll_ != nullptr) poll_->pause.reset();
  call_.built()->StartOwnUnary(std::move(request_), *this, deadline_,
                               std::move(later_));
}

void OwnUnary::End() {
  // The caller may destroy its queue once it has this batch.
  if (poll_ != nullptr && !poll_->has_come) {
    poll_->end_is_waiting = true;
    return;
  }
  Call& machine = call_.built()->machine();
  // The attempt has ended, so it needs no timer for the deadline.
  if (!started_) deadline_ = machine.retry_state().deadline();
  StartMachine();
  // A message cannot be taken back out of the caller's reply.
  if (ops_.GetRecvMessage() != nullptr) machine.AcceptOwnMessage({});
  if (machine.OnOwnEnd(ResultOf(*ops_.GetRecvStatus())) ==
      Call::Answerer::kOwnAttempt) {
    return;
  }
  turned_around_ = true;
  SetDebugError(context(), "");  // It would be held throughout the delay.
  messages_.TurnAround(ops_);
  Hijack(ops_);
  machine.Receive({&ops_, /*wants_headers=*/true, /*wants_message=*/true,
                   /*wants_status=*/true});
}

}  // namespace grpc_retry::internal
