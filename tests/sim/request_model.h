#ifndef GRPC_RETRY_TESTS_SIM_REQUEST_MODEL_H_
#define GRPC_RETRY_TESTS_SIM_REQUEST_MODEL_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "interceptor/src/call/caller.h"
#include "interceptor/src/sim/fake_scheduler.h"
#include "tests/sim/call_setup.h"
#include "tests/sim/payload.h"

namespace grpc_retry::sim {

// Checks that each attempt sends what the caller wrote, and that the caller's
// writes complete when they should.
class RequestModel {
 public:
  RequestModel(FakeScheduler& scheduler, const ReplayLimits& limits)
      : scheduler_(scheduler), limits_(limits) {}

  // What a unary call or a server stream must send.
  Payload first() const { return resume_request_.value_or(Payload()); }
  int written() const { return static_cast<int>(sizes_.size()); }

  void OnWrite(const internal::Write& write);
  // Counts the latest message as kept. Returns false if that passes a limit.
  bool Keep();
  void Release();
  // The next attempt starts over, with `request`, if given, as its first.
  void Rewind(const std::optional<Payload>& request);

  // The current attempt.
  void OnWritable(bool ok);
  void OnSend(const internal::Message& message);
  void OnSendClose();
  void OnAttemptStopped() { link_ = Link::kNone; }
  bool is_broken() const { return link_ == Link::kBroken; }

  // The caller's batch.
  void OnBatch(const internal::Batch& batch) { waiting_ = batch; }
  void OnCompleted();
  void ExpectRoomForWrite();
  bool has_batch() const { return waiting_.has_value(); }

  void ExpectNoStall();

 private:
  enum class Link { kNone, kIdle, kBusy, kBroken };

  FakeScheduler& scheduler_;
  const ReplayLimits limits_;
  std::vector<size_t> sizes_;
  bool write_through_ = false;  // The latest message.
  bool closed_ = false;
  size_t kept_bytes_ = 0;
  std::optional<Payload> resume_request_;
  std::optional<internal::Batch> waiting_;

  Link link_ = Link::kNone;
  int started_ = 0;  // Messages that the current attempt was given.
  int sent_ = 0;     // Those that it has finished sending.
  bool close_sent_ = false;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_REQUEST_MODEL_H_
