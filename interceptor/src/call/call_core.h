#ifndef GRPC_RETRY_SRC_CALL_CALL_CORE_H_
#define GRPC_RETRY_SRC_CALL_CALL_CORE_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "interceptor/src/call/reply_checks.h"
#include "interceptor/src/call/reporter.h"
#include "interceptor/src/call/response_queue.h"
#include "interceptor/src/call/retry_state.h"
#include "interceptor/src/call/scheduler.h"
#include "interceptor/src/call/stream_state.h"
#include "interceptor/src/call/transport.h"

namespace grpc_retry::internal {

// What the parts of one Call share. Only the call's events may use it.
class CallCore {
 public:
  // Every event runs through this. After `handle`, the call looks at what it is
  // now waiting for, and finishes if that is nothing.
  template <typename Handle>
  auto AsEvent(Handle handle) {
    return [this, handle](auto... arguments) {
      handle(arguments...);
      Advance();
    };
  }
  template <typename Handle>
  Timer RunAt(Instant when, Handle handle) {
    return scheduler.RunAt(when, AsEvent(std::move(handle)));
  }

  Instant Now() const { return scheduler.Now(); }
  const Rule& rule() const { return retry->rule(); }
  Gate gate() const { return retry->gate(); }
  // Returns false if the call has no thread, and none can be started.
  bool OpenTransport();
  // Whether the caller can take another message.
  bool HasRoom() const;
  // As Transport::WhenConnected, for whichever route connects first. `task`
  // must destroy the result.
  Watch WhenAnyConnects(const Routes& routes, const Task& task);
  // What the channel needs to know of the call. For a call that has a gate.
  Candidate AsCandidate() const;

  Scheduler& scheduler;
  Transport& transport;
  const CallKind kind;
  bool cancelled = false;
  std::optional<Commit> commit;

  // These are released when the call is done.
  std::optional<RetryState> retry;
  Request request;
  StreamState stream;
  std::unique_ptr<ReplyChecks> checks;  // For a unary call whose rule has one.
  std::unique_ptr<grpc::Status> last_failure;
  std::unique_ptr<Metadata> last_trailers;  // If the rule has before_retry.

  Reporter reporter;
  std::unique_ptr<ResponseQueue> responses;  // Made on first use.

  // How long the call has waited for its channel. A stream's progress restarts
  // both.
  Instant held_since = Instant::Never();
  absl::Duration time_connecting;
  Itinerary itinerary;
  // The name of its pin. The channel may drop a target that it has not heard
  // named for a while, so we name it again before each attempt.
  std::unique_ptr<std::string> pinned_target;

 protected:
  CallCore(RetryState&& state, Scheduler& scheduler, Transport& transport,
           Caller& caller);
  ~CallCore() = default;

  virtual void Advance() = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_CALL_CORE_H_
