// How a call answers the code that made it.
#ifndef GRPC_RETRY_SRC_CALL_CALLER_H_
#define GRPC_RETRY_SRC_CALL_CALLER_H_

#include "grpcpp/support/interceptor.h"
#include "interceptor/src/call/messages.h"

namespace grpc_retry::internal {

// Operations that the caller started together, and is waiting for.
struct Batch {
  // The caller's own handle on the batch. The call only hands it back.
  grpc::experimental::InterceptorBatchMethods* ops = nullptr;
  bool wants_headers = false;
  bool wants_message = false;
  bool wants_status = false;
  bool sends_message = false;

  bool receives() const {
    return wants_headers || wants_message || wants_status;
  }
};

// What a batch that receives is given. The headers and the reply last as long
// as the call.
struct Answer {
  const Headers* headers = nullptr;     // Set if the batch wants them.
  const Reply* reply = nullptr;         // Set once the call has ended.
  grpc::ByteBuffer* message = nullptr;  // Is taken. Null at the stream's end.
};

// Completes batches. The user may destroy the call's context as soon as its
// last batch completes, even before that method returns.
class Caller {
 public:
  virtual void Deliver(const Batch& batch, const Answer& answer) = 0;
  virtual void ConfirmWrite(const Batch& batch) = 0;
  virtual void FailWrite(const Batch& batch) = 0;

 protected:
  ~Caller() = default;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_CALLER_H_
