// Resuming a bidirectional stream that carries many requests.
//
//   rule.resume_bidi = ResumeBidi<Chunk, Ack>(
//       [](const Ack& ack, Replay<Chunk>& replay) {
//         while (replay.size() > 0 && replay.at(0).offset() < ack.offset()) {
//           replay.Acknowledge(0);
//         }
//         return Verdict::kDrop;
//       });
#ifndef GRPC_RETRY_RESUME_BIDI_H_
#define GRPC_RETRY_RESUME_BIDI_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "grpc_retry/resume.h"

namespace grpc_retry {
namespace internal {

// Replay's view of the writes, on serialized messages.
class UnacknowledgedWrites {
 public:
  virtual size_t size() const = 0;
  virtual grpc::ByteBuffer Copy(size_t index) const = 0;
  virtual void Acknowledge(size_t index) = 0;

 protected:
  ~UnacknowledgedWrites() = default;
};

// As Resumer.
class BidiResumer {
 public:
  virtual ~BidiResumer() = default;
  virtual std::optional<Verdict> OnMessage(grpc::ByteBuffer message,
                                           int attempt) = 0;
  virtual std::optional<std::vector<grpc::ByteBuffer>> Opening() const = 0;
};

template <typename Request, typename Response, typename Function>
class TypedBidiResumer;
class Resumption;

}  // namespace internal

// What a stream's next attempt would send: `opening`, then each of the caller's
// writes that has not been acknowledged, in order, and then its half-close.
template <typename Request>
class Replay {
 public:
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  // It starts empty, and keeps your edits from one message to the next.
  std::vector<Request>& opening() { return opening_; }

  // How many writes some attempt has sent, and the hook has not acknowledged.
  size_t size() const { return writes_.size(); }
  // Parses one of them. The oldest is 0. Past the end, the result is empty.
  Request at(size_t index) const {
    Request write;
    if (index >= size()) return write;
    grpc::ByteBuffer bytes = writes_.Copy(index);
    unreadable_ |= !internal::Parse(bytes, write);
    return write;
  }
  // Frees one of them, so that it is never sent again. Later ones move up. This
  // is progress, whatever the verdict. Past the end, it does nothing.
  void Acknowledge(size_t index) {
    if (index < size()) writes_.Acknowledge(index);
  }

  // The attempt that brought the message, from 1. It tells the answers to a new
  // opening from those to an earlier one.
  int attempt() const { return attempt_; }

 private:
  template <typename, typename, typename>
  friend class internal::TypedBidiResumer;

  explicit Replay(internal::UnacknowledgedWrites& writes) : writes_(writes) {}

  internal::UnacknowledgedWrites& writes_;
  std::vector<Request> opening_;
  int attempt_ = 0;
  mutable bool unreadable_ = false;
};

// Make one with ResumeBidi. An empty one is no hook.
class BidiResumeHook {
 public:
  BidiResumeHook() = default;
  explicit operator bool() const { return factory_ != nullptr; }

 private:
  template <typename Request, typename Response, typename Function>
  friend BidiResumeHook ResumeBidi(Function function);
  friend class internal::Resumption;

  using Factory = std::function<std::unique_ptr<internal::BidiResumer>(
      internal::UnacknowledgedWrites&)>;
  explicit BidiResumeHook(Factory factory) : factory_(std::move(factory)) {}

  Factory factory_;
};

// `function` is a Verdict(const Response& message, Replay<Request>& replay). It
// sees each message as it arrives. Each stream gets its own copy of `function`,
// which may keep state. It runs on a shared thread and must not block.
//
// A write waits while the unacknowledged ones exceed the call's replay limit,
// so the server must acknowledge before it has read that much.
template <typename Request, typename Response, typename Function>
BidiResumeHook ResumeBidi(Function function) {
  return BidiResumeHook(
      [function = std::move(function)](internal::UnacknowledgedWrites& writes) {
        return std::make_unique<
            internal::TypedBidiResumer<Request, Response, Function>>(function,
                                                                     writes);
      });
}

template <typename Request, typename Response, typename Function>
class internal::TypedBidiResumer final : public BidiResumer {
 public:
  TypedBidiResumer(Function function, UnacknowledgedWrites& writes)
      : function_(std::move(function)), replay_(writes) {}

  std::optional<Verdict> OnMessage(grpc::ByteBuffer message,
                                   int attempt) override {
    Response response;
    if (!internal::Parse(message, response)) return std::nullopt;
    replay_.attempt_ = attempt;
    const Verdict verdict = function_(std::as_const(response), replay_);
    if (replay_.unreadable_) return std::nullopt;
    return verdict;
  }

  std::optional<std::vector<grpc::ByteBuffer>> Opening() const override {
    std::vector<grpc::ByteBuffer> opening;
    for (const Request& request : replay_.opening_) {
      const std::optional<grpc::ByteBuffer> bytes =
          internal::Serialize(request);
      if (!bytes) return std::nullopt;
      opening.push_back(*bytes);
    }
    return opening;
  }

 private:
  Function function_;
  Replay<Request> replay_;
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_RESUME_BIDI_H_
