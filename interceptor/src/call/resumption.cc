#include "interceptor/src/call/resumption.h"

#include <algorithm>
#include <vector>

namespace grpc_retry::internal {

[[gnu::hot]] ReplayBuffer::Resumes HowItResumes(const Rule& rule,
                                                CallKind kind) {
  using Resumes = ReplayBuffer::Resumes;
  if (rule.resume_bidi && kind == CallKind::kBidiStream) {
    return Resumes::kUnacknowledged;
  }
  if (rule.resume && StreamsReplies(kind)) return Resumes::kSoleRequest;
  return rule.reopen && kind != CallKind::kUnary ? Resumes::kUnsent
                                                 : Resumes::kNever;
}

bool Resumption::OnMessage(const grpc::ByteBuffer& message, int attempt) {
  parsed_ = nullptr;
  if (stage_ == Stage::kLost) return true;
  if (reopens()) {
    // A client stream has only one reply, so it is over.
    if (kind_ == CallKind::kClientStream) stage_ = Stage::kLost;
    progress_ = Progress::kFull;
    return true;
  }
  const std::optional<Verdict> verdict =
      is_bidi() ? AskBidiHook(message, attempt) : AskHook(message);
  if (verdict && resumer_ != nullptr) parsed_ = resumer_->LatestMessage();
  if (stage_ == Stage::kFollowing &&
      (!verdict || verdict == Verdict::kDeliverLast)) {
    stage_ = verdict ? Stage::kComplete : Stage::kLost;
    if (writes_ != nullptr) writes_->StopResuming();
  }
  if (verdict == Verdict::kDrop) return false;
  if (verdict == Verdict::kDropAsProgress) {
    progress_ = std::max(progress_, Progress::kHeartbeat);
    return false;
  }
  progress_ = Progress::kFull;
  return true;
}

std::optional<Verdict> Resumption::AskHook(const grpc::ByteBuffer& message) {
  if (resumer_ == nullptr && writes_ == nullptr) {
    resumer_ = rule_.resume(request_.message.bytes());
  } else if (resumer_ == nullptr && writes_->sole_request()) {
    resumer_ = rule_.resume(writes_->sole_request()->bytes());
  }
  return resumer_ != nullptr ? resumer_->OnMessage(message) : std::nullopt;
}

std::optional<Verdict> Resumption::AskBidiHook(const grpc::ByteBuffer& message,
                                               int attempt) {
  if (bidi_resumer_ == nullptr) {
    bidi_resumer_ = rule_.resume_bidi.factory_(*writes_);
  }
  const size_t before = writes_->size();
  const std::optional<Verdict> verdict =
      bidi_resumer_->OnMessage(message, attempt);
  if (writes_->size() < before) {
    progress_ = Progress::kFull;
    writes_->Advance();
  }
  return verdict;
}

bool Resumption::Reopen() {
  std::optional<std::vector<grpc::ByteBuffer>> opening =
      std::vector<grpc::ByteBuffer>();
  if (writes_ == nullptr || writes_->has_sent_first_write())
    opening = rule_.reopen.opening();
  if (!opening) return false;
  if (writes_ != nullptr) {
    writes_->RewindBehind(*opening);
  } else if (!opening->empty()) {
    request_.message = {opening->back(), request_.message.options()};
  }
  return true;
}

bool Resumption::Rewind() {
  if (!is_possible()) return false;
  if (reopens()) return true;  // Its opening is made when the attempt starts.
  if (is_bidi()) {
    const auto opening = bidi_resumer_ != nullptr
                             ? bidi_resumer_->Opening()
                             : std::vector<grpc::ByteBuffer>();
    if (opening) writes_->RewindBehind(*opening);
    return opening.has_value();
  }
  std::optional<grpc::ByteBuffer> request;
  if (resumer_ != nullptr) {
    request = resumer_->NextRequest();
    if (!request) return false;
  }
  if (writes_ != nullptr) {
    writes_->RewindToSoleRequest(request);
  } else if (request) {
    request_.message = {*request, request_.message.options()};
  }
  return true;
}

}  // namespace grpc_retry::internal
