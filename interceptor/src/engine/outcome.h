// What happened to one attempt. Classify makes this value, and everything that
// acts on an attempt reads it: the decision, the budget, the circuits and the
// records. It is plain data, with no gRPC in it.
#ifndef GRPC_RETRY_SRC_ENGINE_OUTCOME_H_
#define GRPC_RETRY_SRC_ENGINE_OUTCOME_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace grpc_retry::internal {

// Why the attempt ended. Some causes are read from the status's text, which a
// handler can pass on from a call of its own. So a cause may choose a delay,
// but it never shows that another attempt is safe. Only Delivery does.
enum class Cause {
  kOk,
  kEarlyOk,         // The server ended a stream that the rule keeps open.
  kNotYet,          // A plain loop's function is polling, and has not failed.
  kRejectedReply,   // The status is OK, and the rule's check said to try again.
  kApplication,     // The handler answered with an error of its own.
  kOverload,        // RESOURCE_EXHAUSTED: the server is up, and is too busy.
  kUnavailable,     // UNAVAILABLE, from the server or from a lost connection.
  kNoConnection,    // gRPC had no connection to send it on.
  kReset,           // The stream was reset, or ended with no status.
  kProxy,           // A proxy answered, because it could not reach a server.
  kAttemptTimeout,  // The rule's attempt timeout or idle timeout passed.
  kDeadline,        // The call's deadline passed, or its parent's did.
  kCancelled,       // By the caller, or with the parent call.
  kCredentials,     // The call's credentials failed in this process.
};

// Whether the server's handler can have acted on the attempt.
enum class Delivery {
  kNeverSent,
  kRefused,  // The server did nothing: it sent a pushback, or the user says so.
  kMayHaveRun,
};

// What the server said about another attempt.
struct ServerHint {
  enum class Kind {
    kNone,
    kPushback,  // The trailer of gRFC A6: try again after exactly `delay`.
    // A google.rpc.RetryInfo: wait at least `delay`. It travels with a status,
    // so it may have come from a server further on.
    kRetryInfo,
    kStop,
  };

  bool has_delay() const {
    return kind == Kind::kPushback || kind == Kind::kRetryInfo;
  }

  Kind kind = Kind::kNone;
  absl::Duration delay;
};

// What a stream's attempt achieved before it broke.
enum class Progress {
  kNone,
  // The server showed only that it is there, and not for long. It may be
  // failing every attempt, so the backoff goes on growing.
  kHeartbeat,
  // The stream moved on, or stayed up. The attempt counts as a success.
  kFull,
};

struct AttemptOutcome {
  // Whether the server's application answered, if only with an error.
  bool was_answered() const { return cause <= Cause::kOverload; }
  // Whether the server itself turned it away, and not a proxy in its place.
  bool was_refused_by_server() const {
    return delivery == Delivery::kRefused && cause != Cause::kProxy;
  }

  Cause cause = Cause::kOk;
  Delivery delivery = Delivery::kMayHaveRun;
  bool retryable = false;  // By the rule. Whether it is safe is another matter.
  ServerHint hint{};
  Progress progress = Progress::kNone;
  absl::Status error{};  // For the user's policy, and for logs.
  // Whether another target, if there is one, is likelier to serve the call.
  bool moves_on = false;
  std::optional<std::string> redirect{};  // The target that the user named.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_OUTCOME_H_
