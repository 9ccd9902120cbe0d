#ifndef GRPC_RETRY_SRC_ENGINE_CHANNEL_HEALTH_H_
#define GRPC_RETRY_SRC_ENGINE_CHANNEL_HEALTH_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/random/bit_gen_ref.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/base/per_method.h"
#include "interceptor/src/engine/circuit.h"
#include "interceptor/src/engine/connection_health.h"
#include "interceptor/src/engine/failover.h"
#include "interceptor/src/engine/router.h"
#include "interceptor/src/engine/throttle.h"

namespace grpc_retry::internal {

// Only ChannelHealth looks inside.
struct MethodHealth {
  Circuit circuit;
  Throttle throttle;
  Router::MethodState route{0};
  Health announced = Health::kHealthy;
};

// The health of one channel's target, fed by all of its attempts: whether an
// attempt may start, and where it goes. It reads no clock. Thread-safe; a
// successful call to a healthy target takes no lock.
class ChannelHealth {
 public:
  struct Change {
    std::string method;  // Empty for the channel.
    Health health;
    absl::Status last_error;
  };

  // One call's side of each exchange.
  struct Client {
    const Protections& protections;
    absl::string_view method_name;
    MethodHealth& method;
    // Hears the channel's changes in order, under no lock. They may be another
    // call's doing.
    absl::FunctionRef<void(const Change&)> on_change;
  };

  // `targets` is null if the channel has only its own.
  explicit ChannelHealth(std::shared_ptr<const TargetList> targets);

  MethodHealth& ForMethod(absl::string_view name) { return methods_[name]; }

  // Whether a first attempt on a connected channel may start without asking.
  bool IsClear(const Protections& protections,
               const MethodHealth& method) const;

  // These five are for a channel with several targets, and are as in Failover.
  std::optional<RouteId> FirstRoute(Instant now) const {
    return failover_->FirstRoute(now);
  }
  Routes DueForALook(const Itinerary& call, Instant now);
  bool NoteConnecting(RouteId route, Instant now);
  void Observe(const Client& client, RouteId route, Connectivity connection,
               Instant now);
  Failover::Choice ChooseTarget(const Candidate& call, Instant now);

  // The routes whose connecting would end a call's wait. The first is for one
  // that is held for `route`, and the second for an attempt that is stuck on
  // it.
  Routes ToWatch(const Itinerary& call, RouteId route);
  Routes Detours(const Protections& protections, const Permit& permit);
  // The attempt that is stuck can take that detour.
  void RecordDetour(const Client& client, RouteId stuck, RouteId detour,
                    Instant now);

  // A waiter that is held must stay where it is, until it has been given
  // another verdict or has left.
  Admission Admit(const Client& client, const Candidate& call, Waiter& waiter,
                  Instant now, absl::BitGenRef random);
  void Leave(const Client& client, Waiter& waiter);

  // The server's application has answered, if only with an error.
  void RecordAnswer(const Client& client, const Permit& permit, Cause cause,
                    Instant start, Instant end);
  // Returns what would become of that call's retry.
  RetryGate RecordFailure(const Client& client, const Evidence& evidence,
                          const Candidate& call, Instant held_since);
  void RecordSpareFailedToConnect(const Client& client, Instant now);

  // Each state but kHealthy. The channel's has no name.
  std::map<std::string, Health> Troubles(const Protections& protections,
                                         Instant now);
  // For a channel with several targets.
  std::vector<Failover::Report> Targets(Instant now);

 private:
  bool Steers(const Protections& protections) const {
    return protections.steering && failover_ == nullptr;
  }
  ConnectionHealth& ConnectionFor(bool is_pinned, RouteId route)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  std::optional<RetryGate> GateOfFailover(const Evidence& evidence,
                                          const Itinerary& call)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  Admission AdmitToMethod(const Client& client, Candidate call, Waiter& waiter,
                          Instant now, absl::BitGenRef random)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Record(const Client& client, const Evidence& evidence,
              const Itinerary& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  RetryGate GateOfMethod(const Client& client, const Evidence& evidence)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  Health HealthOfChannel(const Protections& protections, Instant now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void NoteChanges(const Client& client) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Runs `change` under the lock, then wakes and tells whoever it concerns.
  void Update(const Client& client, Instant now,
              absl::FunctionRef<void()> change);
  std::optional<Change> NextChange();

  Mutex mu_;  // Guards what these four do not mark as thread-safe.
  PerMethod<MethodHealth> methods_;
  ConnectionHealth connection_;  // It is down only if every target is.
  Router router_;
  const std::unique_ptr<Failover> failover_;  // If set, in place of the router.

  Instant now_ ABSL_GUARDED_BY(mu_);  // The latest that any call has brought.
  HeldCalls held_ ABSL_GUARDED_BY(mu_);
  Health announced_ ABSL_GUARDED_BY(mu_) = Health::kHealthy;
  std::deque<Change> changes_ ABSL_GUARDED_BY(mu_);
  bool announcing_ ABSL_GUARDED_BY(mu_) = false;  // Some thread is.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_CHANNEL_HEALTH_H_
