#ifndef GRPC_RETRY_SRC_BRIDGE_CONTEXT_CALLER_H_
#define GRPC_RETRY_SRC_BRIDGE_CONTEXT_CALLER_H_

#include <array>
#include <atomic>

#include "absl/container/inlined_vector.h"
#include "interceptor/src/bridge/grpc_internals.h"
#include "interceptor/src/call/call.h"

namespace grpc_retry::internal {

// A batch that no longer goes to the server, and what it was to send.
struct HijackedBatch {
  // `ops` must be on its way down.
  static HijackedBatch Take(Ops& ops);

  Batch batch;
  Write write;
};

// Writes a call's answers into the caller's hijacked batches and context. It
// must live as long as the context does. Only the call's events may use it,
// except where noted.
class ContextCaller final : public Caller {
 public:
  explicit ContextCaller(grpc::ClientContext& context) : context_(context) {}

  // Gives `call` a batch to answer.
  void Submit(Call& call, HijackedBatch hijacked);
  // In place of Proceed, for a hijacked batch on its way up. Thread-safe.
  void PassUp(Ops& ops);

  void Deliver(const Batch& batch, const Answer& answer) override;
  void ConfirmWrite(const Batch& batch) override;
  void FailWrite(const Batch& batch) override;

 private:
  // Makes the context describe `call`, unless that is null or a cancel is
  // stuck.
  void Adopt(grpc_call* call);
  void Fail(Ops& ops);

  grpc::ClientContext& context_;
  // The stub's objects live in the first of these calls' arena.
  absl::InlinedVector<CoreCall, 2> displaced_;
  // Batches that are to fail when they come up: a start, a write, a half-close
  // and a request for headers at most.
  std::array<std::atomic<Ops*>, 4> failing_{};
};

// Marks the batch that this thread is starting, for as long as it lives.
class StartingBatch {
 public:
  explicit StartingBatch(const Ops& ops);
  ~StartingBatch();

 private:
  const Ops* const outer_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_CONTEXT_CALLER_H_
