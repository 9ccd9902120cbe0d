// What a call and its channel's health tell each other, before and after an
// attempt.
#ifndef GRPC_RETRY_SRC_ENGINE_ADMISSION_H_
#define GRPC_RETRY_SRC_ENGINE_ADMISSION_H_

#include <optional>

#include "absl/status/status.h"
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

  std::optional<CircuitBreaker> breaker;
  std::optional<AdaptiveThrottling> throttling;
  bool steering = false;
};

// The user's own channel, or a second one to the same target.
enum class Path { kPrimary, kSpare };

enum class Connectivity { kConnected, kConnecting, kFailed };

// A call that is ready to make an attempt.
struct Applicant {
  Instant start;       // Of the call.
  int attempts = 0;    // So far.
  int tries_left = 1;  // Counting this attempt.
  // It can be held until then, which may be in the past.
  Instant latest;
  // False if the caller has chosen for itself whether to wait for a connection.
  bool minds_connection = true;
  Connectivity connection = Connectivity::kConnected;
};

// Why an attempt was let through, and where it goes.
struct Permit {
  enum class Kind {
    kOrdinary,
    kProbe,     // It tests an open circuit.
    kReleased,  // Its end lets the next held call go.
    kReleasedByTime,
  };
  Kind kind = Kind::kOrdinary;
  Path path = Path::kPrimary;
};

struct Admission {
  enum class Verdict { kGo, kHold, kHoldForConnection, kRefuse };

  static Admission Go(Permit::Kind kind = Permit::Kind::kOrdinary) {
    return {Verdict::kGo, {kind}, {}, {}, {}};
  }
  static Admission Hold(Instant until, Verdict verdict = Verdict::kHold) {
    return {verdict, {}, until, {}, {}};
  }
  static Admission Refuse(Obstacle obstacle, absl::string_view why) {
    return {Verdict::kRefuse, {}, {}, obstacle, absl::UnavailableError(why)};
  }

  Verdict verdict;
  Permit permit;
  // A held call asks again at this time, or when it is woken. Under
  // kHoldForConnection it also does so once the channel has connected.
  Instant until;
  Obstacle obstacle;
  // A status of our own. It never has the text of another call's failure.
  absl::Status error;
};

// What one attempt shows of its target.
struct Evidence {
  enum class Kind {
    kAnswered,  // By the application, if only with an error of its own.
    kShed,      // RESOURCE_EXHAUSTED: the server is up, and overloaded.
    kFailed,
    kStalled,       // It had no answer by its timeout or deadline.
    kSlow,          // It is still running, and a hedge is due.
    kDisconnected,  // It failed, and the channel has no connection.
  };

  bool is_answer() const { return kind <= Kind::kShed; }

  Kind kind;
  Permit permit;
  Instant start;
  Instant end;
  absl::Status error;
  Cause cause = Cause::kOk;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_ADMISSION_H_
