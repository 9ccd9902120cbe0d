// The one place that reads a failure's code, text and trailers. Everything else
// acts on the AttemptOutcome that it makes.
#ifndef GRPC_RETRY_SRC_CALL_CLASSIFY_H_
#define GRPC_RETRY_SRC_CALL_CLASSIFY_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "grpc_retry/rule.h"
#include "interceptor/src/call/transport.h"
#include "interceptor/src/engine/outcome.h"

namespace grpc_retry::internal {

// What the call knows of an attempt, beyond its result.
struct AttemptFacts {
  bool retries_transport_failures = false;  // As the options say.
  bool cancelled = false;                   // By the caller.
  bool timed_out = false;  // By the rule's attempt timeout or idle timeout.
  bool near_deadline = false;
  // The server was given the attempt timeout as a deadline, and that would
  // explain a DEADLINE_EXCEEDED.
  bool may_be_sent_timeout = false;
  std::optional<Advice> on_reply{};  // From the rule's check.
  bool got_message = false;
  bool streams_requests = false;
  // gRPC has a retry policy of its own for the method. The result may then be
  // the last of several tries, and proves nothing about the earlier ones.
  bool grpc_retries = false;
  // The rest is for a stream that has a resume hook.
  bool lasted = false;  // It was connected for a second.
  Headers::Kind headers = Headers::Kind::kFailed;  // If it lasted.
  bool reopens = false;
  bool answer_is_whole = false;
  bool resumes_after_ok = false;
  Progress progress = Progress::kNone;  // By its messages.
};

// It has no effect, apart from calling the rule's predicate at most once.
AttemptOutcome Classify(const AttemptResult& result, AttemptFacts facts,
                        const Rule& rule);

// For a plain loop, which has only a status, and the default codes.
AttemptOutcome ClassifyStatus(const grpc::Status& status);

// Whether Classify needs AttemptResult::source for this status. Finding the
// source copies several strings, so the transport asks first.
bool NeedsSource(const grpc::Status& status);

// What a context's debug error string shows of its status, on gRPC 1.51. Later
// versions word it differently, and 1.83 does not say.
StatusSource SourceInDebugError(absl::string_view debug_error);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_CLASSIFY_H_
