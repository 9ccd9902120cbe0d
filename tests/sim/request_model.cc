#include "tests/sim/request_model.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace grpc_retry::sim {

void RequestModel::OnWrite(const internal::Write& write) {
  closed_ |= write.close;
  if (!write.message) return;
  sizes_.push_back(write.message->size());
  write_through_ = write.message->options().is_write_through();
}

bool RequestModel::Keep() {
  const size_t charge = std::max<size_t>(sizes_.back(), 256);
  kept_bytes_ += charge;
  *limits_.channel_bytes += charge;
  return kept_bytes_ <= limits_.per_call &&
         *limits_.channel_bytes <= limits_.per_channel;
}

void RequestModel::Release() {
  *limits_.channel_bytes -= std::exchange(kept_bytes_, 0);
}

void RequestModel::Rewind(const std::optional<Payload>& request) {
  started_ = sent_ = 0;
  close_sent_ = false;
  resume_request_ = request;
  if (request && !sizes_.empty()) sizes_.front() = sizeof(Payload);
}

void RequestModel::OnWritable(bool ok) {
  link_ = ok ? Link::kIdle : Link::kBroken;
  if (ok) sent_ = started_;
}

void RequestModel::OnSend(const internal::Message& message) {
  const Payload next = started_ == 0 ? first() : Payload{0, started_};
  scheduler_.Expect(
      started_ < written() && Payload::From(message.bytes()) == next,
      "an attempt sends each of the caller's messages once, in order");
  ++started_;
  link_ = Link::kBusy;
}

void RequestModel::OnSendClose() {
  scheduler_.Expect(
      closed_ && started_ == written(),
      "the half-close is the caller's, and follows every message");
  close_sent_ = true;
  link_ = Link::kBusy;
}

void RequestModel::OnCompleted() {
  scheduler_.Expect(waiting_.has_value(), "a write completes once");
  waiting_.reset();
}

void RequestModel::ExpectRoomForWrite() {
  const int unsent = written() - sent_;
  scheduler_.Expect(!write_through_ || unsent == 0,
                    "a write-through completes only once it is sent");
  scheduler_.Expect(
      unsent <= 64 && std::accumulate(sizes_.end() - std::max(unsent, 0),
                                      sizes_.end(), size_t{0}) <= 1 << 20,
      "writes run ahead by at most the window");
}

void RequestModel::ExpectNoStall() {
  scheduler_.Expect(
      link_ != Link::kIdle || (started_ == written() && close_sent_ == closed_),
      "an attempt that can send is given what there is to send");
  scheduler_.Expect(!waiting_ || (waiting_->sends_message && sent_ < written()),
                    "a write waits only for messages to be sent");
}

}  // namespace grpc_retry::sim
