// Resuming a stream from an offset, token or revision.
//
//   rule.resume = Resume<ReadRequest, Chunk>(
//       [](const Chunk& chunk, ReadRequest& next) {
//         next.set_offset(chunk.offset() + chunk.data().size());
//         return Verdict::kDeliver;
//       });
#ifndef GRPC_RETRY_RESUME_H_
#define GRPC_RETRY_RESUME_H_

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "google/protobuf/message.h"
#include "grpcpp/impl/codegen/proto_utils.h"
#include "grpcpp/impl/serialization_traits.h"
#include "grpcpp/support/byte_buffer.h"

namespace grpc_retry {
namespace internal {
class Resumption;
}  // namespace internal

// What becomes of a message that a resume hook has seen.
enum class Verdict {
  // The caller gets it. This is progress, which restarts the policy's limits.
  kDeliver,
  // The caller does not get it, as for a message that the server repeated.
  kDrop,
  // The caller does not get it, but it is progress, as for a heartbeat. It
  // restarts the backoff only if the attempt stays up for a second.
  kDropAsProgress,
  // The caller gets it, and it completes the answer. Nothing is asked for
  // again, and any failure after it but a cancel becomes OK.
  kDeliverLast,
};

// One stream's hook, on serialized messages. Resume makes these. Each method
// returns nothing if it cannot do its job, and the stream is then not resumed.
class Resumer {
 public:
  virtual ~Resumer() = default;
  virtual std::optional<Verdict> OnMessage(grpc::ByteBuffer message) = 0;
  // The request that continues after the latest message.
  virtual std::optional<grpc::ByteBuffer> NextRequest() const = 0;

 private:
  friend class internal::Resumption;
  // The latest message, if OnMessage has parsed it with Protobuf. The library
  // may then swap it into the caller's hands, and not parse it a second time.
  virtual google::protobuf::Message* LatestMessage() { return nullptr; }
};

// It is called at a stream's first message, with the caller's request.
using ResumeHook =
    std::function<std::unique_ptr<Resumer>(const grpc::ByteBuffer& request)>;

namespace internal {

template <typename Message>
bool Parse(grpc::ByteBuffer& bytes, Message& message) {
  const bool ok =
      grpc::SerializationTraits<Message>::Deserialize(&bytes, &message).ok();
  bytes.Release();  // Deserialize has taken them.
  return ok;
}

template <typename Message>
std::optional<grpc::ByteBuffer> Serialize(const Message& message) {
  grpc::ByteBuffer bytes;
  bool owned = false;
  if (!grpc::SerializationTraits<Message>::Serialize(message, &bytes, &owned)
           .ok()) {
    return std::nullopt;
  }
  if (!owned) bytes.Duplicate();
  return bytes;
}

template <typename Request, typename Response, typename Function>
class TypedResumer final : public Resumer {
 public:
  TypedResumer(Function function, grpc::ByteBuffer request)
      : function_(std::move(function)),
        readable_(internal::Parse(request, next_)) {}

  std::optional<Verdict> OnMessage(grpc::ByteBuffer message) override {
    // Protobuf clears a message before it parses. Other formats may not.
    if (!kIsProtobuf || !response_) response_.emplace();
    if (!readable_ || !internal::Parse(message, *response_))
      return std::nullopt;
    return function_(std::as_const(*response_), next_);
  }

  google::protobuf::Message* LatestMessage() override {
    if constexpr (kIsProtobuf) return response_ ? &*response_ : nullptr;
    return nullptr;
  }

  std::optional<grpc::ByteBuffer> NextRequest() const override {
    return internal::Serialize(next_);
  }

 private:
  static constexpr bool kIsProtobuf =
      std::is_base_of_v<google::protobuf::Message, Response>;

  Function function_;
  std::optional<Response> response_;
  Request next_;
  const bool readable_;
};

}  // namespace internal

// `function` is a Verdict(const Response& message, Request& next). It sees each
// message as it arrives, and edits `next` into the request that continues after
// that message. `next` starts as the caller's request. Each stream gets its own
// copy of `function`, which may keep state. It runs on a shared thread and must
// not block.
//
// This applies to server streams, and to bidirectional streams for as long as
// the caller has written only one request. For more, see resume_bidi.h.
template <typename Request, typename Response, typename Function>
ResumeHook Resume(Function function) {
  return [function = std::move(function)](const grpc::ByteBuffer& request) {
    return std::make_unique<
        internal::TypedResumer<Request, Response, Function>>(function, request);
  };
}

}  // namespace grpc_retry

#endif  // GRPC_RETRY_RESUME_H_
