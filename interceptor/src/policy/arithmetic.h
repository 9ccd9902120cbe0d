// Saturating arithmetic and randomness for delays.
#ifndef GRPC_RETRY_SRC_POLICY_ARITHMETIC_H_
#define GRPC_RETRY_SRC_POLICY_ARITHMETIC_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "absl/random/bit_gen_ref.h"
#include "absl/random/random.h"
#include "absl/time/time.h"
#include "grpc_retry/policy.h"

namespace grpc_retry::internal {

// Unlike std::clamp, this is defined for NaN, which becomes `low`.
inline double Clamp(double value, double low, double high) {
  return value > low ? std::min(value, high) : low;
}

inline void SaturatingIncrement(int& count) {
  if (count < std::numeric_limits<int>::max()) ++count;
}

// 100 years, which leaves room to double a delay within 64 bits.
inline constexpr double kLongestNanos = 36525 * 86400e9;

inline double ToNanos(absl::Duration delay) {
  return Clamp(static_cast<double>(absl::ToInt64Nanoseconds(delay)), 0,
               kLongestNanos);
}

inline int64_t WholeNanos(double nanos) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative.
  return static_cast<int64_t>(Clamp(nanos, 0, kLongestNanos) + 0.5);
}

inline absl::Duration FromNanos(double nanos) {
  return absl::Nanoseconds(WholeNanos(nanos));
}

// Converting to and from absl::Duration would be most of a decision's cost.
struct InNanos {
  static double Delay(const Decision& decision) {
    return static_cast<double>(decision.nanos_);
  }
  static Decision WithDelay(const Decision& decision, double nanos) {
    return decision.WithNanos(WholeNanos(nanos));
  }
  static Decision RetryAfter(double nanos) { return WithDelay({}, nanos); }
};

// Uniform in [low, high), or `low` if the two are equal.
inline double Between(double low, double high, absl::BitGenRef random) {
  // absl::Uniform costs several times this through a BitGenRef.
  const double unit = static_cast<double>(random() >> 11) * 0x1p-53;
  return low + (high - low) * unit;
}

// A forked child does not repeat its parent's numbers.
absl::BitGenRef ThreadRandom();

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_POLICY_ARITHMETIC_H_
