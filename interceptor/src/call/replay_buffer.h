#ifndef GRPC_RETRY_SRC_CALL_REPLAY_BUFFER_H_
#define GRPC_RETRY_SRC_CALL_REPLAY_BUFFER_H_

#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "interceptor/src/call/caller.h"
#include "interceptor/src/call/transport.h"
#include "interceptor/src/engine/decision.h"
#include "interceptor/src/options/channel_rules.h"

namespace grpc_retry::internal {

// What a client or bidirectional stream has written: the messages that are kept
// for another attempt, and those that the current attempt has yet to send. A
// write completes once the unsent messages fit in the window.
class ReplayBuffer final : public UnacknowledgedWrites {
 public:
  // What a resume hook may want after the call commits.
  enum class Resumes {
    kNever,
    kSoleRequest,
    // Every write that it has not acknowledged. These are kept past the call's
    // limit, but then the writer waits. They do not count against the channel's
    // limit, under which a writer would wait for other streams.
    kUnacknowledged,
    // Only the writes that no attempt has been given, and the last few that
    // were.
    kUnsent,
  };

  // `channel` has the limits; with none, nothing is kept. `commit` is the
  // call's own record of why it cannot be replayed.
  ReplayBuffer(const ChannelRules* channel, Resumes resumes,
               const ReopenHook& reopen, const std::optional<Commit>& commit,
               Caller& caller)
      : channel_(channel),
        resumes_(resumes),
        reopen_(reopen),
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

  // ---- For resuming ----

  bool can_resume() const {
    return keeps_unacknowledged() || reopens() ||
           (resumes_ == Resumes::kSoleRequest && written_ <= 1);
  }
  // The stream will not be resumed after all.
  void StopResuming();
  // Whether the server may lack something that the caller has written, apart
  // from a sole request.
  bool has_backlog() const {
    return keeps_unacknowledged() || reopens() ? !messages_.empty()
                                               : written_ > 1;
  }
  // Whether the caller has said all that it will, and has been acknowledged.
  bool is_finished() const {
    return (keeps_unacknowledged() || reopens()) && closed_ &&
           messages_.empty();
  }
  // Whether a write may be waiting for the server's messages to be read.
  bool awaits_acknowledgement() const {
    return keeps_unacknowledged() && !waiting_.empty();
  }

  // The caller's message, if it has written exactly one.
  const std::optional<Message>& sole_request() const { return sole_request_; }
  // Goes back to the start, with `request`, if given, in place of the caller's.
  void RewindToSoleRequest(const std::optional<grpc::ByteBuffer>& request);
  // Goes back to the first unacknowledged message, to follow `opening`.
  void RewindBehind(const std::vector<grpc::ByteBuffer>& opening);

  // ---- For reopening ----

  // Until it has been sent, the caller's first write is what opens the stream.
  bool has_sent_first_write() const { return has_sent_any_; }
  // Whether a new attempt would have nothing to send of all that was written.
  bool is_spent() const {
    return written_ > 0 && is_finished() && recent_.empty();
  }
  // Drops the oldest writes that do not fit, if the rule says so. Returns how
  // many.
  int DropOverflow();
  // The call is waiting for its next attempt, so writes go into the buffer.
  void OnDown();
  // Until Resume, an attempt gets only its opening.
  void Pause() { paused_ = true; }
  void Resume();
  bool is_paused() const { return paused_; }
  // How many writes the caller has been told were taken, and no attempt has
  // had.
  size_t CountStranded() const;

  bool is_sending() const {
    return link_ == Link::kSendingMessage || link_ == Link::kSendingOther;
  }
  size_t size() const override { return offered_; }
  grpc::ByteBuffer Copy(size_t index) const override {
    return messages_[index].bytes();
  }
  // It completes no batch, since the hook is running. Advance must follow.
  void Acknowledge(size_t index) override;
  // Sends what can be sent, and completes the writes that can be.
  void Advance();

  // The batches that are still waiting, for a call that has ended.
  using Batches = absl::InlinedVector<Batch, 2>;
  Batches TakeWaiting() {
    Batches taken = waiting_;
    waiting_.clear();
    return taken;
  }

 private:
  enum class Link {
    kDetached,
    kIdle,
    kSendingMessage,  // The first unsent one.
    kSendingOther,    // An opening, an acknowledged message or the half-close.
    kBroken,
  };

  size_t unsent() const { return messages_.size() - sent_; }
  bool keeps_unacknowledged() const {
    return resumes_ == Resumes::kUnacknowledged;
  }
  bool reopens() const { return resumes_ == Resumes::kUnsent; }
  bool is_down() const { return paused_ || down_; }
  // That first write is never dropped, and nor is the latest.
  size_t oldest_droppable() const { return has_sent_any_ ? 0 : 1; }
  bool overflows() const {
    return messages_.size() > oldest_droppable() + 1 &&
           unacknowledged_bytes_ > reopen_.buffer_bytes;
  }
  Message Take(size_t index);
  void SendForGood();
  bool is_full() const {
    return keeps_unacknowledged() &&
           unacknowledged_bytes_ > channel_->settings->replay_bytes_per_call;
  }
  void Refund();
  void DropSent();
  void SendNext();
  bool MustHoldWriter();

  const ChannelRules* const channel_;
  Resumes resumes_;
  const ReopenHook& reopen_;
  const std::optional<Commit>& commit_;
  Caller& caller_;

  std::deque<Message> messages_;
  size_t sent_ = 0;     // How many of them the current attempt has sent.
  size_t offered_ = 0;  // How many any attempt has begun to, for a hook.
  size_t unsent_bytes_ = 0;
  size_t unacknowledged_bytes_ = 0;  // Or, for reopening, unsent.
  std::vector<Message> recent_;      // The last few that were sent.
  bool paused_ = false;
  bool down_ = false;
  bool has_sent_any_ = false;
  std::vector<grpc::ByteBuffer> opening_;  // Yet to be sent, in reverse.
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
