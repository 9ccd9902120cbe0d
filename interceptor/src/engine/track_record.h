#ifndef GRPC_RETRY_SRC_ENGINE_TRACK_RECORD_H_
#define GRPC_RETRY_SRC_ENGINE_TRACK_RECORD_H_

#include <atomic>
#include <cstdint>
#include <limits>

#include "interceptor/src/engine/recent_count.h"

namespace grpc_retry::internal {

// How the attempts of a method or a connection have fared lately. AddSuccess
// and EndStreak are thread-safe, and the rest needs the owner's lock.
class TrackRecord {
 public:
  struct Totals {
    double attempts;
    double failures;

    double failure_ratio() const {
      return attempts > 0 ? failures / attempts : 0;
    }
  };

  void AddSuccess(Instant now, absl::Duration window) {
    successes_.Add(now, window);
    EndStreak(now);
  }
  // A success that need not count towards the ratio.
  void EndStreak(Instant now) {
    last_success_.store(Nanos(now), std::memory_order_relaxed);
  }

  // Timeouts end in clumps, long after their neighbours have succeeded. So a
  // failure joins the streak only if nothing succeeded while its attempt ran.
  void AddFailure(Instant start, Instant now, absl::Duration window) {
    failures_.Add(now, window);
    if (HasSucceededSince(start)) return;
    if (streak() == 0) {
      streak_ = 0;
      streak_start_ = now;
    }
    if (streak_ < std::numeric_limits<int>::max()) ++streak_;
    streak_end_ = now;
  }

  void Clear() {
    successes_.Clear();
    failures_.Clear();
    ForgetStreak();
  }
  void ForgetStreak() { streak_ = 0; }

  Totals Recent(Instant now, absl::Duration window) const {
    const double failures = failures_.Total(now, window);
    return {successes_.Total(now, window) + failures, failures};
  }

  bool HasSucceededSince(Instant when) const {
    return last_success_.load(std::memory_order_relaxed) > Nanos(when);
  }
  // Failures in a row, up to now.
  int streak() const { return HasSucceededSince(streak_end_) ? 0 : streak_; }
  Instant streak_end() const { return streak_end_; }
  // A short streak happens by chance, and so does a long one that is quick.
  bool HasStreak(int failures, absl::Duration span) const {
    return streak() >= failures && streak_end_ - streak_start_ >= span;
  }

 private:
  static int64_t Nanos(Instant when) {
    return absl::ToInt64Nanoseconds(when.since_origin());
  }

  RecentCount successes_;
  std::atomic<int64_t> last_success_{std::numeric_limits<int64_t>::min()};
  RecentCount failures_;
  int streak_ = 0;
  Instant streak_start_;
  Instant streak_end_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_TRACK_RECORD_H_
