#ifndef GRPC_RETRY_SRC_CALL_REPLY_CHECKS_H_
#define GRPC_RETRY_SRC_CALL_REPLY_CHECKS_H_

#include <optional>
#include <utility>

#include "grpc_retry/check_reply.h"
#include "interceptor/src/call/messages.h"

namespace grpc_retry::internal {

// One call's copy of Rule::check_reply, and the latest reply that it rejected.
class ReplyChecks {
 public:
  struct Rejected {
    grpc::ByteBuffer message;
    Reply reply;
  };

  explicit ReplyChecks(ReplyCheck hook) : hook_(std::move(hook)) {}

  // The hook may edit `reply`. If it rejects it, `next` becomes what it has
  // made of `sent`, which is the request that this reply answers.
  Advice Check(grpc::ByteBuffer& reply, const Message& sent, Message& next) {
    grpc::ByteBuffer request = sent.bytes();
    Advice advice = hook_(reply, request);
    if (advice) next = {request, sent.options()};
    return advice;
  }

  // The caller gets it after all if no further attempt can start.
  std::optional<Rejected> rejected;

 private:
  ReplyCheck hook_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_REPLY_CHECKS_H_
