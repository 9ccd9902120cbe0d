// Rules: a policy, plus what is retryable, for some methods.
//
//   Rule rule(MaxTries(Backoff(absl::Milliseconds(50), 2), 4));
//   rule.codes = {grpc::UNAVAILABLE, grpc::ABORTED};
//   rule.timeout = absl::Seconds(10);
//
// Every function in a rule runs on shared threads, for many calls at once, and
// must not block.
#ifndef GRPC_RETRY_RULE_H_
#define GRPC_RETRY_RULE_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "grpc_retry/advice.h"
#include "grpc_retry/check_reply.h"
#include "grpc_retry/policy.h"
#include "grpc_retry/reopen.h"
#include "grpc_retry/resume.h"
#include "grpc_retry/resume_bidi.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/support/status.h"
#include "grpcpp/support/string_ref.h"

namespace grpc_retry {
namespace internal {
struct RuleOrigin;
}  // namespace internal

// A set of retryable status codes.
class Codes {
 public:
  // UNAVAILABLE, and RESOURCE_EXHAUSTED when the server sent a delay with it.
  // Alone, that code may mean "message too large".
  static Codes Default();

  // Exactly these codes.
  Codes(std::initializer_list<grpc::StatusCode> codes);

  void Add(grpc::StatusCode code);
  // Whether `code` is retryable when the server sends no delay, and when it
  // sends one.
  bool Contains(grpc::StatusCode code) const;
  bool ContainsWithDelay(grpc::StatusCode code) const;

 private:
  uint32_t always_ = 0;
  uint32_t with_delay_ = 0;
};

// When to start an attempt beside those that have not answered yet. The first
// answer wins, and the other attempts are cancelled. Hedge only what is safe to
// run twice.
struct Hedging {
  // No hedge starts once the call has made this many attempts.
  int max_attempts = 2;
  // The time from one attempt's start to the next one's.
  absl::Duration delay;
  // If set, replaces `delay` with a percentile of the method's recent latency,
  // such that hedges add at most this share of attempts: 0.05 is 5%. It is
  // clamped to [0, 1]. The method's first 50 calls are not hedged.
  std::optional<double> max_extra_load;
};

using Trailers = std::multimap<grpc::string_ref, grpc::string_ref>;

// An attempt after the first, which waits for a Rule::before_retry hook. It
// starts when the hook lets go of it, on whatever thread. Changes also apply to
// the call's later attempts.
class NextAttempt {
 public:
  virtual ~NextAttempt() = default;

  // From 2.
  virtual int number() const = 0;
  // The latest failure. It is OK for a hedge that follows none, and after a
  // reply that Rule::check_reply rejected.
  virtual const grpc::Status& last_status() const = 0;
  // The trailers that came with it. They last as long as this object.
  virtual Trailers last_trailers() const { return {}; }

  // Replaces every value of `key`. The rules of ClientContext::AddMetadata
  // apply.
  virtual void SetMetadata(const std::string& key,
                           const std::string& value) = 0;
  virtual void SetCredentials(
      std::shared_ptr<grpc::CallCredentials> credentials) = 0;
  // Makes no further attempt, and ends the call with `status`, as `given_up`.
  // With OK, the caller gets what the latest attempt gave. Attempts that are in
  // flight carry on, and may still answer.
  virtual void GiveUp(const grpc::Status& /*status*/) {}
};

// Making a rule from a policy says that its methods are safe to repeat. Editing
// a copy of the preset's rule does not: see Options::SetIdempotent.
struct Rule {
  Rule(Policy policy)  // NOLINT(google-explicit-constructor)
      : policy(std::move(policy)) {}

  Policy policy;

  Codes codes = Codes::Default();
  // If set, decides which failures are retryable, in place of `codes`. It may
  // return a bool, or any Advice.
  std::function<Advice(const grpc::Status&, const Trailers&)> retry_if;
  // Does the same for a unary call's reply that comes with OK. See
  // check_reply.h.
  ReplyCheck check_reply;

  // A server that asks for a longer delay than this ends the call.
  absl::Duration max_server_delay = absl::Minutes(5);

  // A deadline for all attempts together. It never lengthens the caller's.
  absl::Duration timeout = absl::InfiniteDuration();

  // An attempt that has received no message by this time is cancelled, ends as
  // DEADLINE_EXCEEDED, and is retryable whatever `codes` and `retry_if` say.
  absl::Duration attempt_timeout = absl::InfiniteDuration();
  // Whether the server gets that as the deadline of a unary call's attempt, so
  // that its own calls stop in time. By default it sees only the call's.
  bool send_attempt_timeout = false;

  // For up to this long in a call, attempts wait for the channel to connect
  // instead of failing at once. A channel from CreateChannel tries to about
  // four times a second at first, and then less often. A caller that sets
  // wait-for-ready to false does not wait.
  absl::Duration wait_for_connection = absl::ZeroDuration();

  // For unary and server-streaming calls. Others get one warning on standard
  // error, and run unhedged. The policy still decides what follows a failure.
  std::optional<Hedging> hedging;

  // For writes that must not run twice: sends again only after a retryable
  // status that comes with a pushback, or whose attempt was never sent. It
  // turns hedging off.
  bool at_most_once = false;

  // Sends a random `idempotency-key` header, the same on all attempts of a
  // call, unless the caller has set one.
  bool idempotency_key = false;

  // Called before each attempt but the first, after the delay. To do I/O, move
  // the attempt to another thread and destroy it there when done. The call
  // still ends at its deadline or when cancelled.
  std::function<void(std::unique_ptr<NextAttempt>)> before_retry;

  // Continues a stream that breaks after it delivered messages. See resume.h.
  // An empty function is no hook.
  ResumeHook resume;
  // For a bidirectional stream, takes the place of `resume`. See resume_bidi.h.
  BidiResumeHook resume_bidi;
  // For a stream to which neither of those applies, opens it again when it
  // breaks, at the risk of losing what was in flight. See reopen.h.
  ReopenHook reopen;

  // A stream that has one of those hooks is resumed when the server ends it
  // with OK too, after the policy's delay. When the policy says stop, or after
  // Verdict::kDeliverLast, the call ends with that OK.
  bool resume_after_ok = false;

  // A server or bidirectional stream's attempt that gets no message for this
  // long, while its reader has room for one, ends as with `attempt_timeout`. If
  // that is set too, it alone limits the wait for an attempt's first message. A
  // client stream's attempt ends likewise if one write takes this long.
  absl::Duration idle_timeout = absl::InfiniteDuration();

 private:
  friend struct internal::RuleOrigin;
  // Set in the rule of RecommendedOptions(), and so in every copy of it.
  bool from_preset_ = false;
};

// A rule that hedges, and follows a retryable failure with the next attempt at
// once, up to `hedging.max_attempts` in all. Raising that field in the result
// raises the limit too, unless you replace or wrap the result's policy.
Rule Hedged(const Hedging& hedging);

}  // namespace grpc_retry

#endif  // GRPC_RETRY_RULE_H_
