#ifndef GRPC_RETRY_SRC_BASE_INSTANT_H_
#define GRPC_RETRY_SRC_BASE_INSTANT_H_

#include <atomic>
#include <chrono>
#include <cstdint>

#include "absl/time/time.h"

namespace grpc_retry::internal {

// A point in monotonic time, which a step of the wall clock does not move. Its
// arithmetic saturates, as absl::Duration's does.
class Instant {
 public:
  // The clock's own origin, which means nothing.
  constexpr Instant() = default;
  constexpr explicit Instant(absl::Duration since_origin)
      : since_origin_(since_origin) {}

  static constexpr Instant Never() { return Instant(absl::InfiniteDuration()); }
  static Instant Now() {
    return Instant(
        absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch() +
                         std::chrono::nanoseconds(
                             skipped_nanos_.load(std::memory_order_relaxed))));
  }
  // For the test kit: moves Now() ahead for good, in the whole process.
  static void Skip(absl::Duration time) {
    skipped_nanos_ += absl::ToInt64Nanoseconds(time);
  }

  constexpr absl::Duration since_origin() const { return since_origin_; }

  friend Instant operator+(Instant a, absl::Duration b) {
    return Instant(a.since_origin_ + b);
  }
  friend Instant operator-(Instant a, absl::Duration b) {
    return Instant(a.since_origin_ - b);
  }
  friend absl::Duration operator-(Instant a, Instant b) {
    return a.since_origin_ - b.since_origin_;
  }
  friend bool operator==(Instant a, Instant b) {
    return a.since_origin_ == b.since_origin_;
  }
  friend bool operator<(Instant a, Instant b) {
    return a.since_origin_ < b.since_origin_;
  }
  friend bool operator!=(Instant a, Instant b) { return !(a == b); }
  friend bool operator>(Instant a, Instant b) { return b < a; }
  friend bool operator<=(Instant a, Instant b) { return !(b < a); }
  friend bool operator>=(Instant a, Instant b) { return !(a < b); }

 private:
  static std::atomic<int64_t> skipped_nanos_;
  absl::Duration since_origin_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BASE_INSTANT_H_
