#include "interceptor/src/call/stream_state.h"

namespace grpc_retry::internal {

[[gnu::hot]] StreamState::StreamState(const RetryState& retry, Request& request,
                                      const std::optional<Commit>& commit,
                                      Caller& caller) {
  const ReplayBuffer::Resumes resumes =
      HowItResumes(retry.rule(), retry.kind());
  if (StreamsRequests(retry.kind())) {
    writes_ =
        std::make_unique<ReplayBuffer>(retry.config().channel.get(), resumes,
                                       retry.rule().reopen, commit, caller);
  }
  if (resumes != ReplayBuffer::Resumes::kNever) {
    resumption_ = std::make_unique<Resumption>(retry.rule(), retry.kind(),
                                               request, writes_.get());
  }
}

bool StreamState::OnMessage(const grpc::ByteBuffer& message, int attempt) {
  return !has_hook() || resumption_->OnMessage(message, attempt);
}

void StreamState::OnCommit() {
  if (writes_ != nullptr) writes_->OnCommit();
}

void StreamState::Disconnect() {
  if (writes_ != nullptr) writes_->Disconnect();
}

void StreamState::TakeFacts(const RetryState& retry, AttemptFacts& facts) {
  facts.answer_is_whole = has_hook() && resumption_->is_complete();
  if (!can_resume()) return;
  facts.reopens = reopens();
  facts.progress = resumption_->TakeProgress();
  facts.resumes_after_ok =
      retry.rule().resume_after_ok &&
      retry.repeatability() == Repeatability::kRepeatable &&
      (writes_ == nullptr || !writes_->is_finished());
}

bool StreamState::Rewind(const std::optional<Commit>& commit) {
  if (commit) return has_hook() && resumption_->Rewind();
  if (writes_ != nullptr) writes_->Rewind();
  return true;
}

ReplayBuffer::Batches StreamState::Close() {
  ReplayBuffer::Batches waiting;
  if (writes_ != nullptr) waiting = writes_->TakeWaiting();
  resumption_.reset();
  writes_.reset();
  return waiting;
}

}  // namespace grpc_retry::internal
