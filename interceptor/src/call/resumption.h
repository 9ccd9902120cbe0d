#ifndef GRPC_RETRY_SRC_CALL_RESUMPTION_H_
#define GRPC_RETRY_SRC_CALL_RESUMPTION_H_

#include <memory>
#include <utility>

#include "grpc_retry/rule.h"
#include "interceptor/src/call/replay_buffer.h"
#include "interceptor/src/engine/outcome.h"

namespace grpc_retry::internal {

// Which of the rule's hooks, if any, applies to a call.
ReplayBuffer::Resumes HowItResumes(const Rule& rule, CallKind kind);

// Runs one stream's resume hook.
class Resumption {
 public:
  // The stream's messages are in `writes` or, if that is null, in `request`.
  Resumption(const Rule& rule, CallKind kind, Request& request,
             ReplayBuffer* writes)
      : rule_(rule), kind_(kind), request_(request), writes_(writes) {}

  // Returns whether the caller is to get `message`.
  bool OnMessage(const grpc::ByteBuffer& message, int attempt);
  // That message, if the hook has parsed it. Otherwise null.
  google::protobuf::Message* parsed() const { return parsed_; }
  // What the messages have shown since this was last asked.
  Progress TakeProgress() { return std::exchange(progress_, Progress::kNone); }
  // Whether the hook has said that the answer is whole.
  bool is_complete() const { return stage_ == Stage::kComplete; }
  bool reopens() const {
    return HowItResumes(rule_, kind_) == ReplayBuffer::Resumes::kUnsent;
  }
  // An upload that has sent everything is not reopened. The server would answer
  // an empty one with OK, and so hide the failure.
  bool is_possible() const {
    return stage_ == Stage::kFollowing &&
           !(kind_ == CallKind::kClientStream && writes_->is_spent()) &&
           (writes_ == nullptr || writes_->can_resume());
  }
  // Sets up the requests that continue the stream, if there can be any.
  bool Rewind();
  // The same for a stream that reopens, just before its next attempt.
  bool Reopen();

 private:
  enum class Stage {
    kFollowing,
    kLost,  // The hook missed a message, which its request would repeat.
    kComplete,
  };

  bool is_bidi() const {
    return kind_ == CallKind::kBidiStream && rule_.resume_bidi;
  }
  std::optional<Verdict> AskHook(const grpc::ByteBuffer& message);
  std::optional<Verdict> AskBidiHook(const grpc::ByteBuffer& message,
                                     int attempt);

  const Rule& rule_;
  const CallKind kind_;
  Request& request_;
  ReplayBuffer* const writes_;
  // One of these, from the first message on.
  std::unique_ptr<Resumer> resumer_;
  std::unique_ptr<BidiResumer> bidi_resumer_;
  google::protobuf::Message* parsed_ = nullptr;
  Stage stage_ = Stage::kFollowing;
  Progress progress_ = Progress::kNone;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_RESUMPTION_H_
