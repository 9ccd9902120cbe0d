#include "interceptor/src/call/replay_buffer.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"

namespace grpc_retry::internal {
namespace {

// About what a message costs to keep, however short it is.
size_t ChargeFor(size_t size) { return std::max<size_t>(size, 256); }

}  // namespace

bool ReplayBuffer::Append(Write write) {
  closed_ |= write.close;
  if (!write.message) return true;
  sole_request_.reset();
  if (++written_ == 1 && resumes_ == Resumes::kSoleRequest) {
    sole_request_ = write.message;
  }
  const size_t size = write.message->size();
  unsent_bytes_ += size;
  messages_.push_back(*std::move(write.message));
  const size_t charge = ChargeFor(size);
  if (keeps_unacknowledged() || reopens()) unacknowledged_bytes_ += charge;
  if (commit_ || keeps_unacknowledged()) return true;
  if (channel_ == nullptr) return false;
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
  if (ok) down_ = false;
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

void ReplayBuffer::StopResuming() {
  resumes_ = Resumes::kNever;
  offered_ = 0;
  DropSent();
  Advance();
}

void ReplayBuffer::RewindToSoleRequest(
    const std::optional<grpc::ByteBuffer>& request) {
  messages_.clear();
  if (sole_request_) {
    messages_.push_back(request ? Message(*request, sole_request_->options())
                                : *sole_request_);
  }
  Rewind();
}

void ReplayBuffer::RewindBehind(const std::vector<grpc::ByteBuffer>& opening) {
  opening_.assign(opening.rbegin(), opening.rend());
  for (; !recent_.empty(); recent_.pop_back()) {
    unacknowledged_bytes_ += ChargeFor(recent_.back().size());
    messages_.push_front(std::move(recent_.back()));
  }
  Rewind();
}

int ReplayBuffer::DropOverflow() {
  if (!reopens() || reopen_.when_full != WhenFull::kDropOldest || !is_down())
    return 0;
  int dropped = 0;
  for (; overflows(); ++dropped) Take(oldest_droppable());
  return dropped;
}

void ReplayBuffer::Resume() {
  if (std::exchange(paused_, false)) Advance();
}

void ReplayBuffer::OnDown() {
  if (reopens() && !std::exchange(down_, true)) Advance();
}

size_t ReplayBuffer::CountStranded() const {
  const size_t untold = absl::c_count_if(
      waiting_, [](const Batch& batch) { return batch.sends_message; });
  return reopens() ? messages_.size() - std::min(untold, messages_.size()) : 0;
}

Message ReplayBuffer::Take(size_t index) {
  Message taken = std::move(messages_[index]);
  messages_.erase(messages_.begin() + static_cast<std::ptrdiff_t>(index));
  unsent_bytes_ -= taken.size();
  unacknowledged_bytes_ -= ChargeFor(taken.size());
  return taken;
}

// Once an attempt has been given a write, the server may get it. So it counts
// as sent, even if the attempt then says that it has failed.
void ReplayBuffer::SendForGood() {
  const Message message = Take(0);
  has_sent_any_ = true;
  recent_.push_back(message);
  if (recent_.size() > reopen_.resend_last) recent_.erase(recent_.begin());
  link_ = Link::kSendingOther;
  attempt_->Send(message,
                 grpc::WriteOptions(message.options()).clear_last_message());
}

void ReplayBuffer::Acknowledge(size_t index) {
  const size_t size = messages_[index].size();
  unacknowledged_bytes_ -= ChargeFor(size);
  if (index == sent_ && link_ == Link::kSendingMessage) {
    link_ = Link::kSendingOther;
  }
  if (index < sent_) {
    --sent_;
  } else {
    unsent_bytes_ -= size;
  }
  --offered_;
  messages_.erase(messages_.begin() + static_cast<std::ptrdiff_t>(index));
}

void ReplayBuffer::Refund() {
  if (charged_bytes_ == 0) return;
  channel_->state->replay_bytes -= std::exchange(charged_bytes_, 0);
}

void ReplayBuffer::DropSent() {
  if (!commit_ || keeps_unacknowledged()) return;
  for (; sent_ > 0; --sent_) messages_.pop_front();
}

void ReplayBuffer::Advance() {
  const bool hopeless = link_ == Link::kBroken && commit_ && !can_resume();
  if (link_ == Link::kIdle) SendNext();
  if (waiting_.empty() || (!hopeless && MustHoldWriter())) return;
  for (const Batch& batch : TakeWaiting()) {
    hopeless&& batch.sends_message ? caller_.FailWrite(batch)
                                   : caller_.ConfirmWrite(batch);
  }
}

void ReplayBuffer::SendNext() {
  if (!opening_.empty()) {
    link_ = Link::kSendingOther;
    attempt_->Send({opening_.back(), {}}, {});
    return opening_.pop_back();
  }
  if (paused_) return;
  if (unsent() == 0) {
    if (!closed_ || std::exchange(close_sent_, true)) return;
    link_ = Link::kSendingOther;
    return attempt_->SendClose();
  }
  if (reopens()) return SendForGood();
  const Message& message = messages_[sent_];
  grpc::WriteOptions options = message.options();
  close_sent_ = closed_ && unsent() == 1;
  if (close_sent_) options.set_last_message();
  // The message can share a packet with the next, if that will be flushed.
  const bool flush_follows =
      closed_ || !messages_.back().options().get_buffer_hint();
  if (keeps_unacknowledged()) {
    // The next may be acknowledged and never sent, or wait for this one to be.
    options.clear_buffer_hint();
    offered_ = std::max(offered_, sent_ + 1);
  } else if (unsent() > 1 && flush_follows && !options.is_write_through()) {
    options.set_buffer_hint();
  }
  link_ = Link::kSendingMessage;
  attempt_->Send(message, options);
}

// A writer that had to wait waits for half the window, so that it is woken once
// for many messages.
bool ReplayBuffer::MustHoldWriter() {
  if (reopens() && is_down()) {
    return waiting_.front().sends_message && !messages_.empty() &&
           (messages_.back().options().is_write_through() ||
            (overflows() && reopen_.when_full == WhenFull::kBlock));
  }
  const size_t share = holding_writer_ ? 2 : 1;
  const bool runs_ahead =
      unsent() > 0 && (messages_.back().options().is_write_through() ||
                       unsent() > kWindowMessages / share ||
                       unsent_bytes_ > kWindowBytes / share);
  // After the half-close nothing more is to be kept, so there is no need.
  holding_writer_ =
      waiting_.front().sends_message && (runs_ahead || (is_full() && !closed_));
  return holding_writer_;
}

}  // namespace grpc_retry::internal
