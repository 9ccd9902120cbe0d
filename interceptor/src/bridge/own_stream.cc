#include "interceptor/src/bridge/own_stream.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "interceptor/src/transport/grpc_attempt.h"

namespace grpc_retry::internal {

[[gnu::hot]] OwnStream::OwnStream(const Parts& parts, Ops& first,
                                  TypedForm typed_form)
    : OwnCall(parts.info),
      call_(parts.call),
      scheduler_(parts.scheduler),
      caller_(parts.caller),
      api_(ApiOf(first)),
      typed_form_(typed_form),
      sole_(InterceptorsOf(info_).size() == 1),
      core_(Share(context().c_call())) {}

[[gnu::hot]] void OwnStream::StartMachineLater(Request&& request,
                                               Instant deadline) {
  starts_later_ = true;
  unstarted_ = std::move(request);
  deadline_ = deadline;
}

void OwnStream::CatchMachineUp() {
  if (!unstarted_) return;
  call_.StartOwn(*std::exchange(unstarted_, std::nullopt), *this, deadline_);
  if (got_headers_) call_.AcceptOwnHeaders();
  if (got_message_) call_.AcceptOwnMessage({});
}

// ---- While the attempt runs ----

[[gnu::hot]] bool OwnStream::OnDown(Ops& ops) {
  if (phase_ == Phase::kAside && ops.GetRecvStatus() == nullptr) {
    sole_ ? ProceedUnseen(ops) : ops.Proceed();
    return true;
  }
  const Batch batch = BatchOf(ops);
  Slot* slot = nullptr;
  Phase phase = Phase::kPassing;
  {
    Lock lock(mu_);
    phase = phase_;
    if (phase == Phase::kHandedOver) return false;
    // A reactor's status batch can come after its start batch has failed.
    const bool awaited =
        batch.wants_status &&
        (api_ == Api::kCallback || (drain_ && drain_->IsStatusBatch(ops)));
    if (phase >= Phase::kDraining && !awaited) {
      parked_.push_back(&ops);
      return true;
    }
    slot = &Admit(batch);
  }
  if (phase == Phase::kPassing && StreamsRequests(call_.kind()) &&
      (batch.sends_message || Has(ops, Hook::PRE_SEND_CLOSE))) {
    scheduler_.Run([this, write = WriteOf(ops, typed_form_)]() mutable {
      if (ending_ != Ending::kNotYet) return;
      call_.OnOwnWrite(std::move(write));
      StepAsideIfCommitted();
    });
  }
  if (phase == Phase::kDraining && api_ == Api::kCallback) Advance();
  slot->Send(ops);
  return true;
}

[[gnu::hot]] OwnStream::Slot& OwnStream::Admit(const Batch& batch) {
  const auto free = absl::c_find_if(slots_, [](const Slot& slot) {
    return slot.place == Slot::Place::kFree;
  });
  Slot& slot = free != slots_.end() ? *free : slots_.emplace_back(*this, api_);
  slot.place = Slot::Place::kInCore;
  slot.batch = batch;
  slot.messages = MessageOps(*batch.ops);
  // gRPC's own retry filter never completes one batch for both the headers and
  // a message, if writes overflow its buffer and a cancel follows the headers.
  slot.reads_after_headers = call_.kind() == CallKind::kBidiStream &&
                             batch.wants_headers && batch.wants_message;
  if (slot.reads_after_headers) slot.messages.PostponeReceiving();
  if (batch.wants_headers) headers_from_ = Source::kCaller;
  asked_for_status_ |= batch.wants_status;
  return slot;
}

[[gnu::hot]] Tap::Next OwnStream::OnCompleted(Slot& slot, bool ok) {
  const Batch& batch = slot.batch;
  if (std::exchange(slot.reads_after_headers, false) && !IsHijacked(info_)) {
    slot.messages.ResumeReceiving();
    if (ok) return Tap::Next::kReadAgain;
  }
  slot.fulfilled = ok;
  if (batch.wants_message) {
    grpc::ByteBuffer& message = slot.messages.received();
    if (ok && message.Valid() && !Accept(slot, &message)) {
      message.Clear();
      if (!batch.wants_status) return Tap::Next::kReadAgain;
    }
    slot.fulfilled = slot.skips_parsing || (ok && message.Valid());
    if (!slot.fulfilled) slot.messages.KeepParser();
  } else if (batch.wants_headers && !batch.wants_status) {
    headers_failed_ = !ok;
    slot.fulfilled =
        ok && !IsTrailersOnly(context().c_call()) && Accept(slot, nullptr);
  }
  return Tap::Next::kUpPass;
}

// Returns whether the caller may have `message` or, if that is null, headers.
[[gnu::hot]] bool OwnStream::Accept(Slot& slot,
                                    const grpc::ByteBuffer* message) {
  bool accepted = true;
  if (phase_ == Phase::kAside) return accepted;
  if (starts_later_) {
    (message != nullptr ? got_message_ : got_headers_) = true;
    return accepted;
  }
  scheduler_.RunAndWait([&] {
    if (ending_ != Ending::kNotYet) return;
    if (message == nullptr) {
      accepted = call_.AcceptOwnHeaders();
    } else if (call_.kind() != CallKind::kUnary) {
      accepted = call_.AcceptOwnMessage(*message);
    } else {
      accepted = call_.AcceptOwnReply();
      // If this reply's status is a failure too, the batch is turned around.
      if (accepted && call_.has_failed()) slot.messages.KeepParser();
    }
    google::protobuf::Message* const parsed = call_.parsed_message();
    if (accepted && message != nullptr && parsed != nullptr) {
      slot.skips_parsing = slot.messages.DeliverParsed(*parsed);
    }
    StepAsideIfCommitted();
  });
  return accepted;
}

// A unary call never steps aside, as its attempt may yet time out.
void OwnStream::StepAsideIfCommitted() {
  if (!call_.ignores_own_traffic() || call_.kind() == CallKind::kUnary) return;
  Lock lock(mu_);
  if (phase_ == Phase::kPassing) phase_ = Phase::kAside;
}

[[gnu::hot]] void OwnStream::OnUp(Ops& ops) {
  if (Tap::Catch(ops)) return;
  Slot* tapped = nullptr;
  {
    Lock lock(mu_);
    for (Slot& slot : slots_) {
      if (slot.place == Slot::Place::kInCore && slot.batch.ops == &ops) {
        tapped = &slot;
      }
    }
  }
  if (tapped == nullptr) return ops.Proceed();
  if (tapped->CatchFromAnotherThread()) return;
  scheduler_.RunOnLoop([this, tapped] { OnArrived(*tapped); });
}

[[gnu::hot]] void OwnStream::OnArrived(Slot& slot) {
  if (std::exchange(slot.skips_parsing, false)) slot.messages.ResumeReceiving();
  if (IsHijacked(info_)) AllowForHijacker(slot);
  // Once this batch is held, another thread may end the call.
  const auto alive = scheduler_.shared_from_this();
  const Batch batch = slot.batch;
  Ops& ops = *batch.ops;
  bool held = false;
  Phase phase = Phase::kPassing;
  {
    Lock lock(mu_);
    out_of_messages_ |= batch.wants_message && !slot.fulfilled;
    if (batch.wants_status) {
      status_ = ops.GetRecvStatus();
      status_from_ = drain_ && drain_->IsStatusBatch(ops) ? Source::kDrain
                                                          : Source::kCaller;
    }
    held = batch.wants_status || (!slot.fulfilled && phase_ != Phase::kAside);
    caller_has_headers_ |= batch.wants_headers && !held;
    slot.place = held ? Slot::Place::kHeld : Slot::Place::kFree;
    if (batch.wants_status && status_from_ == Source::kDrain) {
      slot.place = Slot::Place::kFree;
      drain_->EndStatusBatch();
    }
    if (held && phase_ == Phase::kPassing) phase_ = Phase::kDraining;
    phase = phase_;
  }
  // The caller may destroy everything once its last batch has been let go.
  if (phase == Phase::kDraining) {
    Advance();
  } else if (held) {
    scheduler_.Run([this] { End(); });
  }
  if (!held) Tap::PassUp(ops);
}

// A later interceptor is answering in the server's place. It may have no bytes
// to show, and its messages cannot be drained. So a message commits the call,
// and so does a write that fails.
void OwnStream::AllowForHijacker(Slot& slot) {
  Ops& ops = *slot.batch.ops;
  if (slot.batch.wants_status && ops.GetRecvStatus()->ok()) {
    // The hijacker may keep a read until it gets a write, so none may be
    // parked.
    Lock lock(mu_);
    if (phase_ == Phase::kPassing) phase_ = Phase::kAside;
    return;
  }
  const bool commits = slot.batch.wants_message
                           ? !slot.fulfilled && ops.GetRecvMessage() != nullptr
                           : !slot.batch.receives() && HasFailed(ops);
  if (!commits) return;
  slot.fulfilled = true;
  scheduler_.Run([this] {
    if (ending_ != Ending::kNotYet) return;
    got_message_ = true;
    if (!unstarted_) call_.AcceptOwnMessage({});
  });
}

// ---- Once the attempt is ending ----

[[gnu::hot]] void OwnStream::Advance() {
  for (;;) {
    Step step = Step::kWait;
    {
      Lock lock(mu_);
      step = NextStep();
    }
    const bool blocks = api_ == Api::kBlocking;
    switch (step) {
      case Step::kWait:
        return;
      case Step::kEnd:
        return scheduler_.Run([this] { End(); });
      case Step::kAskForStatus:
        return drain_->AskForStatus();
      case Step::kRead:
        drain_->Read();
        break;
      case Step::kReadWithHeaders:
        drain_->ReadWithHeaders();
        break;
    }
    if (!blocks) return;
    OnDrained();
  }
}

// The core withholds the status until every message has been read. The call
// can decide once the status is in, and no batch is in the core.
[[gnu::hot]] OwnStream::Step OwnStream::NextStep() {
  bool any_in_core = false;
  bool receiving = drain_is_busy_;
  Ops* any_held = nullptr;
  for (const Slot& slot : slots_) {
    if (slot.place == Slot::Place::kHeld) any_held = slot.batch.ops;
    if (slot.place != Slot::Place::kInCore) continue;
    any_in_core = true;
    // A status batch may be waiting for the very read that a drain would make.
    receiving |= slot.batch.wants_message ||
                 (slot.batch.wants_headers && !slot.batch.wants_status);
  }
  if (phase_ != Phase::kDraining || receiving ||
      (api_ == Api::kCallback && !asked_for_status_)) {
    return Step::kWait;
  }
  if (status_ != nullptr) {
    if (any_in_core) return Step::kWait;
    phase_ = Phase::kDeciding;
    return Step::kEnd;
  }
  const bool must_read = !out_of_messages_ && !IsHijacked(info_);
  if (!must_read && asked_for_status_) return Step::kWait;
  if (drain_ == nullptr) {
    drain_ = std::make_unique<Drain>(*any_held, api_, [this] {
      const auto alive = scheduler_.shared_from_this();
      OnDrained();
      Advance();
    });
  }
  if (!must_read) {
    asked_for_status_ = true;
    return Step::kAskForStatus;
  }
  drain_is_busy_ = true;
  if (headers_from_ != Source::kNobody) return Step::kRead;
  headers_from_ = Source::kDrain;
  return Step::kReadWithHeaders;
}

void OwnStream::OnDrained() {
  Lock lock(mu_);
  drain_is_busy_ = false;
  out_of_messages_ = !drain_->message().Valid();
  if (!out_of_messages_) drained_.emplace_back().Swap(&drain_->message());
}

[[gnu::hot]] void OwnStream::End() {
  ending_ = Ending::kReported;
  const bool caller_saw_all = drained_.empty() &&
                              headers_from_ != Source::kDrain &&
                              status_from_ == Source::kCaller;
  if (unstarted_ && caller_saw_all && status_->ok()) {
    unstarted_.reset();
    return call_.OnPlainSuccess(*this);
  }
  CatchMachineUp();
  const AttemptResult result = ResultOf(*status_);
  if (caller_saw_all) {
    if (call_.OnOwnEnd(result) == Call::Answerer::kOwnAttempt) return;
  } else {
    // What was drained can reach the caller only through the call.
    for (grpc::ByteBuffer& message : drained_) call_.OnMessage(*this, message);
    drained_.clear();
    call_.OnEnd(*this, result);
  }
  HandOver();
}

[[gnu::hot]] OwnStream::Waiting OwnStream::TakeWaiting(Phase next) {
  Waiting waiting;
  Lock lock(mu_);
  phase_ = next;
  for (const bool status : {false, true}) {
    for (Slot& slot : slots_) {
      if (slot.place == Slot::Place::kHeld &&
          slot.batch.wants_status == status) {
        waiting.held.push_back(&slot);
      }
    }
  }
  waiting.parked.swap(parked_);
  return waiting;
}

[[gnu::hot]] void OwnStream::Finish() {
  const Waiting waiting = TakeWaiting(Phase::kAside);
  for (Ops* const ops : waiting.parked) ops->Proceed();
  // The status must not overtake a batch that goes through the caller's queue.
  if (waiting.held.size() == 1) return Tap::PassUp(*waiting.held[0]->batch.ops);
  for (const Slot* const slot : waiting.held) slot->batch.ops->Proceed();
}

void OwnStream::HandOver() {
  // From the next line on, another thread may take a new batch over.
  MarkHijacked(info_, /*place=*/0);
  const Waiting waiting = TakeWaiting(Phase::kHandedOver);
  absl::InlinedVector<HijackedBatch, 4> batches;
  for (Slot* const slot : waiting.held) {
    const Batch& batch = slot->batch;
    if (api_ == Api::kCallback && batch.wants_headers && !batch.wants_status) {
      TrustHeadersOk(*batch.ops, *waiting.held.back()->batch.ops);
    }
    slot->messages.TurnAround(*batch.ops);
    Hijack(*batch.ops);
    // The call has what this batch was sending already.
    batches.push_back({batch, {}});
  }
  for (Ops* const ops : waiting.parked) {
    batches.push_back(HijackedBatch::Take(*ops));
  }
  // The status goes last, since the caller may take it as the end.
  absl::c_stable_partition(batches, [](const HijackedBatch& each) {
    return !each.batch.wants_status;
  });
  for (HijackedBatch& each : batches) caller_.Submit(call_, std::move(each));
}

void OwnStream::Abandon() {
  if (ending_ != Ending::kNotYet) return;
  ending_ = Ending::kAbandoned;
  CatchMachineUp();
  Cancel();
  grpc::Status cancelled = grpc::Status::CANCELLED;
  call_.OnEnd(*this, {cancelled, {}});
}

Headers OwnStream::CopyHeaders() {
  Headers headers;
  if (ending_ == Ending::kAbandoned) return headers;
  headers.call = Share(core());
  if (headers_from_ == Source::kNobody) return headers;
  if (!headers_failed_) {
    headers.kind = IsTrailersOnly(context().c_call())
                       ? Headers::Kind::kTrailersOnly
                       : Headers::Kind::kFromServer;
  }
  // The caller may be building the context's map on another thread.
  if (caller_has_headers_) return headers;
  headers.metadata = CopyMetadata(headers_from_ == Source::kDrain
                                      ? drain_->headers()
                                      : context().GetServerInitialMetadata());
  return headers;
}

std::string OwnStream::Peer(const grpc::Status& status) {
  return ending_ == Ending::kAbandoned ? "" : OwnCall::Peer(status);
}

Reply OwnStream::CopyReply() {
  if (ending_ == Ending::kAbandoned)
    return {{}, grpc::Status::CANCELLED, {}, ""};
  return {CopyHeaders(), *status_,
          CopyMetadata(context().GetServerTrailingMetadata()),
          context().debug_error_string()};
}

}  // namespace grpc_retry::internal
