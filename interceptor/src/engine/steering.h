#ifndef GRPC_RETRY_SRC_ENGINE_STEERING_H_
#define GRPC_RETRY_SRC_ENGINE_STEERING_H_

#include <atomic>

#include "interceptor/src/engine/admission.h"
#include "interceptor/src/engine/track_record.h"

namespace grpc_retry::internal {

// Chooses between a channel's own connections and a spare channel's. Retries
// and hedges leave first. First attempts are diverted too while the spare does
// better, and a few of them probe the primary.
//
// diverts and AddSuccess are thread-safe, and the rest needs the owner's lock.
class Steering {
 public:
  enum class Purpose { kFirstAttempt, kLaterAttempt };
  enum class Choice { kPrimary, kSpare, kNewSpare };

  bool diverts() const { return diverts_.load(std::memory_order_relaxed); }
  // Whether first attempts are diverted, and that has been seen to help.
  bool is_suspect() const { return diverts() && spare_has_helped_; }

  // All that a success on the primary needs, unless it diverts.
  void AddSuccess(Instant now) {
    primary_.AddSuccess(now, kWindow);
    primary_for_long_.AddSuccess(now, kLongWindow);
  }
  void Record(const Evidence& evidence);
  Choice Pick(Purpose purpose, Instant now);
  // The channel can have no spare.
  void Disable();

 private:
  static constexpr absl::Duration kWindow = absl::Seconds(2);
  static constexpr absl::Duration kLongWindow = absl::Seconds(20);

  bool PrimaryKeepsFailing(Instant now) const;
  bool SpareIsDown() const;
  bool SpareIsBetterThan(double failure_ratio, Instant now) const;
  bool MayReplaceSpare(Instant now) const;
  void ReplaceSpare(Instant now);
  void ConsiderDiverting(const Evidence& evidence);
  void RecordProbe(const Evidence& evidence);
  void ReviewSpare(const Evidence& evidence);

  TrackRecord primary_;
  TrackRecord primary_for_long_;  // For a channel with few calls.
  TrackRecord spare_;
  bool primary_stalled_ = false;  // In its latest failure.
  bool disabled_ = false;

  Instant spare_made_ = Instant::Never();
  absl::Duration least_spare_age_;

  std::atomic<bool> diverts_{false};
  // These are set while it diverts.
  Instant diverted_at_;
  double primary_failure_ratio_ = 0;
  bool spare_has_helped_ = false;
  Instant next_probe_;
  absl::Duration probe_interval_;
  int good_probes_ = 0;  // In a row.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_STEERING_H_
