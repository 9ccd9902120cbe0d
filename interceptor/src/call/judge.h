#ifndef GRPC_RETRY_SRC_CALL_JUDGE_H_
#define GRPC_RETRY_SRC_CALL_JUDGE_H_

#include <memory>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "grpc_retry/observer.h"
#include "interceptor/src/call/scope_state.h"
#include "interceptor/src/engine/engine.h"
#include "interceptor/src/options/channel_rules.h"

namespace grpc_retry::internal {

// What governs one call. It is fixed when the call is created.
struct Terms {
  std::shared_ptr<const ChannelRules> channel;
  std::shared_ptr<ScopeState> scope;  // If the caller made one.
  const Rule* rule;                   // Kept alive by one of those two.
  // A copy, as a generic stub's may dangle. Most fit without an allocation.
  absl::InlinedVector<char, 80> method_name;

  absl::string_view method() const {
    return {method_name.data(), method_name.size()};
  }
};

enum class AttemptKind { kInTurn, kHedge };

// Identifies an attempt that has begun.
struct Ticket {
  int number = 0;
  AttemptKind kind = AttemptKind::kInTurn;
  absl::Time start;  // Kept only if someone is watching.
};

// How an attempt ended.
struct Ending {
  const grpc::Status& status;
  const grpc::ClientContext& context;  // Holds the trailers.
  bool timed_out;                      // By the rule's attempt timeout.
  std::optional<StopReason> barrier;   // Why the call cannot be sent again.
};

// Classifies the attempts of one call, asks the engine what follows each, and
// tells the observers and the record. It runs user code, so use it under no
// lock, from one thread at a time.
class Judge {
 public:
  Judge(Terms&& terms, absl::Time callers_deadline);

  const Terms& terms() const { return terms_; }
  const Rule& rule() const { return *terms_.rule; }
  // The caller's deadline or the rule's timeout, whichever comes first.
  absl::Time deadline() const { return engine_.deadline(); }
  absl::Time start() const { return start_; }
  int attempts() const { return summary_.attempts; }

  Ticket Begin(AttemptKind kind);
  // Says what follows an attempt. A success stops with kSucceeded.
  Decision Assess(const Ticket& ticket, const Ending& ending);
  // Reports an attempt that we cancelled, and that says nothing of the server.
  void Dismiss(const Ticket& ticket, const grpc::Status& status);
  bool MayHedge();
  // Restarts the policy's limits.
  void NoteProgress();
  void End(const grpc::Status& status, StopReason reason);

 private:
  Decision AssessFailure(const Ending& ending);
  void Report(const Ticket& ticket, const grpc::Status& status,
              std::optional<absl::Duration> delay);

  Terms terms_;
  bool watched_;  // By a scope or an observer.
  absl::Time start_;
  Engine engine_;
  CallSummary summary_;
  // These two are kept only if watched_.
  int running_ = 0;
  std::optional<absl::Time> idle_since_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_JUDGE_H_
