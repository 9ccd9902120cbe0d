#ifndef GRPC_RETRY_SRC_CALL_ATTEMPT_SET_H_
#define GRPC_RETRY_SRC_CALL_ATTEMPT_SET_H_

#include <memory>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "interceptor/src/call/call_core.h"

namespace grpc_retry::internal {

// An attempt that has started, and has not ended.
struct RunningAttempt {
  enum class Fate {
    kWanted,
    kTimedOut,   // Cancelled by the rule's attempt timeout or idle timeout.
    kRerouted,   // Cancelled unsent, because another route connected first.
    kDismissed,  // Cancelled because the call no longer needs it.
    // Dismissed because the call failed, but its reply had come already, and
    // was waiting for its caller to poll or for a thread. A bare channel would
    // deliver that reply, so the attempt wins after all if its status is OK.
    kRepliedFirst,
  };
  enum class Reading {
    kNotYet,  // There has been no room for a message since it started.
    kAsked,
    kPaused,
  };

  // Under a check of replies: what it sent, and the reply that nobody has seen.
  struct Exchange {
    Message request;
    grpc::ByteBuffer reply;
  };

  bool is_wanted() const { return fate == Fate::kWanted; }
  bool is_dismissed() const {
    return fate == Fate::kDismissed || fate == Fate::kRepliedFirst;
  }
  bool has_reply_to_check(const grpc::Status& status) const {
    return is_wanted() && status.ok() && exchange != nullptr &&
           exchange->reply.Valid();
  }
  bool is_callers_own() const { return owner == nullptr; }

  Attempt* attempt;
  std::unique_ptr<Attempt> owner;
  AttemptInfo info;
  Permit permit;
  std::unique_ptr<Exchange> exchange = nullptr;
  Timer timeout = nullptr;
  // While it waits for a connection: first for a second to pass, and then for
  // another route to connect.
  Watch detour = nullptr;
  Watch connection = nullptr;  // Meanwhile, if its timers are to start then.
  Timer steady = nullptr;      // For a stream that probes or resumes.
  // Under an idle timeout, once a message has come: since when the next has
  // been awaited.
  std::optional<Instant> listening_since = std::nullopt;
  // Under the same, for a client stream: since when it has been sending a
  // write.
  std::optional<Instant> sending_since = std::nullopt;
  Timer stall = nullptr;
  Instant up_since = info.start;  // When it had a connection.
  Fate fate = Fate::kWanted;
  Reading reading = Reading::kNotYet;
  bool has_headers = false;
  bool has_message = false;
  bool has_answered = false;  // As far as the gate has heard.
};

// A call's attempts in flight. It asks them for messages, times them out, and
// cancels those that lose.
class AttemptSet {
 public:
  explicit AttemptSet(CallCore& core) : core_(core) {}

  // `owner` is null for the caller's own attempt.
  void Add(Attempt& attempt, std::unique_ptr<Attempt> owner,
           const AttemptInfo& info, Permit permit);
  RunningAttempt Remove(const Attempt& attempt);

  bool empty() const { return running_.empty(); }
  auto begin() { return running_.begin(); }
  auto end() { return running_.end(); }
  RunningAttempt& Find(const Attempt& attempt);
  // The caller's own attempt, unless it has ended or the call has cancelled it.
  RunningAttempt* wanted_own();
  bool AnyMayAnswer() const;
  // Whether some attempt will notice the deadline or the parent's end by
  // itself. One that nobody is reading from will not.
  bool AnyWatchesTheTime() const;

  // Asks for the attempt's next message, if the caller has room for one.
  void ReadIfThereIsRoom(RunningAttempt& running);
  // An attempt that had to wait for a connection has one. Its timeouts count
  // from now.
  void OnConnected(RunningAttempt& running);
  // A reopened attempt has shown that it reaches a server, so it may have the
  // caller's writes.
  void OnSignOfLife(RunningAttempt& running);
  // A wanted attempt has received a message, so its timeout starts afresh.
  void OnMessage(RunningAttempt& running);
  // A write has been sent, or has been given to the attempt.
  void WatchWrites(RunningAttempt& running);
  // Tells the gate, once, that the server has answered this attempt.
  void RecordAnswer(RunningAttempt& running, Cause cause = Cause::kOk);
  // Cancels every attempt but `kept`, which may be null.
  void DismissAllBut(const RunningAttempt* kept);

 private:
  void StartTimeout(RunningAttempt& running, Instant from);
  void WatchIdleness(RunningAttempt& running);
  void WatchSlowConnection(RunningAttempt& running);
  void Reroute(RunningAttempt& waiting, const Routes& detours);
  void WatchSteadiness(RunningAttempt& running);
  void Stop(RunningAttempt& running, RunningAttempt::Fate fate);

  CallCore& core_;
  absl::InlinedVector<RunningAttempt, 1> running_;  // In the order of starting.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_ATTEMPT_SET_H_
