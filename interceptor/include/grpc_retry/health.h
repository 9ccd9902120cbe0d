// What a channel does when its server is down or overloaded.
//
//   CircuitBreaker breaker;
//   breaker.hold_for = absl::Seconds(10);
//   options.SetCircuitBreaker(breaker);
//
// No value is an error: each is clamped to the range that its comment gives.
#ifndef GRPC_RETRY_HEALTH_H_
#define GRPC_RETRY_HEALTH_H_

#include <cstddef>
#include <iosfwd>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace grpc_retry {

// Stops sending attempts to a target that is down. Each method has a circuit of
// its own, and a lost connection is down for all of them. An attempt counts as
// failed if it ends UNAVAILABLE, is reset, or gets no answer in time.
//
// RecommendedOptions() has a gentler one, which never holds or refuses a first
// attempt while the channel is connected. Setting this one takes its place.
struct CircuitBreaker {
  // A circuit opens when, of at least `minimum_attempts` in the last `window`,
  // this share have failed.
  double failure_ratio = 0.5;                 // From 0.001 to 1.
  int minimum_attempts = 10;                  // At least 1.
  absl::Duration window = absl::Seconds(10);  // From 100 ms to a day.

  // An open circuit lets one attempt through this often, and closes when one is
  // answered. From 1 ms to a day.
  absl::Duration open_for = absl::Seconds(1);

  // For this long from the start of an outage, calls wait for it to end. After
  // that they fail at once. A breaker that holds also opens as soon as nothing
  // succeeds, whatever the window's ratio.
  absl::Duration hold_for = absl::ZeroDuration();
  // How many calls, and how many bytes of their requests, may wait on one
  // channel. A call past either limit fails at once, but one call always fits
  // within the bytes.
  int max_held_calls = 10'000;
  size_t max_held_bytes = size_t{128} << 20;
};

// Fails some calls without sending them while the server rejects most of a
// method's attempts with UNAVAILABLE or RESOURCE_EXHAUSTED. At least a tenth
// are still sent.
struct AdaptiveThrottling {
  // How many attempts the server gets for each that it accepts. At least 1.1.
  double attempts_per_accept = 2;
  absl::Duration window = absl::Seconds(10);  // From 100 ms to a day.
};

// The state of a channel, or of one of its methods. Later releases may add
// states.
enum class Health {
  kHealthy,
  kSuspect,     // Calls are steered away from the channel's own connections or
                // target.
  kHolding,     // It is down, and calls wait, or at least their retries do.
  kFailing,     // It is down, and they no longer wait.
  kRecovering,  // It is back, and the held calls are let go at a pace.
};

// Prints a stable name in lower case, such as "holding".
std::ostream& operator<<(std::ostream& out, Health health);

namespace internal {
absl::string_view HealthName(Health health);
}  // namespace internal

}  // namespace grpc_retry

#endif  // GRPC_RETRY_HEALTH_H_
