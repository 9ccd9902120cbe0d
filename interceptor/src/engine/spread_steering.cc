#include "interceptor/src/engine/spread_steering.h"

#include <algorithm>

namespace grpc_retry::internal {
namespace {

constexpr double kSickRatio = 0.1;  // One sick backend among ten.
constexpr double kAttemptsToJudge = 20;

absl::Duration Doubled(absl::Duration probe_interval) {
  return std::clamp(2 * probe_interval, absl::Milliseconds(100),
                    absl::Seconds(10));
}

// A spare that has hardly been used gets the benefit of the doubt.
bool IsBetter(const SpareRecord& spare, double failure_ratio, Instant now) {
  const TrackRecord::Totals recent = spare.Recent(now);
  return recent.attempts < kAttemptsToJudge ||
         recent.failure_ratio() < failure_ratio / 2;
}

}  // namespace

// A stall is costly, so one is enough if nothing else was answered meanwhile.
bool SpreadSteering::RetriesLeave(Instant now) const {
  if (diverts() || own_.streak() >= (own_stalled_ ? 1 : 2)) return true;
  const TrackRecord::Totals recent = own_.Recent(now, kWindow);
  return recent.failures >= 3 && recent.failure_ratio() >= kSickRatio;
}

void SpreadSteering::Record(const Evidence& evidence, Sign sign,
                            const SpareRecord& spare) {
  if (evidence.permit.route == RouteId::kSpare) {
    if (diverts()) ReviewSpare(spare, sign, evidence.end);
    return;
  }
  if (sign == Sign::kGood) {
    AddSuccess(evidence.end);
  } else {
    own_.AddFailure(evidence.start, evidence.end, kWindow);
    own_for_long_.AddFailure(evidence.start, evidence.end, kLongWindow);
  }
  own_stalled_ = evidence.outcome.cause == Cause::kAttemptTimeout;
  if (diverts()) {
    RecordProbe(evidence, sign);
  } else if (sign == Sign::kBad) {
    ConsiderDiverting(evidence, spare);
  }
}

void SpreadSteering::ConsiderDiverting(const Evidence& evidence,
                                       const SpareRecord& spare) {
  const Instant now = evidence.end;
  double ratio = 1;
  if (!IsDown(own_)) {
    TrackRecord::Totals recent = own_.Recent(now, kWindow);
    if (recent.attempts < 2 * kAttemptsToJudge) {
      recent = own_for_long_.Recent(now, kLongWindow);
    }
    ratio = recent.failure_ratio();
    if (recent.attempts < 2 * kAttemptsToJudge || ratio < kSickRatio) return;
  }
  if (spare.is_down() ? !spare.MayReplace(now) : !IsBetter(spare, ratio, now)) {
    return;
  }
  diverts_ = true;
  diverted_at_ = now;
  own_failure_ratio_ = ratio;
  spare_has_helped_ = false;
  good_probes_ = 0;
  // The longer a failure takes, the more a probe costs its caller.
  probe_interval_ = Doubled(now - evidence.start);
  OnProbe(now);
}

// Most probes reach a healthy backend, so it takes enough of them in a row to
// have met the sick one three times.
void SpreadSteering::RecordProbe(const Evidence& evidence, Sign sign) {
  if (evidence.start < diverted_at_) return;
  if (sign == Sign::kBad) {
    good_probes_ = 0;
    probe_interval_ = Doubled(probe_interval_);
    OnProbe(evidence.end);
  } else if (++good_probes_ * own_failure_ratio_ >= 3) {
    diverts_ = false;
    own_.Clear();
    own_for_long_.Clear();
  } else {
    next_probe_ = evidence.end;
  }
}

void SpreadSteering::ReviewSpare(const SpareRecord& spare, Sign sign,
                                 Instant now) {
  if (spare.is_down() || !IsBetter(spare, own_failure_ratio_, now)) {
    diverts_ = false;
  } else if (sign == Sign::kGood) {
    spare_has_helped_ |= own_failure_ratio_ == 1 ||
                         spare.Recent(now).attempts >= 3 * kAttemptsToJudge;
  }
}

}  // namespace grpc_retry::internal
