#include "interceptor/src/engine/router.h"

namespace grpc_retry::internal {
namespace {

// The spare's outlier detection first looks a second after it has connected.
constexpr absl::Duration kFirstEjection = absl::Milliseconds(1100);
// With few calls it may take a few looks.
constexpr absl::Duration kLatestEjection = absl::Seconds(3);
// A sick backend is probed more often than this, unless there are no calls.
constexpr absl::Duration kSuspicionMemory = absl::Minutes(1);

}  // namespace

bool Router::IsSuspect(Instant now) const {
  return (spread_.is_suspect() || sticky_.is_suspect()) &&
         now < last_failure_ + kSuspicionMemory;
}

bool Router::IsUntried(RouteId route, Instant now) const {
  return route == RouteId::kSpare && !spare_.is_down() &&
         now < spare_.MadeAt(now) + kLatestEjection;
}

RouteChoice Router::Choose(const Candidate& call, const MethodState& method,
                           Instant now) const {
  if (call.connection != Connectivity::kConnected) {
    const bool leaves =
        is_stuck_ && call.connection == Connectivity::kConnecting;
    return {leaves ? RouteId::kSpare : RouteId::kOwn};
  }
  if (call.attempts > 0) return ChooseForRetry(call, now);
  return {DivertsFirstAttempt(method, now) ? RouteId::kSpare : RouteId::kOwn};
}

bool Router::DivertsFirstAttempt(const MethodState& method, Instant now) const {
  if (!Diverts(method)) return false;
  if (spread_.diverts()) return !spread_.IsProbeDue(now);
  return now >= sticky_.RetriesLeaveAt(now) && !sticky_.IsProbeDue(now) &&
         !spare_.is_down();
}

RouteChoice Router::ChooseForRetry(const Candidate& call, Instant now) const {
  const auto save_tries = [&](int tries, Instant until) {
    const bool saves = !call.is_hedge && call.attempts >= 2 &&
                       call.tries_left <= tries && until < call.latest;
    return saves ? until : Instant();
  };
  if (spreads()) {
    if (!spread_.RetriesLeave(now)) return {};
  } else if (const Instant leave = sticky_.RetriesLeaveAt(now); now < leave) {
    // The spare may meet the sick backend again, so a call keeps two tries.
    return {RouteId::kOwn,
            sticky_.WasSilentAt(call.itinerary.previous_start)
                ? save_tries(2, leave)
                : Instant(),
            leave};
  }
  // When both routes are down, they take turns.
  if (spare_.is_down() && !spare_.MayReplace(now)) {
    return {last_failure_ > spare_.last_failure() ? RouteId::kSpare
                                                  : RouteId::kOwn};
  }
  // A last try waits until the spare has had the time to eject that backend.
  const bool failed_there =
      call.itinerary.previous == RouteId::kSpare && spare_.MadeAt(now) < now;
  return {RouteId::kSpare,
          failed_there ? save_tries(1, spare_.MadeAt(now) + kFirstEjection)
                       : Instant()};
}

void Router::Take(const Candidate& call, const MethodState& method, Instant now,
                  Permit& permit) {
  if (call.connection == Connectivity::kConnected) is_stuck_ = false;
  if (permit.route == RouteId::kSpare) {
    permit.replaces_route = spare_.Use(now);
  } else if (call.attempts == 0 && spread_.diverts()) {
    spread_.OnProbe(now);
  } else if (call.attempts == 0 && sticky_.Diverts(method)) {
    sticky_.OnProbe(now);
  }
}

void Router::Record(const Evidence& evidence, Sign sign, MethodState& method) {
  if (evidence.connection != Connectivity::kConnected) {
    if (evidence.connection == Connectivity::kFailed) is_stuck_ = false;
    return sticky_.Forget();
  }
  if (sign == Sign::kNone) return;
  if (evidence.permit.route == RouteId::kSpare) {
    spare_.Record(evidence, sign);
  } else {
    is_stuck_ = false;
    if (sign == Sign::kBad) {
      balancing_ = evidence.balancing;
      last_failure_ = evidence.end;
      last_error_ = evidence.outcome.error;
    }
  }
  if (spreads() || spread_.diverts()) spread_.Record(evidence, sign, spare_);
  if (balancing_ == Balancing::kSticky) {
    sticky_.Record(evidence, sign, method);
  } else {
    sticky_.Forget();
  }
}

}  // namespace grpc_retry::internal
