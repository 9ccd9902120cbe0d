#include "interceptor/src/call/resumption.h"

namespace grpc_retry::internal {

Verdict Resumption::OnMessage(const grpc::ByteBuffer& message) {
  if (lost_) return Verdict::kDeliver;
  if (resumer_ == nullptr && writes_ == nullptr) {
    resumer_ = hook_(request_.message.bytes());
  } else if (resumer_ == nullptr && writes_->sole_request()) {
    resumer_ = hook_(writes_->sole_request()->bytes());
  }
  const std::optional<Verdict> verdict =
      resumer_ != nullptr ? resumer_->OnMessage(message) : std::nullopt;
  lost_ = !verdict;
  progress_ |= verdict != Verdict::kDrop;
  return verdict.value_or(Verdict::kDeliver);
}

bool Resumption::Rewind() {
  if (lost_) return false;
  std::optional<grpc::ByteBuffer> request;
  if (resumer_ != nullptr) {
    request = resumer_->NextRequest();
    if (!request) return false;
  }
  if (writes_ != nullptr) return writes_->RewindToResume(request);
  if (request) request_.message = {*request, request_.message.options()};
  return true;
}

}  // namespace grpc_retry::internal
