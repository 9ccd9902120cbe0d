#include "interceptor/src/call/replay_buffer.h"

#include <algorithm>
#include <utility>

namespace grpc_retry::internal {

bool ReplayBuffer::Append(Write write) {
  // About what a message costs to keep, however short it is.
  constexpr size_t kLeastCharge = 256;
  closed_ |= write.close;
  if (!write.message) return true;
  sole_request_.reset();
  if (++written_ == 1 && resumable_) sole_request_ = write.message;
  const size_t size = write.message->size();
  unsent_bytes_ += size;
  messages_.push_back(*std::move(write.message));
  if (commit_) return true;
  if (channel_ == nullptr) return false;
  const size_t charge = std::max(size, kLeastCharge);
  charged_bytes_ += charge;
  const Settings& limits = *channel_->settings;
  return (channel_->state->replay_bytes += charge) <=
             limits.replay_bytes_per_channel &&
         charged_bytes_ <= limits.replay_bytes_per_call;
}

void ReplayBuffer::MarkAllSent() {
  sent_ = messages_.size();
  unsent_bytes_ = 0;
  DropSent();
}

void ReplayBuffer::Await(const Batch& batch) {
  waiting_.push_back(batch);
  Advance();
}

void ReplayBuffer::OnWritable(Attempt& attempt, bool ok) {
  if (link_ == Link::kSendingMessage && ok) {
    unsent_bytes_ -= messages_[sent_++].size();
    DropSent();
  }
  attempt_ = &attempt;
  link_ = ok ? Link::kIdle : Link::kBroken;
  Advance();
}

void ReplayBuffer::Disconnect() {
  attempt_ = nullptr;
  link_ = Link::kDetached;
}

// Messages that the next attempt has yet to send stay, so that an overflow
// during a delay commits the call to that attempt, whole.
void ReplayBuffer::OnCommit() {
  Refund();
  DropSent();
  Advance();
}

void ReplayBuffer::Rewind() {
  sent_ = 0;
  close_sent_ = false;
  unsent_bytes_ = 0;
  for (const Message& message : messages_) unsent_bytes_ += message.size();
}

bool ReplayBuffer::RewindToResume(
    const std::optional<grpc::ByteBuffer>& request) {
  if (written_ > 1) return false;
  messages_.clear();
  if (sole_request_) {
    messages_.push_back(request ? Message(*request, sole_request_->options())
                                : *sole_request_);
  }
  Rewind();
  return true;
}

void ReplayBuffer::Refund() {
  if (charged_bytes_ == 0) return;
  channel_->state->replay_bytes -= std::exchange(charged_bytes_, 0);
}

void ReplayBuffer::DropSent() {
  if (!commit_) return;
  for (; sent_ > 0; --sent_) messages_.pop_front();
}

void ReplayBuffer::Advance() {
  const bool may_retry = !commit_ || (resumable_ && written_ <= 1);
  const bool hopeless = link_ == Link::kBroken && !may_retry;
  if (link_ == Link::kIdle) SendNext();
  if (waiting_.empty() || (!hopeless && MustHoldWriter())) return;
  for (const Batch& batch : TakeWaiting()) {
    hopeless&& batch.sends_message ? caller_.FailWrite(batch)
                                   : caller_.ConfirmWrite(batch);
  }
}

void ReplayBuffer::SendNext() {
  if (unsent() == 0) {
    if (!closed_ || std::exchange(close_sent_, true)) return;
    link_ = Link::kSendingClose;
    return attempt_->SendClose();
  }
  const Message& message = messages_[sent_];
  grpc::WriteOptions options = message.options();
  close_sent_ = closed_ && unsent() == 1;
  if (close_sent_) options.set_last_message();
  // The message can share a packet with the next, if that will be flushed.
  const bool flush_follows =
      closed_ || !messages_.back().options().get_buffer_hint();
  if (unsent() > 1 && flush_follows && !options.is_write_through()) {
    options.set_buffer_hint();
  }
  link_ = Link::kSendingMessage;
  attempt_->Send(message, options);
}

// A writer that had to wait waits for half the window, so that it is woken once
// for many messages.
bool ReplayBuffer::MustHoldWriter() {
  const size_t share = holding_writer_ ? 2 : 1;
  holding_writer_ = waiting_.front().sends_message && unsent() > 0 &&
                    (messages_.back().options().is_write_through() ||
                     unsent() > kWindowMessages / share ||
                     unsent_bytes_ > kWindowBytes / share);
  return holding_writer_;
}

}  // namespace grpc_retry::internal
