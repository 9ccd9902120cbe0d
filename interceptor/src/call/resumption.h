#ifndef GRPC_RETRY_SRC_CALL_RESUMPTION_H_
#define GRPC_RETRY_SRC_CALL_RESUMPTION_H_

#include <memory>
#include <utility>

#include "grpc_retry/resume.h"
#include "interceptor/src/call/messages.h"
#include "interceptor/src/call/replay_buffer.h"

namespace grpc_retry::internal {

// Runs one stream's resume hook.
class Resumption {
 public:
  // The stream's message is in `writes` or, if that is null, in `request`.
  Resumption(const ResumeHook& hook, Request& request, ReplayBuffer* writes)
      : hook_(hook), request_(request), writes_(writes) {}

  Verdict OnMessage(const grpc::ByteBuffer& message);
  // Whether there was progress since this was last asked.
  bool TakeProgress() { return std::exchange(progress_, false); }
  // Sets up the request that continues the stream, if there can be one.
  bool Rewind();

 private:
  const ResumeHook& hook_;
  Request& request_;
  ReplayBuffer* const writes_;
  std::unique_ptr<Resumer> resumer_;  // From the first message on.
  // The hook missed a message, so its request would repeat that message.
  bool lost_ = false;
  bool progress_ = false;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_RESUMPTION_H_
