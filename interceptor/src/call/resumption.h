#ifndef GRPC_RETRY_SRC_CALL_RESUMPTION_H_
#define GRPC_RETRY_SRC_CALL_RESUMPTION_H_

#include <memory>
#include <optional>
#include <utility>

#include "grpc_retry/resume.h"
#include "interceptor/src/call/caller.h"
#include "interceptor/src/call/outbox.h"

namespace grpc_retry::internal {

// Runs one stream's resume hook. It lives on its loop's thread.
class Resumption {
 public:
  // The stream's request is in `outbox` or, if that is null, in `opening`.
  Resumption(const ResumeHook& hook, Opening& opening, Outbox* outbox)
      : hook_(hook), opening_(opening), outbox_(outbox) {}

  Verdict OnMessage(const grpc::ByteBuffer& message);
  // Whether there was progress since this was last asked.
  bool TakeProgress() { return std::exchange(progress_, false); }
  // Sets up the request that continues the stream, if there can be one.
  bool Rewind();

 private:
  const ResumeHook& hook_;
  Opening& opening_;
  Outbox* const outbox_;
  std::unique_ptr<Resumer> resumer_;  // From the first message on.
  // The hook missed a message, so its request would repeat it.
  bool lost_ = false;
  bool progress_ = false;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_RESUMPTION_H_
