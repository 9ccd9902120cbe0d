#ifndef GRPC_RETRY_SRC_CALL_INBOX_H_
#define GRPC_RETRY_SRC_CALL_INBOX_H_

#include <cstddef>
#include <list>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/call/caller.h"

namespace grpc_retry::internal {

// How far a stream runs ahead of the slower side, in either direction.
inline constexpr size_t kWindowMessages = 64;
inline constexpr size_t kWindowBytes = size_t{1} << 20;

// Where what the server sent meets the batches that wait for it. Thread-safe.
class Inbox {
 public:
  // What the call must do because of a batch.
  enum class Need { kNothing, kHeaders, kRoomNotice };

  // From the caller: completes `batch` now, or as soon as it can be.
  Need Submit(const Batch& batch);
  // Drops unread messages, and those to come.
  void Discard();
  bool finished();

  // Only the first headers count.
  void SetHeaders(Headers headers);
  // Takes `message`, and returns whether there is room for another. If not, a
  // later Submit returns kRoomNotice.
  bool Push(grpc::ByteBuffer& message);
  // Whether there is room now. If not, likewise.
  bool CheckRoom();
  // Whether every message has been read. If not, likewise once they are.
  bool CheckDrained();
  void Finish(Reply reply);

 private:
  struct Delivery {
    Batch batch;
    Answer answer;
    Message message;
  };
  using Deliveries = absl::InlinedVector<Delivery, 3>;
  enum class Awaited { kNothing, kRoom, kDrain };

  Deliveries TakeReady() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool IsReady(const Batch& batch) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool HasRoom() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  static void Deliver(Deliveries& deliveries);

  Mutex mu_;
  absl::InlinedVector<Batch, 3> waiting_ ABSL_GUARDED_BY(mu_);
  std::list<Message> messages_ ABSL_GUARDED_BY(mu_);
  size_t bytes_ ABSL_GUARDED_BY(mu_) = 0;
  Awaited awaited_ ABSL_GUARDED_BY(mu_) = Awaited::kNothing;
  bool discarding_ ABSL_GUARDED_BY(mu_) = false;
  bool status_due_ ABSL_GUARDED_BY(mu_) = false;
  // Each is set once, and then read without the lock.
  std::unique_ptr<const Headers> headers_ ABSL_GUARDED_BY(mu_);
  std::unique_ptr<const Reply> reply_ ABSL_GUARDED_BY(mu_);
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_INBOX_H_
