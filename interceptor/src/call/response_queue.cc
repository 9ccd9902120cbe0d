#include "interceptor/src/call/response_queue.h"

#include <utility>

#include "absl/algorithm/container.h"

namespace grpc_retry::internal {

void ResponseQueue::Submit(const Batch& batch) {
  waiting_.push_back(batch);
  DeliverReady();
}

void ResponseQueue::SetHeaders(Headers headers) {
  headers_ = std::make_unique<Headers>(std::move(headers));
  DeliverReady();
}

void ResponseQueue::Push(grpc::ByteBuffer& message) {
  bytes_ += message.Length();
  messages_.emplace_back().Swap(&message);
  DeliverReady();
  full_ |= messages_.size() >= kWindowMessages || bytes_ >= kWindowBytes;
}

void ResponseQueue::DropMessages() {
  messages_.clear();
  bytes_ = 0;
  full_ = false;
}

void ResponseQueue::Finish(std::unique_ptr<const Reply> reply) {
  reply_ = std::move(reply);
  DeliverReady();
}

bool ResponseQueue::wants_headers() const {
  return absl::c_any_of(waiting_, [](const Batch& batch) {
    return !batch.wants_message && !batch.wants_status;
  });
}

bool ResponseQueue::IsReady(const Batch& batch) const {
  if (reply_ != nullptr) return true;
  if (batch.wants_status) return false;
  return batch.wants_message ? !messages_.empty() : has_headers();
}

// The status goes last, since the caller may take it as the end.
void ResponseQueue::DeliverReady() {
  for (const bool status : {false, true}) {
    for (auto* next = waiting_.begin(); next != waiting_.end();) {
      if (next->wants_status != status || !IsReady(*next)) {
        ++next;
        continue;
      }
      const Batch batch = *next;
      next = waiting_.erase(next);
      Deliver(batch);
    }
  }
}

void ResponseQueue::Deliver(const Batch& batch) {
  Answer answer{headers_.get(), reply_.get(), nullptr};
  if (!has_headers() && reply_ != nullptr) answer.headers = &reply_->headers;
  grpc::ByteBuffer message;
  if (batch.wants_message && !messages_.empty()) {
    message.Swap(&messages_.front());
    messages_.pop_front();
    bytes_ -= message.Length();
    full_ &=
        messages_.size() > kWindowMessages / 2 || bytes_ > kWindowBytes / 2;
    answer.message = &message;
  }
  caller_.Deliver(batch, answer);
}

}  // namespace grpc_retry::internal
