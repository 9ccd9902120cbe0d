#include "interceptor/src/engine/steering.h"

#include <algorithm>

namespace grpc_retry::internal {
namespace {

// A path is down after this many failures in a row, over at least this long.
constexpr int kDownStreak = 3;
constexpr absl::Duration kDownSpan = absl::Milliseconds(50);
// One sick backend among ten, under round_robin.
constexpr double kSickRatio = 0.1;
constexpr double kAttemptsToJudge = 20;

constexpr absl::Duration kShortestProbeInterval = absl::Milliseconds(100);
constexpr absl::Duration kLongestProbeInterval = absl::Seconds(10);

// A spare that is down is replaced at an age that doubles between these two.
constexpr absl::Duration kLeastSpareAge = absl::Milliseconds(250);
constexpr absl::Duration kMostSpareAge = absl::Seconds(30);

absl::Duration Doubled(absl::Duration interval) {
  return std::clamp(2 * interval, kShortestProbeInterval,
                    kLongestProbeInterval);
}

void Add(const Evidence& evidence, absl::Duration window, TrackRecord& record) {
  evidence.is_answer()
      ? record.AddSuccess(evidence.end, window)
      : record.AddFailure(evidence.start, evidence.end, window);
}

}  // namespace

void Steering::Record(const Evidence& evidence) {
  const bool on_spare = evidence.permit.path == Path::kSpare;
  if (disabled_ || (on_spare && evidence.start < spare_made_)) return;
  if (on_spare) {
    Add(evidence, kWindow, spare_);
  } else {
    Add(evidence, kWindow, primary_);
    Add(evidence, kLongWindow, primary_for_long_);
    primary_stalled_ = evidence.kind == Evidence::Kind::kStalled ||
                       evidence.kind == Evidence::Kind::kSlow;
  }
  if (diverts()) {
    on_spare ? ReviewSpare(evidence) : RecordProbe(evidence);
  } else if (!on_spare && !evidence.is_answer()) {
    ConsiderDiverting(evidence);
  }
}

Steering::Choice Steering::Pick(Purpose purpose, Instant now) {
  if (disabled_) return Choice::kPrimary;
  if (purpose == Purpose::kFirstAttempt) {
    if (!diverts()) return Choice::kPrimary;
    if (now >= next_probe_) {
      next_probe_ = now + probe_interval_;
      return Choice::kPrimary;
    }
  } else if (!diverts() && !PrimaryKeepsFailing(now)) {
    return Choice::kPrimary;
  }
  if (spare_made_ == Instant::Never()) {
    spare_made_ = now;
    least_spare_age_ = kLeastSpareAge;
  }
  if (!SpareIsDown()) return Choice::kSpare;
  if (MayReplaceSpare(now)) {
    ReplaceSpare(now);
    return Choice::kNewSpare;
  }
  // When both are down they take turns.
  return primary_.streak() >= kDownStreak &&
                 primary_.streak_end() > spare_.streak_end()
             ? Choice::kSpare
             : Choice::kPrimary;
}

void Steering::Disable() {
  disabled_ = true;
  diverts_ = false;
}

// A stall is costly, so one is enough if nothing else was answered meanwhile.
bool Steering::PrimaryKeepsFailing(Instant now) const {
  if (primary_.streak() >= (primary_stalled_ ? 1 : 2)) return true;
  const TrackRecord::Totals recent = primary_.Recent(now, kWindow);
  return recent.failures >= kDownStreak && recent.failure_ratio() >= kSickRatio;
}

bool Steering::SpareIsDown() const {
  return spare_.HasStreak(kDownStreak, kDownSpan);
}

// A spare that has hardly been used gets the benefit of the doubt.
bool Steering::SpareIsBetterThan(double failure_ratio, Instant now) const {
  const TrackRecord::Totals recent = spare_.Recent(now, kWindow);
  return recent.attempts < kAttemptsToJudge ||
         recent.failure_ratio() < failure_ratio / 2;
}

bool Steering::MayReplaceSpare(Instant now) const {
  return now - spare_made_ >= least_spare_age_;
}

void Steering::ReplaceSpare(Instant now) {
  least_spare_age_ = now - spare_made_ > 2 * kMostSpareAge
                         ? kLeastSpareAge
                         : std::min(2 * least_spare_age_, kMostSpareAge);
  spare_made_ = now;
  spare_.Clear();
}

void Steering::ConsiderDiverting(const Evidence& evidence) {
  const Instant now = evidence.end;
  double ratio = 1;
  if (!primary_.HasStreak(kDownStreak, kDownSpan)) {
    TrackRecord::Totals recent = primary_.Recent(now, kWindow);
    if (recent.attempts < 2 * kAttemptsToJudge) {
      recent = primary_for_long_.Recent(now, kLongWindow);
    }
    ratio = recent.failure_ratio();
    if (recent.attempts < 2 * kAttemptsToJudge || ratio < kSickRatio) return;
  }
  if (SpareIsDown() ? !MayReplaceSpare(now) : !SpareIsBetterThan(ratio, now)) {
    return;
  }
  diverts_ = true;
  diverted_at_ = now;
  primary_failure_ratio_ = ratio;
  spare_has_helped_ = false;
  good_probes_ = 0;
  // The longer a failure takes, the more a probe costs its caller.
  probe_interval_ = Doubled(now - evidence.start);
  next_probe_ = now + probe_interval_;
}

// Under round_robin most probes reach a healthy backend, so it takes enough of
// them in a row to have met the sick one three times.
void Steering::RecordProbe(const Evidence& evidence) {
  if (evidence.start < diverted_at_) return;
  if (!evidence.is_answer()) {
    good_probes_ = 0;
    probe_interval_ = Doubled(probe_interval_);
    next_probe_ = evidence.end + probe_interval_;
  } else if (++good_probes_ * primary_failure_ratio_ >= 3) {
    diverts_ = false;
    primary_.Clear();
    primary_for_long_.Clear();
  } else {
    next_probe_ = evidence.end;
  }
}

void Steering::ReviewSpare(const Evidence& evidence) {
  const Instant now = evidence.end;
  if (SpareIsDown() || !SpareIsBetterThan(primary_failure_ratio_, now)) {
    diverts_ = false;
  } else if (evidence.is_answer()) {
    spare_has_helped_ |=
        primary_failure_ratio_ == 1 ||
        spare_.Recent(now, kWindow).attempts >= 3 * kAttemptsToJudge;
  }
}

}  // namespace grpc_retry::internal
