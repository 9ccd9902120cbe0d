#ifndef GRPC_RETRY_SRC_CALL_GATE_H_
#define GRPC_RETRY_SRC_CALL_GATE_H_

#include <memory>
#include <optional>

#include "interceptor/src/call/call_config.h"
#include "interceptor/src/call/transport.h"

namespace grpc_retry::internal {

// One call's dealings with its channel's health. Before an attempt it says go,
// hold or refuse, and picks the attempt's path. It is a view, cheap to make.
class Gate {
 public:
  // A call's place in the line, which it leaves when this is destroyed.
  class Place;

  // What the call knows of an attempt that failed, beyond its outcome.
  struct FailedAttempt {
    Permit permit;
    Instant start;
    Instant end;
    CallKind kind;
    bool connected;
    bool had_answered;
    bool rule_waits_for_connection;
  };

  // Null unless the channel has protections.
  static MethodHealth* HealthOf(const CallConfig& config);

  // `health` is what HealthOf gave. `config` must outlive this.
  Gate(const CallConfig& config, MethodHealth* health)
      : config_(config), method_(health) {}

  bool exists() const { return method_ != nullptr; }
  // Whether a first attempt on a connected channel may start without asking.
  bool is_clear() const {
    return !exists() || channel().IsClear(protections(), *method_);
  }
  bool holds() const { return exists() && protections().holds(); }
  bool throttles() const;
  // Whether the breaker, and not the caller's wait-for-ready, decides what a
  // call does about a lost connection.
  bool MindsConnection(const Request& request) const;

  // Tells the channel's health, and returns what that would do with a retry.
  RetryGate RecordFailure(const AttemptOutcome& outcome,
                          const FailedAttempt& attempt,
                          const Request& request) const;

  // The rest is for a gate that exists.

  // It fills in what `call` says of the connection.
  Admission Admit(Applicant call, Place& place, Transport& transport,
                  Scheduler& scheduler) const;
  Path Steer(Steering::Purpose purpose, Transport& transport,
             Instant now) const;
  void Record(const Evidence& evidence) const;

 private:
  ChannelHealth& channel() const { return config_.channel->state->health(); }
  const Protections& protections() const {
    return config_.channel->settings->protections;
  }
  RetryGate ForMethod() const;
  RetryGate ForConnection() const;
  template <typename Use>
  auto AsClient(Use use) const;

  const CallConfig& config_;
  MethodHealth* const method_;
};

class Gate::Place {
 public:
  // `held_since` is as in Waiter, and is kept up to date.
  Place(const Gate& gate, std::function<void()> wake, Instant& held_since)
      : gate_(gate),
        waiter_{std::move(wake), held_since},
        held_since_(held_since) {}
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place();

 private:
  friend class Gate;
  const Gate gate_;
  Waiter waiter_;
  Instant& held_since_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_GATE_H_
