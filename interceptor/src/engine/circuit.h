#ifndef GRPC_RETRY_SRC_ENGINE_CIRCUIT_H_
#define GRPC_RETRY_SRC_ENGINE_CIRCUIT_H_

#include <atomic>

#include "interceptor/src/engine/track_record.h"
#include "interceptor/src/engine/waiting_line.h"

namespace grpc_retry::internal {

// Whether one method is down on a channel that is connected, and the calls that
// wait for it. It opens and closes by one of two sets of terms:
//
// - The preset's, under which it opens only if nothing succeeds. Only retries
//   ask it, and first attempts serve as its probes.
// - A strict breaker's, under which it opens on a ratio of failures. Every
//   attempt asks it.
//
// is_open and AddSuccess are thread-safe, and the rest needs the owner's lock.
class Circuit {
 public:
  bool is_open() const { return open_.load(std::memory_order_relaxed); }
  Health health(const Protections& protections, Instant now) const;
  Instant outage_start() const { return outage_start_; }
  const absl::Status& last_error() const { return last_error_; }
  WaitingLine& line() { return line_; }

  // All that a success needs, unless the circuit is open.
  void AddSuccess(const Protections& protections, Instant now) {
    if (protections.is_strict()) {
      return record_.AddSuccess(now, protections.breaker->window);
    }
    record_.EndStreak(now);
  }
  // The methods from here on need a breaker in `protections`.
  void Record(const Evidence& evidence, Sign sign,
              const Protections& protections);
  // Makes the changes that a call's arrival brings. It comes before Admit.
  void Observe(const Candidate& call, const Protections& protections,
               Instant now);
  Admission Admit(const Candidate& call, const RouteChoice& choice,
                  Waiter& waiter, const CircuitBreaker& breaker, Instant now,
                  HeldCalls& held);

 private:
  bool ShouldOpen(const Evidence& evidence,
                  const Protections& protections) const;
  bool IsForgotten(const CircuitBreaker& breaker, Instant now) const;
  void Forget(const CircuitBreaker& breaker, Instant now);
  void Open(Instant now);
  // `route` is where an attempt was answered.
  void Close(RouteId route, Instant now);
  bool Join(const Candidate& call, Waiter& waiter,
            const CircuitBreaker& breaker, Instant now, HeldCalls& held);
  Admission Release(const Candidate& call, RouteId route, Waiter& waiter,
                    const CircuitBreaker& breaker, Instant now,
                    HeldCalls& held);
  Admission HoldOrProbe(const Candidate& call, const RouteChoice& choice,
                        Waiter& waiter, const CircuitBreaker& breaker,
                        Instant now, HeldCalls& held);

  std::atomic<bool> open_{false};
  TrackRecord record_;
  Instant outage_start_;
  Instant changed_at_;  // When it last opened or closed.
  Instant last_heard_;
  Instant last_probe_;
  Instant last_failed_start_;   // Of an attempt that was not on the spare.
  bool is_recovering_ = false;  // The line has calls from the latest outage.
  // The server itself was failing them, or it failed again before they had all
  // left.
  bool is_overloaded_ = false;
  absl::Status last_error_;
  // This many calls at a time add little to the queue of an overloaded server.
  WaitingLine line_{8};
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_CIRCUIT_H_
