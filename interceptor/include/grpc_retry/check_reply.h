// Retrying a unary call whose reply, though its status is OK, says to.
//
//   rule.check_reply = CheckReply<PutRequest, PutReply>(
//       [](PutReply& reply, PutRequest& next) {
//         if (!reply.has_not_leader()) return Advice::Stop();
//         return Advice::Redirect(reply.not_leader().leader());
//       });
#ifndef GRPC_RETRY_CHECK_REPLY_H_
#define GRPC_RETRY_CHECK_REPLY_H_

#include <functional>
#include <optional>
#include <utility>

#include "grpc_retry/advice.h"
#include "grpc_retry/resume.h"
#include "grpcpp/support/byte_buffer.h"

namespace grpc_retry {

// The hook on serialized messages, either of which it may replace. CheckReply
// makes these. Each call gets its own copy.
using ReplyCheck =
    std::function<Advice(grpc::ByteBuffer& reply, grpc::ByteBuffer& next)>;

// `function` is an Advice(Reply& reply, Request& next). It sees each reply that
// comes with OK before the caller does, and may edit it. `next` is the request
// that this attempt sent. Unless the advice is Stop(), the next attempt sends
// what `function` has made of it.
//
// If no further attempt is allowed, the caller gets that last reply, with OK.
// If a later attempt fails, the caller gets its error. A reply that does not
// parse goes to the caller unchecked.
//
// Each call gets its own copy of `function`, which may keep state. It runs on a
// shared thread and must not block.
template <typename Request, typename Reply, typename Function>
ReplyCheck CheckReply(Function function) {
  return [function = std::move(function)](
             grpc::ByteBuffer& reply_bytes,
             grpc::ByteBuffer& next_bytes) mutable -> Advice {
    Reply reply;
    Request next;
    grpc::ByteBuffer copies[] = {reply_bytes, next_bytes};
    if (!internal::Parse(copies[0], reply) ||
        !internal::Parse(copies[1], next)) {
      return Advice::Stop();
    }
    Advice advice = function(reply, next);
    if (auto edited = internal::Serialize(reply)) reply_bytes.Swap(&*edited);
    if (!advice) return advice;
    auto edited = internal::Serialize(next);
    if (!edited) return Advice::Stop();
    next_bytes.Swap(&*edited);
    return advice;
  };
}

}  // namespace grpc_retry

#endif  // GRPC_RETRY_CHECK_REPLY_H_
