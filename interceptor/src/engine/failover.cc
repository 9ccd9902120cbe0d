#include "interceptor/src/engine/failover.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

constexpr absl::Duration kLongestSilence = absl::Seconds(1);
constexpr absl::Duration kProbeInterval = absl::Seconds(1);
constexpr absl::Duration kLongestProbeInterval = absl::Seconds(4);
// A failed probe is lost if it cannot be repeated, so such a call probes only
// if no other has for this long.
constexpr absl::Duration kWaitForRepeatableProbe = absl::Seconds(2);
// Calls come back to a target once it has answered every probe for this long.
constexpr absl::Duration kProof = absl::Seconds(5);
// Nothing is known of a target that has not been heard from for this long.
constexpr absl::Duration kTargetMemory = absl::Seconds(30);
// A list may have hundreds of shards, and a call looks at no more than this.
constexpr size_t kMostAtOnce = 8;

}  // namespace

Failover::Failover(std::shared_ptr<const TargetList> list)
    : list_(std::move(list)), next_look_(std::numeric_limits<int64_t>::max()) {}

Routes Failover::DueForALook(const Itinerary& call, Instant now) const {
  Routes due;
  if (call.pin) return due;
  if (call.redirect && StateOf(*call.redirect) == State::kUnreachable) {
    due.push_back(*call.redirect);
  }
  const bool is_lost = StateOf(current_) == State::kUnreachable;
  const bool is_stranded = !call.tried.empty() && !FreshTarget(call);
  Routes order = InOrder();
  // If every target is down, calls take turns at looking at each.
  if (is_lost) {
    absl::c_stable_sort(order, [&](RouteId one, RouteId other) {
      return targets_.at(one).next_probe < targets_.at(other).next_probe;
    });
  }
  for (const RouteId route : order) {
    const bool is_well = StateOf(route) == State::kWell;
    if ((is_well && !is_stranded) || due.size() == kMostAtOnce) break;
    if (!is_well && (is_lost || now >= targets_.at(route).next_probe)) {
      due.push_back(route);
    }
  }
  return due;
}

bool Failover::NoteConnecting(RouteId route, Instant now) {
  Instant& since = targets_[route].connecting_since;
  since = std::min(since, now);
  Refresh(now);
  return now >= since + kLongestSilence;
}

void Failover::Observe(RouteId route, Connectivity connection, Instant now) {
  Target& target = targets_[route];
  const State before = target.state;
  if (connection != Connectivity::kConnected) {
    if (before == State::kWell) {
      last_error_ = absl::UnavailableError("failed to connect to " +
                                           list_->NameOf(route));
    }
    Leave(route, State::kUnreachable, now);
  } else if (before == State::kUnreachable) {
    target.state = State::kProving;
    target.good_since = Instant::Never();
    target.next_probe = target.last_heard = now;
  }
  Refresh(now);
}

Failover::Choice Failover::Choose(const Candidate& call, Instant now) const {
  const Itinerary& way = call.itinerary;
  if (way.pin) return {*way.pin, way.redirect.has_value()};
  if (way.redirect && StateOf(*way.redirect) != State::kUnreachable) {
    return {*way.redirect, true};
  }
  if (way.tried.empty())
    return {DueForAProbe(call, now).value_or(current_), true};
  if ((call.is_hedge || !way.moves_on) &&
      StateOf(way.previous) < State::kSilent) {
    return {way.previous};
  }
  if (const std::optional<RouteId> fresh = FreshTarget(way))
    return {*fresh, true};
  // It has tried them all, and goes round again.
  Routes order = InOrder();
  const auto previous = absl::c_find(order, way.previous);
  if (previous != order.end()) {
    std::rotate(order.begin(), std::next(previous), order.end());
  }
  const auto next = absl::c_find_if(order, [&](RouteId route) {
    return StateOf(route) != State::kUnreachable;
  });
  return {next != order.end() ? *next : current_.load()};
}

std::optional<RouteId> Failover::DueForAProbe(const Candidate& call,
                                              Instant now) const {
  for (const RouteId route : InOrder()) {
    if (route == current_) break;
    const Target& target = targets_.at(route);
    const bool may_be_lost =
        target.state == State::kSilent && !call.is_repeatable;
    if (target.state != State::kUnreachable &&
        now >= target.next_probe + (may_be_lost ? kWaitForRepeatableProbe
                                                : absl::ZeroDuration())) {
      return route;
    }
  }
  return std::nullopt;
}

void Failover::Take(RouteId route, Instant now) {
  if (StateOf(route) == State::kWell) return;
  Target& target = targets_[route];
  target.next_probe =
      now +
      (target.state == State::kSilent ? target.probe_interval : kProbeInterval);
  Refresh(now);
}

void Failover::Record(const Evidence& evidence, Sign sign) {
  const RouteId route = evidence.permit.route;
  const Instant now = evidence.end;
  Target& target = targets_[route];
  if (evidence.connection == Connectivity::kConnected)
    target.connecting_since = Instant::Never();
  // An attempt that began before calls left its target is old news.
  const bool is_old =
      target.state != State::kWell && evidence.start < target.left_at;
  if (evidence.connection == Connectivity::kFailed) {
    last_error_ = evidence.outcome.error;
    Leave(route, State::kUnreachable, now);
  } else if (!is_old && (evidence.redirect || sign == Sign::kGood)) {
    RecordAnswer(target, now);
  } else if (!is_old && sign == Sign::kBad) {
    RecordFailure(evidence);
  }
  if (evidence.redirect && !evidence.permit.is_pinned &&
      StateOf(*evidence.redirect) != State::kUnreachable) {
    leader_ = evidence.redirect;
    targets_[*leader_].state = State::kWell;
    targets_[*leader_].failures = 0;
  }
  Refresh(now);
}

void Failover::RecordAnswer(Target& target, Instant now) {
  target.failures = 0;
  target.last_heard = now;
  if (target.state == State::kWell) return;
  if (std::exchange(target.state, State::kProving) != State::kProving) {
    target.good_since = Instant::Never();
    target.next_probe = now + kProbeInterval;
  }
  target.good_since = std::min(target.good_since, now);
  if (now >= target.good_since + kProof || StateOf(current_) != State::kWell) {
    target.state = State::kWell;
  }
}

void Failover::RecordFailure(const Evidence& evidence) {
  const Instant now = evidence.end;
  Target& target = targets_[evidence.permit.route];
  if (evidence.start > target.last_heard + kTargetMemory) target.failures = 0;
  if (target.failures == 0) target.first_failure = now;
  SaturatingIncrement(target.failures);
  target.last_heard = now;
  if (target.state != State::kWell ||
      now >= target.first_failure + kLongestSilence) {
    last_error_ = evidence.outcome.error;
    Leave(evidence.permit.route, State::kSilent, now);
  }
}

void Failover::Leave(RouteId route, State state, Instant now) {
  Target& target = targets_[route];
  const State before = std::exchange(target.state, state);
  target.probe_interval =
      before == State::kSilent && state == State::kSilent
          ? std::min(2 * target.probe_interval, kLongestProbeInterval)
          : kProbeInterval;
  target.connecting_since = Instant::Never();
  target.left_at = target.last_heard = now;
  target.next_probe = now + target.probe_interval;
  if (leader_ == route) leader_.reset();
}

void Failover::Refresh(Instant now) {
  if (leader_ && list_->NameOf(*leader_).empty()) leader_.reset();
  const Routes order = InOrder();
  const RouteId current =
      *absl::c_min_element(order, [&](RouteId one, RouteId other) {
        return StateOf(one) < StateOf(other);
      });
  const bool is_well = StateOf(current) == State::kWell;
  Instant next_look =
      is_well ? Instant::Never() : Instant(-absl::InfiniteDuration());
  for (auto ahead = order.begin(); *ahead != current; ++ahead) {
    next_look = std::min(next_look, targets_[*ahead].next_probe);
  }
  // Nothing tests the targets that come after the current one. So what we knew
  // of them is dropped in the end, and they get another chance.
  const auto after = absl::c_find(order, current);
  for (auto each = targets_.begin(); is_well && each != targets_.end();) {
    const bool is_stale = now > each->second.last_heard + kTargetMemory &&
                          !each->second.connection.is_in_use(now) &&
                          std::find(order.begin(), std::next(after),
                                    each->first) == std::next(after);
    const bool is_gone = is_stale && list_->NameOf(each->first).empty();
    if (is_stale) each->second.state = State::kWell;
    each = is_gone ? targets_.erase(each) : std::next(each);
  }
  current_ = current;
  const Target& in_use = targets_[current];
  const bool is_calm = is_well && in_use.failures == 0 &&
                       in_use.connecting_since == Instant::Never();
  calm_ = is_calm ? current : RouteId::kSpare;
  next_look_ = absl::ToInt64Nanoseconds(next_look.since_origin());
}

bool Failover::AnyIsReachable() const {
  return StateOf(current_) != State::kUnreachable;
}

std::optional<RouteId> Failover::FreshTarget(const Itinerary& call) const {
  if (call.pin) return std::nullopt;
  const Routes order = InOrder();
  for (const State state : {State::kWell, State::kProving}) {
    for (const RouteId route : order) {
      if (StateOf(route) == state && !call.HasTried(route)) return route;
    }
  }
  return std::nullopt;
}

bool Failover::IsFailing(RouteId route) const {
  const auto found = targets_.find(route);
  return found != targets_.end() && found->second.failures >= 3;
}

Routes Failover::Alternatives(RouteId route) const {
  Routes others = InOrder();
  others.erase(std::remove(others.begin(), others.end(), route), others.end());
  others.resize(std::min(others.size(), kMostAtOnce));
  return others;
}

Routes Failover::ToWatch(RouteId route) const {
  Routes watched = {route};
  for (const RouteId other : Alternatives(route)) {
    if (!AnyIsReachable() && watched.size() < kMostAtOnce)
      watched.push_back(other);
  }
  return watched;
}

void Failover::CollectWakeUps(HeldCalls& held) {
  if (held.count == 0) return;
  for (auto& [route, target] : targets_)
    target.connection.line().CollectWakeUps(held);
}

std::vector<Failover::Report> Failover::Reports(Instant now) {
  Refresh(now);
  std::vector<Report> reports;
  for (const RouteId route : InOrder()) {
    const State state = StateOf(route);
    reports.push_back({list_->NameOf(route),
                       state == State::kWell      ? Health::kHealthy
                       : state == State::kProving ? Health::kRecovering
                                                  : Health::kFailing,
                       route == current_});
  }
  return reports;
}

Failover::State Failover::StateOf(RouteId route) const {
  const auto found = targets_.find(route);
  return found != targets_.end() ? found->second.state : State::kWell;
}

Routes Failover::InOrder() const {
  Routes order;
  if (leader_) order.push_back(*leader_);
  absl::c_copy_if(list_->listed(), std::back_inserter(order),
                  [&](RouteId route) { return route != leader_; });
  return order;
}

}  // namespace grpc_retry::internal
