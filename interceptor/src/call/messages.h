// What a call sends and receives, as serialized bytes.
#ifndef GRPC_RETRY_SRC_CALL_MESSAGES_H_
#define GRPC_RETRY_SRC_CALL_MESSAGES_H_

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "grpc/grpc.h"
#include "grpcpp/client_context.h"
#include "grpcpp/impl/call_op_set.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/slice.h"
#include "grpcpp/support/status.h"
#include "grpcpp/support/string_ref.h"

namespace grpc_retry::internal {

// How far a stream runs ahead of the slower side, in either direction.
inline constexpr size_t kWindowMessages = 64;
inline constexpr size_t kWindowBytes = size_t{1} << 20;

using Metadata = std::multimap<std::string, std::string>;

inline constexpr char kIdempotencyKey[] = "idempotency-key";

inline Metadata CopyMetadata(
    const std::multimap<grpc::string_ref, grpc::string_ref>& received) {
  Metadata copy;
  for (const auto& [key, value] : received) {
    copy.emplace_hint(copy.end(), std::string(key.data(), key.size()),
                      std::string(value.data(), value.size()));
  }
  return copy;
}

// A message that the caller sends. It shares the caller's bytes.
class Message {
 public:
  // No message at all, which a generic stub may send.
  Message() = default;
  Message(const grpc::ByteBuffer& bytes, grpc::WriteOptions options) {
    Share(bytes, options);
  }

  // For a message that is empty.
  void Share(const grpc::ByteBuffer& bytes, grpc::WriteOptions options) {
    options_ = options;
    // Most messages are one slice, and holding that allocates nothing.
    if (bytes.TrySingleSlice(&slice_.emplace()).ok()) return;
    slice_.reset();
    slices_ = std::make_shared<const grpc::ByteBuffer>(bytes);
  }
  void Clear() {
    slice_.reset();
    slices_.reset();
  }

  grpc::ByteBuffer bytes() const {
    if (slice_) return {&*slice_, 1};
    return slices_ != nullptr ? *slices_ : grpc::ByteBuffer();
  }
  size_t size() const {
    if (slice_) return slice_->size();
    return slices_ != nullptr ? slices_->Length() : 0;
  }
  grpc::WriteOptions options() const { return options_; }

 private:
  std::optional<grpc::Slice> slice_;
  std::shared_ptr<const grpc::ByteBuffer> slices_;
  grpc::WriteOptions options_;
};

// What one batch of a client or bidirectional stream sends. It may be nothing.
struct Write {
  std::optional<Message> message;
  bool close = false;
};

// What every attempt starts with.
struct Request {
  Metadata metadata;
  std::shared_ptr<grpc::CallCredentials> credentials;
  Message message;  // For a unary call or a server stream.
  // A unary caller may ask for the headers before the reply.
  bool headers_first = false;
  // If the caller has set it. With false, no attempt may be held.
  std::optional<bool> wait_for_ready = std::nullopt;
  // No message is written until the attempt has started, so that an attempt
  // that cannot start is known to have sent nothing. It costs a second batch.
  bool writes_after_start = false;
};

// Both leave out the details.
inline absl::Status ToAbsl(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()),
          status.error_message()};
}
inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

// A reference to a call in gRPC's core. It holds no grpc::Channel.
struct CoreCallUnref {
  void operator()(grpc_call* call) const { grpc_call_unref(call); }
};
using CoreCall = std::unique_ptr<grpc_call, CoreCallUnref>;

inline CoreCall Share(grpc_call* call) {
  grpc_call_ref(call);
  return CoreCall(call);
}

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

// An end that no attempt gave.
inline Reply ReplyOf(const grpc::Status& status) {
  Reply reply;
  reply.status = status;
  return reply;
}

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_MESSAGES_H_
