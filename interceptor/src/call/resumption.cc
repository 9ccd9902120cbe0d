#include "interceptor/src/call/resumption.h"

namespace grpc_retry::internal {

Verdict Resumption::OnMessage(const grpc::ByteBuffer& message) {
  if (lost_) return Verdict::kDeliver;
  if (resumer_ == nullptr) {
    const std::optional<grpc::ByteBuffer> request =
        outbox_ != nullptr ? outbox_->SoleRequest() : opening_.request.bytes;
    if (request) resumer_ = hook_(*request);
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
  if (outbox_ != nullptr) return outbox_->RewindToResume(std::move(request));
  if (request) opening_.request.bytes.Swap(&*request);
  return true;
}

}  // namespace grpc_retry::internal
