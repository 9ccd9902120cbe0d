#ifndef GRPC_RETRY_SRC_CALL_RESPONSE_QUEUE_H_
#define GRPC_RETRY_SRC_CALL_RESPONSE_QUEUE_H_

#include <cstddef>
#include <list>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "interceptor/src/call/caller.h"

namespace grpc_retry::internal {

// Where what the server sent meets the caller's batches that wait for it.
class ResponseQueue {
 public:
  explicit ResponseQueue(Caller& caller) : caller_(caller) {}

  // Completes `batch` now, or as soon as it can be.
  void Submit(const Batch& batch);

  void SetHeaders(Headers headers);
  // Takes `message`.
  void Push(grpc::ByteBuffer& message);
  void DropMessages();
  // Messages that are still unread can be read after this.
  void Finish(std::unique_ptr<const Reply> reply);

  bool has_headers() const { return headers_ != nullptr; }
  // Whether a batch is waiting for the headers alone.
  bool wants_headers() const;
  bool empty() const { return messages_.empty(); }
  // True from when the window fills until half of it has been read, so that a
  // slow reader wakes the attempt once for many messages.
  bool full() const { return full_; }
  // Whether the window is full by its bytes alone, however many messages it
  // has. A message counts for a little more than its size.
  bool full_of_bytes() const {
    return bytes_ + 16 * messages_.size() >= kWindowBytes;
  }

 private:
  bool IsReady(const Batch& batch) const;
  void DeliverReady();
  void Deliver(const Batch& batch);

  Caller& caller_;
  absl::InlinedVector<Batch, 2> waiting_;
  std::list<grpc::ByteBuffer> messages_;
  size_t bytes_ = 0;
  bool full_ = false;
  std::unique_ptr<const Headers> headers_;
  std::unique_ptr<const Reply> reply_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_RESPONSE_QUEUE_H_
