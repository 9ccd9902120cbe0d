#ifndef GRPC_RETRY_SRC_BRIDGE_CONTEXT_CALLER_H_
#define GRPC_RETRY_SRC_BRIDGE_CONTEXT_CALLER_H_

#include "absl/container/inlined_vector.h"
#include "interceptor/src/bridge/grpc_internals.h"

namespace grpc_retry::internal {

// Writes answers into the caller's batches and context. It must live as long as
// the context does.
class ContextCaller final : public Caller {
 public:
  explicit ContextCaller(grpc::ClientContext& context) : context_(context) {}

  void Deliver(const Batch& batch, const Answer& answer) override;
  void ConfirmWrite(const Batch& batch) override;
  void FailWrite(const Batch& batch) override;

  // Makes the context describe `call`, if that is not null.
  void Adopt(grpc_call* call);

 private:
  grpc::ClientContext& context_;
  // The stub's objects live in the first of these calls' arena.
  absl::InlinedVector<CoreCall, 2> displaced_;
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
