#ifndef GRPC_RETRY_SRC_ENGINE_CONNECTION_HEALTH_H_
#define GRPC_RETRY_SRC_ENGINE_CONNECTION_HEALTH_H_

#include <atomic>
#include <string>

#include "interceptor/src/engine/waiting_line.h"

namespace grpc_retry::internal {

// Whether a channel is in an outage, and the calls that wait for it to connect.
// An outage starts when an attempt fails and gRPC reports that it has failed to
// connect. A channel that is only slow to connect is in no outage.
//
// All methods but is_calm need the owner's lock.
class ConnectionHealth {
 public:
  // Whether a success would tell it nothing new.
  bool is_calm() const { return calm_.load(std::memory_order_relaxed); }
  Health health(const Protections& protections, Instant now) const;
  const absl::Status& last_error() const { return last_error_; }
  bool is_in_use(Instant now) const {
    return !IsForgotten(now) && (failures_ > 0 || !line_.empty());
  }
  WaitingLine& line() { return line_; }

  // A call has looked at the channel's state.
  void Observe(Connectivity connection, Instant now);
  void Record(const Evidence& evidence);

  // It refuses only a call that has no room to wait. One that has no time to
  // wait goes, and gRPC fails it at once with the real error.
  Admission Admit(const Candidate& call, Waiter& waiter,
                  const Protections& protections, Instant now, HeldCalls& held);
  // What would become of a call whose attempt has failed with no connection.
  RetryGate GateFor(const Candidate& call, Instant held_since,
                    const Evidence& evidence,
                    const Protections& protections) const;

 private:
  bool IsDown(const Protections& protections) const;
  bool IsForgotten(Instant now) const;
  Instant EndOfHold(const Protections& protections) const;
  Admission Release(const Candidate& call, const Waiter& waiter,
                    const Protections& protections, Instant now);
  Admission Hold(const Candidate& call, Waiter& waiter,
                 const Protections& protections, Instant now, HeldCalls& held);

  std::atomic<bool> calm_{false};
  bool has_connected_ = false;
  int failures_ = 0;  // In this outage.
  Instant outage_start_;
  Instant last_seen_down_;
  absl::Status last_error_;
  std::string grpcs_error_;  // The latest that is known not to be a server's.
  bool is_awaited_ = false;  // A call has joined the line since it connected.
  bool is_recovering_ = false;
  Instant connected_at_;
  // A server that has just come back can take this many calls at once.
  WaitingLine line_{64};
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_CONNECTION_HEALTH_H_
