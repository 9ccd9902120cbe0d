#ifndef GRPC_RETRY_SRC_ENGINE_STICKY_STEERING_H_
#define GRPC_RETRY_SRC_ENGINE_STICKY_STEERING_H_

#include <atomic>
#include <cstdint>

#include "interceptor/src/engine/admission.h"

namespace grpc_retry::internal {

// When to leave the user's own channel, if its calls stay on one backend. The
// next address may be a standby, or lack the caller's session. So retries leave
// only when the backend has answered nothing for a second, and a method's first
// attempts follow only once its own calls have succeeded on the spare. All of
// them come back at the backend's first answer.
//
// is_calm and Diverts are thread-safe, and the rest needs the owner's lock.
class StickySteering {
 public:
  // The number of the latest silence in which a method succeeded on the spare.
  using MethodState = std::atomic<uint64_t>;

  // Whether the backend has answered since its latest failure.
  bool is_calm() const { return silence_.load(std::memory_order_relaxed) == 0; }
  // Whether the method's first attempts go to the spare.
  bool Diverts(const MethodState& method) const {
    const uint64_t silence = silence_.load(std::memory_order_relaxed);
    return silence != 0 && method.load(std::memory_order_relaxed) == silence;
  }
  // Whether any method's do.
  bool is_suspect() const { return !is_calm() && diverts_any_; }
  // When retries leave, unless the backend answers first.
  Instant RetriesLeaveAt(Instant now) const;
  // Whether an attempt that began at `start` was made within this silence.
  bool WasSilentAt(Instant start) const { return silent_since_ <= start; }
  // A few first attempts stay, to find out whether the backend has healed.
  bool IsProbeDue(Instant now) const { return now >= next_probe_; }
  void OnProbe(Instant now);

  void Record(const Evidence& evidence, Sign sign, MethodState& method);
  // The connection has closed, and the next may reach another backend.
  void Forget() { silence_ = 0; }

 private:
  // A silence is a run of failures with no answer among them. They are numbered
  // from 1, and this is 0 between them.
  std::atomic<uint64_t> silence_{0};
  uint64_t silences_ = 0;
  Instant silent_since_;
  Instant last_failure_;
  bool diverts_any_ = false;
  Instant next_probe_;
  absl::Duration probe_interval_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_STICKY_STEERING_H_
