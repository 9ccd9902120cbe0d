#include "interceptor/src/engine/spare_record.h"

#include <algorithm>

namespace grpc_retry::internal {
namespace {

constexpr absl::Duration kSpareWindow = absl::Seconds(2);
// A spare that is down is replaced at an age that doubles between these two.
constexpr absl::Duration kLeastSpareAge = absl::Milliseconds(250);
constexpr absl::Duration kMostSpareAge = absl::Seconds(30);
// After this long it closes its connections, and forgets whom it has ejected.
constexpr absl::Duration kSpareIdleTimeout = absl::Seconds(30);

}  // namespace

bool IsDown(const TrackRecord& route) {
  return route.HasStreak(3, absl::Milliseconds(50));
}

bool SpareRecord::Use(Instant now) {
  const bool replaces = is_down() && MayReplace(now);
  if (replaces && now - made_ <= 2 * kMostSpareAge) {
    least_age_ = std::min(2 * least_age_, kMostSpareAge);
  } else if (MadeAt(now) != made_) {
    least_age_ = kLeastSpareAge;
  }
  made_ = MadeAt(now);
  if (replaces) record_.Clear();
  last_used_ = now;
  return replaces;
}

void SpareRecord::Record(const Evidence& evidence, Sign sign) {
  if (evidence.start < made_) return;
  if (sign == Sign::kGood)
    return record_.AddSuccess(evidence.end, kSpareWindow);
  record_.AddFailure(evidence.start, evidence.end, kSpareWindow);
}

bool SpareRecord::is_down() const { return IsDown(record_); }

Instant SpareRecord::MadeAt(Instant now) const {
  const bool is_idle =
      made_ == Instant::Never() || now - last_used_ > kSpareIdleTimeout;
  return is_idle || (is_down() && MayReplace(now)) ? now : made_;
}

TrackRecord::Totals SpareRecord::Recent(Instant now) const {
  return record_.Recent(now, kSpareWindow);
}

}  // namespace grpc_retry::internal
