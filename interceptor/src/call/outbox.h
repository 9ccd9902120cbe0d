#ifndef GRPC_RETRY_SRC_CALL_OUTBOX_H_
#define GRPC_RETRY_SRC_CALL_OUTBOX_H_

#include <atomic>
#include <cstddef>
#include <deque>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "grpc_retry/policy.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/call/caller.h"

namespace grpc_retry::internal {

// What a client or bidirectional stream has written: the replay buffer, and the
// messages that the current attempt has yet to send. A write completes once the
// unsent messages fit in the window. Thread-safe.
class Outbox {
 public:
  // The current attempt. It is given one operation at a time, on any thread,
  // and answers each with OnSent.
  class Sink {
   public:
    virtual void Send(const grpc::ByteBuffer& bytes,
                      grpc::WriteOptions options) = 0;
    virtual void SendClose() = 0;

   protected:
    ~Sink() = default;
  };

  struct Limits {
    size_t per_call;
    size_t per_channel;
    std::atomic<size_t>& channel_bytes;
    // Whether a resume hook may want a sole request after the call commits.
    bool resumable;
  };

  // What a batch of the caller's sends. It may be nothing.
  struct Write {
    std::optional<Message> message;
    bool close = false;
  };

  explicit Outbox(const Limits& limits) : limits_(limits) {}

  // From the caller: completes `batch` now, or as soon as it can be.
  void Submit(const Batch& batch, Write write);

  void Attach(Sink& sink);
  void OnSent(bool ok);
  // Starts nothing more on the sink. Returns false if an OnSent is still due.
  bool Detach();

  // Frees the replay buffer.
  void Commit();
  // After Detach: goes back to the first message, or says why it cannot.
  std::optional<StopReason> Rewind();

  // For resuming: the caller's request, if it has written exactly one.
  std::optional<grpc::ByteBuffer> SoleRequest();
  // After Detach: goes back to the start, with `request`, if given, in place of
  // the caller's. Returns false if the caller has written more than one.
  bool RewindToResume(std::optional<grpc::ByteBuffer> request);

  // Fails every write from now on. A half-close alone fails only if `status` is
  // not OK, as on a bare channel.
  void Finish(const grpc::Status& status);

 private:
  enum class Replay { kPossible, kCommitted, kOverflowed };
  enum class Link { kDetached, kIdle, kSending, kBroken };
  enum class End { kNotYet, kSucceeded, kFailed };

  struct Waiting {
    Batch batch;
    bool has_message;
    bool write_through;
    bool held = false;
  };
  // What to do once the lock is released.
  struct Steps {
    Sink* sink = nullptr;
    const Message* message = nullptr;  // Null with a sink: send the close.
    grpc::WriteOptions options;
    absl::InlinedVector<Batch, 2> confirmed;
    absl::InlinedVector<Batch, 2> failed;
  };

  void Keep(Message message) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void StopReplay(Replay why) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void DropSent() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Restart() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  Steps Advance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void ChooseSend(Steps& steps) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  static void Take(const Steps& steps);

  const Limits limits_;
  Mutex mu_;
  std::deque<Message> messages_ ABSL_GUARDED_BY(mu_);
  // How many of them the current attempt has sent.
  size_t sent_ ABSL_GUARDED_BY(mu_) = 0;
  size_t unsent_bytes_ ABSL_GUARDED_BY(mu_) = 0;
  size_t replay_bytes_ ABSL_GUARDED_BY(mu_) = 0;
  size_t written_ ABSL_GUARDED_BY(mu_) = 0;
  std::optional<Message> sole_request_ ABSL_GUARDED_BY(mu_);
  bool closed_ ABSL_GUARDED_BY(mu_) = false;
  bool close_sent_ ABSL_GUARDED_BY(mu_) = false;
  bool sending_message_ ABSL_GUARDED_BY(mu_) = false;
  Replay replay_ ABSL_GUARDED_BY(mu_) = Replay::kPossible;
  Link link_ ABSL_GUARDED_BY(mu_) = Link::kDetached;
  End end_ ABSL_GUARDED_BY(mu_) = End::kNotYet;
  Sink* sink_ ABSL_GUARDED_BY(mu_) = nullptr;
  absl::InlinedVector<Waiting, 2> waiting_ ABSL_GUARDED_BY(mu_);
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_OUTBOX_H_
