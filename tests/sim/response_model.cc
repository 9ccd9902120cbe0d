#include "tests/sim/response_model.h"

#include <string>

#include "absl/strings/numbers.h"
#include "interceptor/src/sim/fake_attempt.h"

namespace grpc_retry::sim {
namespace {

int AttemptIn(const std::string& text) {
  int attempt = 0;
  return absl::SimpleAtoi(text, &attempt) ? attempt : 0;
}

int AttemptIn(const internal::Headers& headers) {
  const auto found = headers.metadata.find(FakeAttempt::kAttemptKey);
  return found == headers.metadata.end() ? 0 : AttemptIn(found->second);
}

}  // namespace

ResponseModel::Sort ResponseModel::SortOf(const internal::Batch& batch) {
  if (batch.wants_status) return kStatus;
  return batch.wants_message ? kMessage : kHeaders;
}

void ResponseModel::OnBatch(const internal::Batch& batch) {
  waiting_ |= SortOf(batch);
}

void ResponseModel::ShareHeadersOf(int attempt) {
  if (headers_of_ == 0) headers_of_ = attempt;
}

void ResponseModel::Push(const Payload& message) {
  messages_.push_back(message);
  unread_bytes_ += message.size();
}

void ResponseModel::DropMessages() {
  read_ = messages_.size();
  unread_bytes_ = 0;
}

void ResponseModel::OnDelivered(const internal::Batch& batch,
                                const internal::Answer& answer) {
  const Sort sort = SortOf(batch);
  scheduler_.Expect((waiting_ & sort) != 0, "a batch completes once");
  waiting_ &= ~sort;
  if (answer.message != nullptr) {
    const bool is_next =
        unread() > 0 && Payload::From(*answer.message) == messages_[read_];
    scheduler_.Expect(is_next, "the caller gets each message once, in order");
    if (is_next) unread_bytes_ -= messages_[read_++].size();
  }

  Delivery delivery{sort, batch.wants_message && answer.message == nullptr,
                    std::nullopt, grpc::OK, 0};
  if ((batch.wants_headers && answer.headers == nullptr) ||
      (batch.wants_status && answer.reply == nullptr)) {
    return scheduler_.Expect(false, "a batch gets all that it asked for");
  }
  if (batch.wants_headers) delivery.headers_of = AttemptIn(*answer.headers);
  if (batch.wants_status) {
    delivery.code = answer.reply->status.error_code();
    delivery.status_of = AttemptIn(answer.reply->debug_error);
  }
  deliveries_.push_back(delivery);
}

void ResponseModel::CheckDeliveries(const Ending* ending) {
  int headers_of = headers_of_;
  if (headers_of == 0 && ending != nullptr) headers_of = ending->attempt;
  for (const Delivery& delivery : deliveries_) {
    // An interrupted call may describe any attempt that it cut short.
    const bool any_headers = ending != nullptr && headers_of == 0;
    scheduler_.Expect(
        !delivery.headers_of || any_headers ||
            delivery.headers_of == headers_of,
        "the caller gets the headers of the attempt that answered");
    scheduler_.Expect(
        !delivery.lacks_message || (ending != nullptr && unread() == 0),
        "a read fails only after the last message");
    scheduler_.Expect(
        delivery.sort != kStatus ||
            (ending != nullptr && delivery.code == ending->code &&
             delivery.status_of == ending->attempt),
        "the caller gets the status of the attempt that answered");
  }
  deliveries_.clear();

  const int ready = (headers_of_ != 0 ? kHeaders : 0) |
                    (unread() > 0 ? kMessage : 0) |
                    (ending != nullptr ? kHeaders | kMessage | kStatus : 0);
  scheduler_.Expect((waiting_ & ready) == 0,
                    "a batch completes as soon as it can");
}

}  // namespace grpc_retry::sim
