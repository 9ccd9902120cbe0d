#ifndef GRPC_RETRY_SRC_CALL_REPLAY_BUFFER_H_
#define GRPC_RETRY_SRC_CALL_REPLAY_BUFFER_H_

#include <cstddef>
#include <deque>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "interceptor/src/call/caller.h"
#include "interceptor/src/call/transport.h"
#include "interceptor/src/options/channel_rules.h"

namespace grpc_retry::internal {

// What a client or bidirectional stream has written: the messages that are kept
// for another attempt, and those that the current attempt has yet to send. A
// write completes once the unsent messages fit in the window.
class ReplayBuffer {
 public:
  // `channel` has the limits; with none, nothing is kept. If `resumable`, a
  // resume hook may want a sole request after the call commits. `commit` is the
  // call's own record of why it cannot be replayed.
  ReplayBuffer(const ChannelRules* channel, bool resumable,
               const std::optional<StopReason>& commit, Caller& caller)
      : channel_(channel),
        resumable_(resumable),
        commit_(commit),
        caller_(caller) {}
  ReplayBuffer(const ReplayBuffer&) = delete;
  ReplayBuffer& operator=(const ReplayBuffer&) = delete;
  ~ReplayBuffer() { Refund(); }

  // Returns false if the write passed a limit, and the call must commit.
  [[nodiscard]] bool Append(Write write);
  // The caller's own attempt is sending all that has been appended.
  void MarkAllSent();
  // Completes the batch of the latest write now, or as soon as it can be.
  void Await(const Batch& batch);

  void OnWritable(Attempt& attempt, bool ok);
  // Stops using the current attempt, which has ended or been cancelled.
  void Disconnect();
  // Frees the messages that have been sent.
  void OnCommit();

  // Goes back to the first message, for a call that has not committed.
  void Rewind();
  // For resuming: the caller's message, if it has written exactly one.
  const std::optional<Message>& sole_request() const { return sole_request_; }
  // Goes back to the start, with `request`, if given, in place of the caller's.
  // Returns false if the caller has written more than one message.
  bool RewindToResume(const std::optional<grpc::ByteBuffer>& request);

  // The batches that are still waiting, for a call that has ended.
  using Batches = absl::InlinedVector<Batch, 2>;
  Batches TakeWaiting() {
    Batches taken = waiting_;
    waiting_.clear();
    return taken;
  }

 private:
  enum class Link { kDetached, kIdle, kSendingMessage, kSendingClose, kBroken };

  size_t unsent() const { return messages_.size() - sent_; }
  void Refund();
  void DropSent();
  void Advance();
  void SendNext();
  bool MustHoldWriter();

  const ChannelRules* const channel_;
  const bool resumable_;
  const std::optional<StopReason>& commit_;
  Caller& caller_;

  std::deque<Message> messages_;
  size_t sent_ = 0;  // How many of them the current attempt has sent.
  size_t unsent_bytes_ = 0;
  size_t charged_bytes_ = 0;
  size_t written_ = 0;
  std::optional<Message> sole_request_;
  bool closed_ = false;
  bool close_sent_ = false;

  Link link_ = Link::kDetached;
  Attempt* attempt_ = nullptr;
  Batches waiting_;
  bool holding_writer_ = false;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_REPLAY_BUFFER_H_
