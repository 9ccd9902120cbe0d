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

// Parsing and earlier interceptors are left to the caller's own thread, if it
// has one and this is not it. Otherwise a trip through its queue is saved.
// A status never saves it, since it would overtake batches that are on theirs.
void Succeed(const Batch& batch) {
  Ops& ops = *batch.ops;
  if (UsesCallbackApi(ops) || (starting == &ops && !batch.wants_status)) {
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

StartingBatch::StartingBatch(const Ops& ops)
    : outer_(std::exchange(starting, &ops)) {}

StartingBatch::~StartingBatch() { starting = outer_; }

void ContextCaller::Deliver(const Batch& batch, const Answer& answer) {
  Ops& ops = *batch.ops;
  if (batch.wants_headers) {
    PointAt(answer.headers->metadata, *ops.GetRecvInitialMetadata());
    // With a status, the last attempt's call is adopted below.
    if (!batch.wants_status) Adopt(answer.headers->call.get());
    ForgetAuthContext(context_);
  }
  if (answer.message != nullptr) {
    ReceiveSlot(ops).Fill(*answer.message);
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
  CompleteHere(ops, false);
}

void ContextCaller::ConfirmWrite(const Batch& batch) { Succeed(batch); }

void ContextCaller::FailWrite(const Batch& batch) {
  CompleteHere(*batch.ops, false);
}

void ContextCaller::Adopt(grpc_call* call) {
  if (call == nullptr) return;
  CoreCall displaced = AdoptCoreCall(context_, call);
  if (displaced != nullptr) displaced_.push_back(std::move(displaced));
}

}  // namespace grpc_retry::internal
