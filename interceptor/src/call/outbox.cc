#include "interceptor/src/call/outbox.h"

#include <algorithm>
#include <utility>

#include "interceptor/src/call/inbox.h"

namespace grpc_retry::internal {
namespace {

// About what a message costs to keep, however short it is.
constexpr size_t kLeastCharge = 256;

Message Copy(const Message& message) {
  Message copy;
  copy.bytes = message.bytes;
  copy.options = message.options;
  return copy;
}

}  // namespace

void Outbox::Submit(const Batch& batch, Write write) {
  Steps steps;
  {
    Lock lock(mu_);
    waiting_.push_back(
        {batch, write.message.has_value(),
         write.message && write.message->options.is_write_through()});
    if (write.message && end_ == End::kNotYet) Keep(*std::move(write.message));
    closed_ |= write.close;
    steps = Advance();
  }
  Take(steps);
}

void Outbox::Attach(Sink& sink) {
  Steps steps;
  {
    Lock lock(mu_);
    sink_ = &sink;
    link_ = Link::kIdle;
    steps = Advance();
  }
  Take(steps);
}

void Outbox::OnSent(bool ok) {
  Steps steps;
  {
    Lock lock(mu_);
    link_ = ok ? Link::kIdle : Link::kBroken;
    if (std::exchange(sending_message_, false) && ok) {
      unsent_bytes_ -= messages_[sent_++].bytes.Length();
      DropSent();
    }
    steps = Advance();
  }
  Take(steps);
}

bool Outbox::Detach() {
  Lock lock(mu_);
  sink_ = nullptr;
  return link_ != Link::kSending;
}

void Outbox::Commit() {
  Steps steps;
  {
    Lock lock(mu_);
    StopReplay(Replay::kCommitted);
    steps = Advance();
  }
  Take(steps);
}

std::optional<StopReason> Outbox::Rewind() {
  Lock lock(mu_);
  if (replay_ == Replay::kOverflowed) return StopReason::kBufferFull;
  if (replay_ == Replay::kCommitted) return StopReason::kCommitted;
  Restart();
  return std::nullopt;
}

std::optional<grpc::ByteBuffer> Outbox::SoleRequest() {
  Lock lock(mu_);
  if (!sole_request_) return std::nullopt;
  return sole_request_->bytes;
}

bool Outbox::RewindToResume(std::optional<grpc::ByteBuffer> request) {
  Lock lock(mu_);
  if (written_ > 1) return false;
  messages_.clear();
  if (sole_request_) {
    messages_.push_back(Copy(*sole_request_));
    if (request) messages_.back().bytes.Swap(&*request);
  }
  Restart();
  return true;
}

void Outbox::Finish(const grpc::Status& status) {
  Steps steps;
  {
    Lock lock(mu_);
    end_ = status.ok() ? End::kSucceeded : End::kFailed;
    StopReplay(Replay::kCommitted);
    // Another thread may be reading the message that it sends.
    if (link_ != Link::kSending) messages_.clear();
    steps = Advance();
  }
  Take(steps);
}

void Outbox::Keep(Message message) {
  sole_request_.reset();
  if (++written_ == 1 && limits_.resumable) sole_request_ = Copy(message);
  const size_t size = message.bytes.Length();
  unsent_bytes_ += size;
  messages_.push_back(std::move(message));
  if (replay_ != Replay::kPossible) return;
  const size_t charge = std::max(size, kLeastCharge);
  replay_bytes_ += charge;
  if ((limits_.channel_bytes += charge) > limits_.per_channel ||
      replay_bytes_ > limits_.per_call) {
    StopReplay(Replay::kOverflowed);
  }
}

// Messages that the next attempt has yet to send stay, so that an overflow
// during a delay commits the call to that attempt, whole.
void Outbox::StopReplay(Replay why) {
  if (replay_ != Replay::kPossible) return;
  replay_ = why;
  limits_.channel_bytes -= std::exchange(replay_bytes_, 0);
  DropSent();
}

void Outbox::DropSent() {
  if (replay_ == Replay::kPossible) return;
  for (; sent_ > 0; --sent_) messages_.pop_front();
}

void Outbox::Restart() {
  link_ = Link::kDetached;
  sent_ = 0;
  close_sent_ = false;
  unsent_bytes_ = 0;
  for (const Message& message : messages_) {
    unsent_bytes_ += message.bytes.Length();
  }
}

Outbox::Steps Outbox::Advance() {
  Steps steps;
  const bool may_retry =
      replay_ == Replay::kPossible || (limits_.resumable && written_ <= 1);
  if (end_ != End::kNotYet || (link_ == Link::kBroken && !may_retry)) {
    for (const Waiting& waiting : waiting_) {
      const bool ok = !waiting.has_message && end_ != End::kFailed;
      (ok ? steps.confirmed : steps.failed).push_back(waiting.batch);
    }
    waiting_.clear();
    return steps;
  }
  if (link_ == Link::kIdle && sink_ != nullptr) ChooseSend(steps);
  if (waiting_.empty()) return steps;

  // A write that had to wait waits for half the window, so that the caller is
  // woken once for many messages.
  const size_t unsent = messages_.size() - sent_;
  Waiting& first = waiting_.front();
  const size_t share = first.held ? 2 : 1;
  first.held = first.write_through ? unsent > 0
                                   : unsent > kWindowMessages / share ||
                                         unsent_bytes_ > kWindowBytes / share;
  if (first.held && first.has_message) return steps;
  for (const Waiting& waiting : waiting_) {
    steps.confirmed.push_back(waiting.batch);
  }
  waiting_.clear();
  return steps;
}

void Outbox::ChooseSend(Steps& steps) {
  const size_t unsent = messages_.size() - sent_;
  if (unsent == 0 && (!closed_ || close_sent_)) return;
  link_ = Link::kSending;
  steps.sink = sink_;
  close_sent_ = closed_ && unsent <= 1;
  if (unsent == 0) return;
  sending_message_ = true;
  steps.message = &messages_[sent_];
  steps.options = steps.message->options;
  if (close_sent_) steps.options.set_last_message();
  // It can share a packet with what follows at once, if that will be flushed.
  const bool flush_follows =
      closed_ || !messages_.back().options.get_buffer_hint();
  if (unsent > 1 && flush_follows && !steps.options.is_write_through()) {
    steps.options.set_buffer_hint();
  }
}

void Outbox::Take(const Steps& steps) {
  if (steps.message != nullptr) {
    steps.sink->Send(steps.message->bytes, steps.options);
  } else if (steps.sink != nullptr) {
    steps.sink->SendClose();
  }
  for (const Batch& batch : steps.failed) batch.caller->FailWrite(batch);
  for (const Batch& batch : steps.confirmed) batch.caller->ConfirmWrite(batch);
}

}  // namespace grpc_retry::internal
