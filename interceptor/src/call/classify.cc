#include "interceptor/src/call/classify.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "interceptor/src/call/server_hint.h"

namespace grpc_retry::internal {
namespace {

// A status, with the one copy of its text that gRPC's getter makes.
struct Failed {
  explicit Failed(const grpc::Status& status)
      : code(status.error_code()), text(status.error_message()) {}

  bool Has(absl::string_view part) const {
    return absl::StrContains(text, part);
  }
  bool Begins(absl::string_view start) const {
    return absl::StartsWith(text, start);
  }

  const grpc::StatusCode code;
  const std::string text;
};

bool SaysNoConnection(const Failed& status) {
  return status.code == grpc::UNAVAILABLE &&
         status.Begins("failed to connect to all addresses");
}

// These are gRPC's words for a call that it ends because its parent has ended.
bool SaysInterrupted(const Failed& status) {
  return (status.code == grpc::CANCELLED && status.text == "CANCELLED") ||
         (status.code == grpc::DEADLINE_EXCEEDED &&
          status.text == "Deadline Exceeded");
}

bool SaysCredentialsFailed(const Failed& status) {
  return status.Begins("Getting metadata from plugin failed") ||
         status.Begins("Error occurred when fetching oauth2 token") ||
         status.Begins("error fetching oauth2 token");
}

// Any CANCELLED counts, since the caller's own cancel has been ruled out.
bool SaysReset(const Failed& status) {
  return status.code == grpc::CANCELLED ||
         (status.code == grpc::INTERNAL && status.Has("Received RST_STREAM")) ||
         (status.code == grpc::UNKNOWN &&
          (status.Begins("Stream removed") ||
           status.Begins("No status received")));
}

bool SaysProxyHasNoServer(const Failed& status, const Trailers& trailers) {
  // Linkerd marks its own replies, and fails fast with DEADLINE_EXCEEDED.
  if (trailers.count("l5d-proxy-error") > 0) {
    return status.code == grpc::UNAVAILABLE || status.code == grpc::INTERNAL ||
           status.code == grpc::DEADLINE_EXCEEDED;
  }
  // gRPC words an HTTP error in the first two ways, and Envoy its own in the
  // rest.
  return status.code == grpc::UNAVAILABLE &&
         (status.Has("http2 header with status: 502") ||
          status.Has("http2 header with status: 503") ||
          status.Begins("no healthy upstream") ||
          (status.Begins("upstream connect error") &&
           (status.Has("connection failure") ||
            status.Has("connection timeout"))));
}

// If the source is unknown we assume the parent, because a retry of a call
// whose parent has ended could only fail again.
bool EndedWithParent(const Failed& status, const AttemptResult& result) {
  return result.has_parent && result.source != StatusSource::kServer &&
         SaysInterrupted(status);
}

// The text alone proves nothing, since a handler may pass on the status of a
// call of its own. A handler's status, though, comes from a peer. That does not
// hold for a stream of requests, where a failed write makes gRPC forget the
// peer.
bool FoundNoConnection(const Failed& status, const AttemptResult& result,
                       const AttemptFacts& facts) {
  return result.source == StatusSource::kClient && !facts.streams_requests &&
         SaysNoConnection(status);
}

Cause CauseOf(const Failed& status, const AttemptResult& result,
              const AttemptFacts& facts) {
  const bool with_parent = !facts.timed_out && EndedWithParent(status, result);
  if (facts.cancelled || (with_parent && status.code == grpc::CANCELLED)) {
    return Cause::kCancelled;
  }
  if (facts.timed_out) return Cause::kAttemptTimeout;
  if (with_parent ||
      (status.code == grpc::DEADLINE_EXCEEDED && facts.near_deadline)) {
    return Cause::kDeadline;
  }
  if (SaysProxyHasNoServer(status, result.trailers)) return Cause::kProxy;
  if (SaysReset(status)) return Cause::kReset;
  if (SaysCredentialsFailed(status)) return Cause::kCredentials;
  if (status.code == grpc::RESOURCE_EXHAUSTED) return Cause::kOverload;
  if (status.code != grpc::UNAVAILABLE) return Cause::kApplication;
  return result.start_failed || FoundNoConnection(status, result, facts)
             ? Cause::kNoConnection
             : Cause::kUnavailable;
}

bool HasRetryableCode(const Codes& codes, grpc::StatusCode code,
                      const ServerHint& hint) {
  return hint.has_delay() ? codes.ContainsWithDelay(code)
                          : codes.Contains(code);
}

Advice AdviceFor(const AttemptOutcome& outcome, const AttemptResult& result,
                 const AttemptFacts& facts, const Rule& rule) {
  const grpc::StatusCode code = result.status.error_code();
  // A rule can list UNAVAILABLE. It cannot list these by their codes without
  // taking in the handler's own errors too.
  const bool transport_failed =
      outcome.cause == Cause::kReset ||
      (outcome.cause == Cause::kProxy && code != grpc::UNAVAILABLE);
  if (facts.timed_out ||
      (transport_failed && facts.retries_transport_failures)) {
    return Advice::Retry();
  }
  if (rule.retry_if) return rule.retry_if(result.status, result.trailers);
  return HasRetryableCode(rule.codes, code, outcome.hint);
}

Delivery DeliveryOf(const AttemptOutcome& outcome, const AttemptResult& result,
                    const AttemptFacts& facts) {
  if (result.start_failed) return Delivery::kNeverSent;
  // A timeout hides the server's status, which may not have been retryable.
  if (facts.grpc_retries || facts.got_message || facts.timed_out) {
    return Delivery::kMayHaveRun;
  }
  if (outcome.cause == Cause::kNoConnection) return Delivery::kNeverSent;
  // A handler that returns another call's status passes on its text and its
  // RetryInfo, but no trailers. So only a pushback is this server's own word.
  return outcome.retryable && outcome.hint.kind == ServerHint::Kind::kPushback
             ? Delivery::kRefused
             : Delivery::kMayHaveRun;
}

// Many servers send their headers only with a message. A quiet stream of theirs
// is healthy though it has had nothing, until something on the way cuts it. A
// handler can pass on any text, but its status comes as trailers.
bool WasCut(Cause cause, const AttemptFacts& facts) {
  return facts.headers == Headers::Kind::kFailed &&
         (cause == Cause::kReset || cause == Cause::kUnavailable);
}

// `is_normal_end` says whether a healthy attempt with no headers might end so.
Progress ProgressOf(const AttemptFacts& facts, bool is_normal_end) {
  const bool stayed_up =
      facts.lasted &&
      (is_normal_end || facts.headers == Headers::Kind::kFromServer);
  return stayed_up ? Progress::kFull : facts.progress;
}

// `sees_whole_run` is false if the hook cannot know all that the attempt did.
void Follow(const Advice& advice, bool sees_whole_run,
            AttemptOutcome& outcome) {
  if (advice.kind() >= Advice::Kind::kRefused) {
    outcome.moves_on = true;
    if (sees_whole_run && outcome.delivery == Delivery::kMayHaveRun) {
      outcome.delivery = Delivery::kRefused;
    }
  }
  if (advice.kind() == Advice::Kind::kRedirect)
    outcome.redirect = advice.target();
  if (advice.delay() && outcome.hint.kind != ServerHint::Kind::kStop) {
    outcome.hint = {ServerHint::Kind::kPushback,
                    std::max(*advice.delay(), outcome.hint.delay)};
  }
}

AttemptOutcome ClassifyRejectedReply(const AttemptResult& result,
                                     const AttemptFacts& facts) {
  AttemptOutcome outcome{facts.cancelled ? Cause::kCancelled
                                         : Cause::kRejectedReply};
  outcome.retryable = true;
  outcome.hint = ReadServerHint(result.status, result.trailers);
  outcome.error = absl::AbortedError("the reply was rejected");
  Follow(*facts.on_reply, !facts.grpc_retries, outcome);
  return outcome;
}

AttemptOutcome ClassifySuccess(const AttemptFacts& facts) {
  if (!facts.resumes_after_ok || facts.cancelled) return {};
  return {Cause::kEarlyOk,
          Delivery::kMayHaveRun,
          /*retryable=*/true,
          {},
          ProgressOf(facts, facts.reopens),
          absl::UnavailableError("the server ended the stream")};
}

}  // namespace

AttemptOutcome Classify(const AttemptResult& result, AttemptFacts facts,
                        const Rule& rule) {
  if (facts.on_reply && *facts.on_reply) {
    return ClassifyRejectedReply(result, facts);
  }
  if (result.status.ok()) return ClassifySuccess(facts);
  const Failed status(result.status);
  facts.timed_out |=
      facts.may_be_sent_timeout && status.code == grpc::DEADLINE_EXCEEDED;
  AttemptOutcome outcome;
  outcome.cause = CauseOf(status, result, facts);
  if (facts.answer_is_whole && outcome.cause != Cause::kCancelled) return {};
  outcome.hint = ReadServerHint(result.status, result.trailers);
  const Advice advice = AdviceFor(outcome, result, facts, rule);
  outcome.retryable = static_cast<bool>(advice);
  outcome.delivery = DeliveryOf(outcome, result, facts);
  outcome.progress = ProgressOf(
      facts, outcome.retryable && !result.start_failed &&
                 (WasCut(outcome.cause, facts) ||
                  (facts.reopens && outcome.cause != Cause::kProxy)));
  outcome.error = {static_cast<absl::StatusCode>(status.code), status.text};
  // A server that sends a pushback has asked for the retry to come to itself.
  outcome.moves_on =
      !outcome.was_answered() && outcome.delivery != Delivery::kRefused;
  Follow(advice, !facts.grpc_retries && !facts.got_message, outcome);
  return outcome;
}

AttemptOutcome ClassifyStatus(const grpc::Status& status) {
  AttemptOutcome outcome{Cause::kApplication};
  outcome.hint = ReadServerHint(status, {});
  outcome.retryable =
      HasRetryableCode(Codes::Default(), status.error_code(), outcome.hint);
  return outcome;
}

bool NeedsSource(const grpc::Status& status) {
  if (status.ok()) return false;
  const Failed failed(status);
  return SaysNoConnection(failed) || SaysInterrupted(failed);
}

StatusSource SourceInDebugError(absl::string_view debug_error) {
  if (!absl::StrContains(debug_error, "received from peer")) {
    return StatusSource::kClient;
  }
  // The in-process transport reports its own statuses as received too.
  return absl::StrContains(debug_error, "from peer inproc")
             ? StatusSource::kUnknown
             : StatusSource::kServer;
}

}  // namespace grpc_retry::internal
