#include "interceptor/src/call/inbox.h"

#include <utility>

namespace grpc_retry::internal {

Inbox::Need Inbox::Submit(const Batch& batch) {
  Need need = Need::kNothing;
  Deliveries ready;
  {
    Lock lock(mu_);
    if (!batch.wants_message && !batch.wants_status && !IsReady(batch)) {
      need = Need::kHeaders;
    }
    waiting_.push_back(batch);
    ready = TakeReady();
    // Waiting for half the window wakes the loop once for many messages.
    const bool roomy =
        messages_.size() <= kWindowMessages / 2 && bytes_ <= kWindowBytes / 2;
    if (need == Need::kNothing &&
        ((awaited_ == Awaited::kRoom && roomy) ||
         (awaited_ == Awaited::kDrain && messages_.empty()))) {
      awaited_ = Awaited::kNothing;
      need = Need::kRoomNotice;
    }
  }
  Deliver(ready);
  return need;
}

void Inbox::Discard() {
  Lock lock(mu_);
  discarding_ = true;
  messages_.clear();
  bytes_ = 0;
}

bool Inbox::finished() {
  Lock lock(mu_);
  return reply_ != nullptr;
}

void Inbox::SetHeaders(Headers headers) {
  Deliveries ready;
  {
    Lock lock(mu_);
    if (headers_ != nullptr) return;
    headers_ = std::make_unique<Headers>(std::move(headers));
    ready = TakeReady();
  }
  Deliver(ready);
}

bool Inbox::Push(grpc::ByteBuffer& message) {
  Deliveries ready;
  bool room = true;
  {
    Lock lock(mu_);
    if (discarding_) return true;
    bytes_ += message.Length();
    messages_.emplace_back().bytes.Swap(&message);
    ready = TakeReady();
    room = HasRoom();
  }
  Deliver(ready);
  return room;
}

bool Inbox::CheckRoom() {
  Lock lock(mu_);
  return HasRoom();
}

bool Inbox::CheckDrained() {
  Lock lock(mu_);
  if (!messages_.empty()) awaited_ = Awaited::kDrain;
  return messages_.empty();
}

// The status goes last, since the caller may take it as the end.
void Inbox::Finish(Reply reply) {
  Deliveries ready;
  {
    Lock lock(mu_);
    reply_ = std::make_unique<Reply>(std::move(reply));
    ready = TakeReady();
  }
  Deliver(ready);
  {
    Lock lock(mu_);
    status_due_ = true;
    ready = TakeReady();
  }
  Deliver(ready);
}

bool Inbox::HasRoom() {
  const bool room = messages_.size() < kWindowMessages && bytes_ < kWindowBytes;
  if (!room) awaited_ = Awaited::kRoom;
  return room;
}

bool Inbox::IsReady(const Batch& batch) const {
  if (batch.wants_status) return status_due_;
  if (reply_ != nullptr) return true;
  return batch.wants_message ? !messages_.empty() : headers_ != nullptr;
}

Inbox::Deliveries Inbox::TakeReady() {
  Deliveries ready;
  for (auto* batch = waiting_.begin(); batch != waiting_.end();) {
    if (!IsReady(*batch)) {
      ++batch;
      continue;
    }
    Delivery& delivery = ready.emplace_back();
    delivery.batch = *batch;
    delivery.answer.reply = reply_.get();
    delivery.answer.headers =
        headers_ != nullptr ? headers_.get() : &reply_->headers;
    if (batch->wants_message && !messages_.empty()) {
      delivery.message = std::move(messages_.front());
      messages_.pop_front();
      bytes_ -= delivery.message.bytes.Length();
    }
    batch = waiting_.erase(batch);
  }
  return ready;
}

void Inbox::Deliver(Deliveries& deliveries) {
  for (Delivery& delivery : deliveries) {
    delivery.answer.message = &delivery.message.bytes;
    delivery.batch.caller->Deliver(delivery.batch, delivery.answer);
  }
}

}  // namespace grpc_retry::internal
