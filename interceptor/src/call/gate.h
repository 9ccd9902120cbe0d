#ifndef GRPC_RETRY_SRC_CALL_GATE_H_
#define GRPC_RETRY_SRC_CALL_GATE_H_

#include <functional>
#include <utility>

#include "interceptor/src/call/call_config.h"
#include "interceptor/src/call/transport.h"

namespace grpc_retry::internal {

// One call's dealings with its channel's health. Before an attempt it says go,
// wait or refuse, and gives the attempt's route. It is a view, cheap to make.
class Gate {
 public:
  // A call's place in the line, which it leaves when this is destroyed.
  class Place;

  // Null unless the channel has protections, or the rule waits for a
  // connection.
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
  bool has_targets() const { return exists() && targets() != nullptr; }
  bool steers() const {
    return exists() && protections().steering && !has_targets();
  }
  // The route to a target that a redirect or the caller has named.
  absl::StatusOr<RouteId> Resolve(absl::string_view target, Instant now) const;
  // Where a new call goes, unless it has to ask or its caller's target is bad.
  std::optional<Permit> FirstPermit(Instant now) const {
    if (config_.scope == nullptr && !has_targets()) return Permit();
    return FirstPermitAmongTargets(now);
  }
  bool throttles() const;

  // The rest is for a gate that exists.

  // Whether the breaker, and not the caller's wait-for-ready, decides what a
  // call does about a lost connection.
  bool MindsConnection(const Request& request) const;
  // It fills in what `call` says of the connection.
  Admission Admit(Candidate call, Place& place, Transport& transport,
                  Scheduler& scheduler) const;
  // The rest are as in ChannelHealth.
  void RecordAnswer(const Permit& permit, Cause cause, Instant start,
                    Instant end) const;
  RetryGate RecordFailure(const Evidence& evidence, const Candidate& call,
                          Instant held_since) const;
  Routes ToWatch(const Itinerary& call, RouteId route) const {
    return channel().ToWatch(call, route);
  }
  Routes Detours(const Permit& permit) const {
    return channel().Detours(protections(), permit);
  }
  void RecordDetour(RouteId stuck, RouteId detour, Instant now) const;

 private:
  ChannelHealth& channel() const { return config_.channel->state->health(); }
  const Protections& protections() const {
    return config_.channel->settings->protections;
  }
  TargetList* targets() const {
    return config_.channel->state->setup.targets.get();
  }
  std::optional<Permit> FirstPermitAmongTargets(Instant now) const;
  Connectivity Look(RouteId route, const Candidate& call, Transport& transport,
                    Instant now) const;
  void ChooseTarget(Candidate& call, Transport& transport, Instant now) const;
  void PassSlowTarget(RouteId slow, Transport& transport, Instant now) const;
  void OpenSpare(const Candidate& call, Transport& transport, Instant now,
                 Permit& permit) const;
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
