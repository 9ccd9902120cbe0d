// What the call layer needs from the bridge, and the values that pass between
// the two.
#ifndef GRPC_RETRY_SRC_CALL_CALLER_H_
#define GRPC_RETRY_SRC_CALL_CALLER_H_

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "grpc/grpc.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/interceptor.h"

namespace grpc_retry::internal {

using Metadata = std::multimap<std::string, std::string>;

// A reference to a call in gRPC's core. It holds no grpc::Channel.
struct CoreCallUnref {
  void operator()(grpc_call* call) const { grpc_call_unref(call); }
};
using CoreCall = std::unique_ptr<grpc_call, CoreCallUnref>;

inline CoreCall Share(grpc_call* call) {
  grpc_call_ref(call);
  return CoreCall(call);
}

// A message that the caller sends. Moving it shares nothing and copies nothing.
struct Message {
  Message() = default;
  Message(Message&& other) noexcept : options(other.options) {
    bytes.Swap(&other.bytes);
  }
  Message& operator=(Message&& other) noexcept {
    bytes.Swap(&other.bytes);
    options = other.options;
    return *this;
  }

  grpc::ByteBuffer bytes;
  grpc::WriteOptions options;
};

// What every attempt starts with.
struct Opening {
  Metadata metadata;
  std::shared_ptr<grpc::CallCredentials> credentials;
  Message request;  // For a call that sends exactly one.
};

// An attempt's headers. They are copied, so that the attempt can be freed.
struct Headers {
  enum class Kind { kFromServer, kTrailersOnly, kFailed };
  Kind kind = Kind::kFailed;
  Metadata metadata;
  CoreCall call;  // Answers peer() and auth_context(). Null if there was none.
};

// The end of an attempt, copied likewise.
struct Reply {
  Headers headers;
  grpc::Status status;
  Metadata trailers;
  std::string debug_error;
};

class Caller;

// Operations that the caller started together, and is waiting for.
struct Batch {
  Caller* caller = nullptr;
  grpc::experimental::InterceptorBatchMethods* ops = nullptr;
  bool wants_headers = false;
  bool wants_message = false;
  bool wants_status = false;
};

// What a batch that receives is given. It keeps pointing into the headers and
// the reply, which must last as long as the caller's context.
struct Answer {
  const Headers* headers = nullptr;
  const Reply* reply = nullptr;
  grpc::ByteBuffer* message = nullptr;  // Is taken, if valid.
};

// Completes batches. Use it under no lock. The caller may be destroyed as soon
// as its last batch completes, even before that method returns.
class Caller {
 public:
  virtual void Deliver(const Batch& batch, const Answer& answer) = 0;
  virtual void ConfirmWrite(const Batch& batch) = 0;
  virtual void FailWrite(const Batch& batch) = 0;

 protected:
  ~Caller() = default;
};

// Makes calls like the caller's, past this interceptor. It keeps the channel
// alive, and needs nothing of the caller's context.
class Origin {
 public:
  virtual ~Origin() = default;

  virtual grpc::Channel& channel() = 0;
  virtual bool has_parent() const = 0;

  // Gives `context` the caller's authority, wait-for-ready, compression, census
  // context and parent call.
  virtual void Configure(grpc::ClientContext& context) const = 0;

  virtual std::unique_ptr<grpc::GenericClientAsyncResponseReader> PrepareUnary(
      grpc::ClientContext& context, const grpc::ByteBuffer& request,
      grpc::CompletionQueue* queue) = 0;
  virtual std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareStream(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) = 0;
  // The same past every interceptor.
  virtual std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareUnseen(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) = 0;

  // Whether a call's headers arrived only because it ended.
  virtual bool IsTrailersOnly(grpc::ClientContext& context) const = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_CALLER_H_
