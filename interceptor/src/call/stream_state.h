#ifndef GRPC_RETRY_SRC_CALL_STREAM_STATE_H_
#define GRPC_RETRY_SRC_CALL_STREAM_STATE_H_

#include <memory>
#include <optional>

#include "interceptor/src/call/classify.h"
#include "interceptor/src/call/replay_buffer.h"
#include "interceptor/src/call/resumption.h"
#include "interceptor/src/call/retry_state.h"

namespace grpc_retry::internal {

// A healthy stream may send no message for a long time, so we cannot wait for
// one to prove that the server is up. An attempt that is still connected after
// this long counts as answered.
inline constexpr absl::Duration kSteady = absl::Seconds(1);

// What a stream needs in order to be sent again: the writes that it keeps for
// replay, and its resume hook. For a unary call it is empty.
class StreamState {
 public:
  // All of these must outlive it.
  StreamState(const RetryState& retry, Request& request,
              const std::optional<Commit>& commit, Caller& caller);

  // Null unless the caller streams requests.
  ReplayBuffer* writes() const { return writes_.get(); }
  bool has_hook() const { return resumption_ != nullptr; }
  bool can_resume() const { return has_hook() && resumption_->is_possible(); }
  bool reopens() const { return has_hook() && resumption_->reopens(); }
  // As Resumption::Reopen.
  [[nodiscard]] bool Reopen() { return resumption_->Reopen(); }
  bool is_paused() const { return writes_ != nullptr && writes_->is_paused(); }

  // Shows a message to the hook. Returns whether the caller is to get it.
  bool OnMessage(const grpc::ByteBuffer& message, int attempt);
  google::protobuf::Message* parsed() const {
    return has_hook() ? resumption_->parsed() : nullptr;
  }
  void OnCommit();
  // The current attempt has ended or been cancelled, and can send no more.
  void Disconnect();

  // Adds to `facts` what the hook knows of an attempt that has ended. Its
  // progress is counted only once.
  void TakeFacts(const RetryState& retry, AttemptFacts& facts);

  // Sets up what the next attempt will send: everything again or, after a
  // commit, what the hook asks for. Returns false if the hook cannot say.
  [[nodiscard]] bool Rewind(const std::optional<Commit>& commit);

  // Frees everything, and returns the writes that were still waiting.
  ReplayBuffer::Batches Close();

 private:
  std::unique_ptr<ReplayBuffer> writes_;
  std::unique_ptr<Resumption> resumption_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_STREAM_STATE_H_
