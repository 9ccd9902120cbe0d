// What a call and its channel's health tell each other, before and after an
// attempt.
#ifndef GRPC_RETRY_SRC_ENGINE_ADMISSION_H_
#define GRPC_RETRY_SRC_ENGINE_ADMISSION_H_

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "grpc_retry/health.h"
#include "grpc_retry/policy.h"
#include "interceptor/src/base/instant.h"
#include "interceptor/src/engine/decision.h"

namespace grpc_retry::internal {

// The options that belong to a channel's health. Their values are in range.
struct Protections {
  bool any() const { return breaker || throttling || steering; }
  bool holds() const {
    return breaker && breaker->hold_for > absl::ZeroDuration();
  }
  // A breaker that the user asked for may refuse first attempts on a live
  // connection. The preset's makes only retries wait there.
  bool is_strict() const { return breaker && !breaker_is_presets; }

  std::optional<CircuitBreaker> breaker;
  bool breaker_is_presets = false;
  std::optional<AdaptiveThrottling> throttling;
  bool steering = false;
};

// A route is a gRPC channel on which attempts can be made: the user's own, or
// the spare, which is a second channel to the same target. Each further target
// has a number after those.
enum class RouteId { kOwn, kSpare };
using Routes = std::vector<RouteId>;

// How the user's channel chooses among its backends.
enum class Balancing {
  kNoSpare,    // It does not matter, since the channel can have no spare.
  kSticky,     // Calls stay on one backend, as under pick_first.
  kSpreading,  // Any backend may get any call, as under round_robin.
};

// By gRPC's name for the balancer, which is empty until the target has
// resolved. xDS has its own ways to avoid a sick backend.
inline Balancing BalancingOf(absl::string_view balancer) {
  if (balancer.empty() || absl::StartsWith(balancer, "xds")) {
    return Balancing::kNoSpare;
  }
  return balancer == "round_robin" ? Balancing::kSpreading : Balancing::kSticky;
}

enum class Connectivity { kConnected, kConnecting, kFailed };

// Where a call has been, and where it has been told to go.
struct Itinerary {
  bool HasTried(RouteId route) const {
    return std::count(tried.begin(), tried.end(), route) > 0;
  }

  // Of its latest attempt.
  RouteId previous = RouteId::kOwn;
  Instant previous_start;
  // The rest is for a channel with several targets.
  Routes tried;
  bool moves_on = false;            // As its latest failure suggests.
  std::optional<RouteId> redirect;  // What that failure named.
  std::optional<RouteId> pin;       // From CallScope::SetTarget.
};

// A call that is ready to make an attempt.
struct Candidate {
  Instant start;     // Of the call.
  int attempts = 0;  // So far.
  Itinerary itinerary;
  bool is_repeatable = true;
  bool is_hedge = false;
  int tries_left = 1;  // Counting this attempt.
  size_t bytes = 0;    // Of its request.
  // The channel may make it wait until then, which may be in the past.
  Instant latest;
  // Its rule's wait_for_connection lasts until then.
  Instant patient_until;
  // False if the caller has chosen for itself whether to wait for a connection.
  bool minds_connection = true;
  // The gate fills in these four. With several targets, it chooses one first.
  bool has_targets = false;
  RouteId target = RouteId::kOwn;
  bool target_is_fresh = false;  // The call has not failed there.
  Connectivity connection = Connectivity::kConnected;
  // Set if the budget has yet to pay for this attempt. It returns whether the
  // budget has now done so.
  std::function<bool()> pay;
};

// Where an attempt would go, if it went now.
struct RouteChoice {
  RouteId route = RouteId::kOwn;
  // The call has few tries left, and saves them until then.
  Instant not_before{};
  // From then on the choice may be another, with no further evidence.
  Instant until = Instant::Never();
};

// Why an attempt was let through, and where it goes.
struct Permit {
  enum class Kind : char {
    kOrdinary,
    kProbe,     // It tests an open circuit.
    kReleased,  // Its end lets the next held call go.
  };
  Kind kind = Kind::kOrdinary;
  // The channel is not connected, so gRPC will queue the attempt or fail it.
  bool connecting = false;
  bool replaces_route = false;  // The route is to get new connections first.
  bool is_pinned = false;       // The caller chose the route.
  RouteId route = RouteId::kOwn;
};

struct Admission {
  enum class Verdict { kGo, kDelay, kHold, kHoldForConnection, kRefuse };

  static Admission Go(Permit::Kind kind = Permit::Kind::kOrdinary) {
    return {Verdict::kGo, {kind}, {}, {}, {}};
  }
  static Admission Hold(Instant until, Verdict verdict = Verdict::kHold) {
    return {verdict, {}, until, {}, {}};
  }
  static Admission Refuse(Obstacle obstacle, absl::string_view why) {
    return {Verdict::kRefuse,
            {},
            {},
            obstacle,
            absl::UnavailableError(absl::StrCat(
                "grpc-retry did not send the call, because ", why))};
  }

  Verdict verdict;
  Permit permit;
  // A call that waits asks again at this time. A held call also does so when it
  // is woken, and under kHoldForConnection once the channel has connected.
  Instant until;
  Obstacle obstacle;
  // A status of our own. It never has the text of another call's failure.
  absl::Status error;
};

// What one attempt shows of its target.
struct Evidence {
  Permit permit;
  Instant start;
  Instant end;
  AttemptOutcome outcome{};
  // The rest is for a failure.
  bool is_calls_first = false;  // The call has not failed before.
  // Whether it says nothing of the next attempt. That is so of a stream that
  // was answered before it broke, and of a deadline that was very short.
  bool is_beside_the_point = false;
  std::optional<RouteId> redirect = std::nullopt;  // If the channel allows it.
  // Of the attempt's target, just afterwards.
  Connectivity connection = Connectivity::kConnected;
  Balancing balancing = Balancing::kNoSpare;
};

// Whether some evidence speaks for a server or against it.
enum class Sign { kNone, kGood, kBad };

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_ADMISSION_H_
