#ifndef GRPC_RETRY_SRC_ENGINE_SPREAD_STEERING_H_
#define GRPC_RETRY_SRC_ENGINE_SPREAD_STEERING_H_

#include <atomic>

#include "interceptor/src/engine/spare_record.h"

namespace grpc_retry::internal {

// When to leave the user's own channel, if any of its backends may get any
// call. Moving calls to the spare, which ejects a sick backend, is then
// harmless. So retries leave as soon as a tenth of the attempts fail, and first
// attempts follow for as long as the spare does better.
//
// diverts and AddSuccess are thread-safe, and the rest needs the owner's lock.
class SpreadSteering {
 public:
  // Whether first attempts go to the spare.
  bool diverts() const { return diverts_.load(std::memory_order_relaxed); }
  // Whether that has been seen to help.
  bool is_suspect() const { return diverts() && spare_has_helped_; }
  bool RetriesLeave(Instant now) const;
  // A few first attempts stay, to find out whether the backend has healed.
  bool IsProbeDue(Instant now) const { return now >= next_probe_; }
  void OnProbe(Instant now) { next_probe_ = now + probe_interval_; }

  // All that a success on the user's own channel needs, unless it diverts.
  void AddSuccess(Instant now) {
    own_.AddSuccess(now, kWindow);
    own_for_long_.AddSuccess(now, kLongWindow);
  }
  // `spare` has heard of it already.
  void Record(const Evidence& evidence, Sign sign, const SpareRecord& spare);

 private:
  static constexpr absl::Duration kWindow = absl::Seconds(2);
  static constexpr absl::Duration kLongWindow = absl::Seconds(20);

  void ConsiderDiverting(const Evidence& evidence, const SpareRecord& spare);
  void RecordProbe(const Evidence& evidence, Sign sign);
  void ReviewSpare(const SpareRecord& spare, Sign sign, Instant now);

  TrackRecord own_;
  TrackRecord own_for_long_;  // For a channel with few calls.
  bool own_stalled_ = false;  // In its latest failure.

  std::atomic<bool> diverts_{false};
  // These are set while it diverts.
  Instant diverted_at_;
  double own_failure_ratio_ = 0;
  bool spare_has_helped_ = false;
  Instant next_probe_;
  absl::Duration probe_interval_;
  int good_probes_ = 0;  // In a row.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_SPREAD_STEERING_H_
