#include "interceptor/src/bridge/context_caller.h"

#include <utility>

namespace grpc_retry::internal {
namespace {

thread_local const Ops* starting = nullptr;

void PointAt(const Metadata& metadata,
             std::multimap<grpc::string_ref, grpc::string_ref>& view) {
  view.clear();
  view.insert(metadata.begin(), metadata.end());
}

// Parsing is left to the caller's own thread, if it has one and this is not it.
// Otherwise a trip through the caller's queue is saved, with two exceptions. A
// status would overtake batches that are in that queue, and an earlier
// interceptor may be on this thread's stack, holding a lock.
void Succeed(const Batch& batch) {
  Ops& ops = *batch.ops;
  if (PlaceOf(ops) == 0 &&
      (UsesCallbackApi(ops) || (starting == &ops && !batch.wants_status))) {
    return CompleteHere(ops, true);
  }
  ops.Proceed();
}

// As a bare channel answers a batch that asks for headers alone.
bool HeadersAreOk(Ops& ops, Headers::Kind kind) {
  return kind == Headers::Kind::kFromServer ||
         (kind == Headers::Kind::kTrailersOnly && !UsesCallbackApi(ops));
}

}  // namespace

HijackedBatch HijackedBatch::Take(Ops& ops) {
  // Earlier interceptors get POST_SEND_MESSAGE only if the typed form is kept.
  HijackedBatch taken{BatchOf(ops), WriteOf(ops, TypedForm::kKeep)};
  if (Has(ops, Hook::PRE_SEND_INITIAL_METADATA)) MarkMetadataSent(ops);
  Hijack(ops);
  return taken;
}

StartingBatch::StartingBatch(const Ops& ops)
    : outer_(std::exchange(starting, &ops)) {}

StartingBatch::~StartingBatch() { starting = outer_; }

void ContextCaller::Submit(Call& call, HijackedBatch hijacked) {
  const Batch& batch = hijacked.batch;
  if (batch.receives()) return call.Receive(batch);
  if (StreamsRequests(call.kind())) {
    return call.Send(batch, std::move(hijacked.write));
  }
  // This batch starts a server stream, whose request the call has already.
  call.has_failed() ? FailWrite(batch) : ConfirmWrite(batch);
}

void ContextCaller::PassUp(Ops& ops) {
  for (std::atomic<Ops*>& slot : failing_) {
    if (slot != &ops) continue;
    slot = nullptr;
    MarkFailed(ops);
  }
  ops.Proceed();
}

void ContextCaller::Deliver(const Batch& batch, const Answer& answer) {
  Ops& ops = *batch.ops;
  if (batch.wants_headers) {
    PointAt(answer.headers->metadata, *ops.GetRecvInitialMetadata());
    // With a status, the last attempt's call is adopted below.
    if (!batch.wants_status) Adopt(answer.headers->call.get());
    ForgetAuthContext(context_);
  }
  if (answer.message != nullptr) {
    MessageOps(ops).received().Swap(answer.message);
  } else if (batch.wants_message) {
    ops.FailHijackedRecvMessage();
  }
  if (batch.wants_status) {
    const Reply& reply = *answer.reply;
    *ops.GetRecvStatus() = reply.status;
    PointAt(reply.trailers, *ops.GetRecvTrailingMetadata());
    SetDebugError(context_, reply.debug_error);
    Adopt(reply.headers.call.get());
  }
  if (batch.wants_message || batch.wants_status ||
      HeadersAreOk(ops, answer.headers->kind)) {
    return Succeed(batch);
  }
  Fail(ops);
}

void ContextCaller::ConfirmWrite(const Batch& batch) { Succeed(batch); }

void ContextCaller::FailWrite(const Batch& batch) { Fail(*batch.ops); }

// An earlier interceptor may be on this thread's stack, holding a lock. Then
// the batch goes through the caller's queue, and fails as it comes up.
void ContextCaller::Fail(Ops& ops) {
  if (PlaceOf(ops) > 0 && GrpcReach() == Reach::kTap) {
    for (std::atomic<Ops*>& slot : failing_) {
      if (slot != nullptr) continue;
      slot = &ops;
      return ops.Proceed();
    }
  }
  CompleteHere(ops, false);
}

void ContextCaller::Adopt(grpc_call* call) {
  if (call == nullptr || call == context_.c_call()) return;
  const CancelExclusion exclusion(context_);
  if (exclusion.holds()) displaced_.push_back(exclusion.Adopt(call));
}

}  // namespace grpc_retry::internal
