#ifndef GRPC_RETRY_SRC_ENGINE_FAILOVER_H_
#define GRPC_RETRY_SRC_ENGINE_FAILOVER_H_

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "interceptor/src/engine/connection_health.h"
#include "interceptor/src/engine/target_list.h"

namespace grpc_retry::internal {

// Chooses among a channel's several targets. New calls go to the first that is
// well: the leader, if a redirect has named one, and then those that are
// listed. A retry goes to one that its call has not tried.
//
// FirstRoute and IsCalm are thread-safe, and the rest needs the owner's lock.
class Failover {
 public:
  struct Choice {
    RouteId route;
    bool is_fresh = false;  // The call has not failed there.
  };
  struct Report {
    std::string name;
    Health health;
    bool in_use;
  };

  explicit Failover(std::shared_ptr<const TargetList> list);

  // Where a new call goes, unless it has to ask.
  std::optional<RouteId> FirstRoute(Instant now) const {
    if (absl::ToInt64Nanoseconds(now.since_origin()) >=
        next_look_.load(std::memory_order_relaxed)) {
      return std::nullopt;
    }
    return current_.load(std::memory_order_relaxed);
  }
  // Whether a success there would tell it nothing new.
  bool IsCalm(RouteId route) const {
    return calm_.load(std::memory_order_relaxed) == route;
  }

  // The targets that calls have left, and whose connections this call is to
  // look at before it chooses.
  Routes DueForALook(const Itinerary& call, Instant now) const;
  // Returns whether it has been connecting for a second.
  bool NoteConnecting(RouteId route, Instant now);
  void Observe(RouteId route, Connectivity connection, Instant now);
  // It has no effect. Take follows it if the attempt starts.
  Choice Choose(const Candidate& call, Instant now) const;
  void Take(RouteId route, Instant now);
  void Record(const Evidence& evidence, Sign sign);

  bool AnyIsReachable() const;
  // A target that may serve the call, and that it has not tried.
  std::optional<RouteId> FreshTarget(const Itinerary& call) const;
  // Whether it has failed a few attempts in a row.
  bool IsFailing(RouteId route) const;
  // What a call may take in place of `route`, if that is slow to connect.
  Routes Alternatives(RouteId route) const;
  // What a call that is held for `route` watches.
  Routes ToWatch(RouteId route) const;

  // For the calls that are pinned to it.
  ConnectionHealth& ConnectionOf(RouteId route) {
    return targets_[route].connection;
  }
  void CollectWakeUps(HeldCalls& held);

  // Whether new calls are not going where they should.
  bool is_suspect() const {
    return current_ != leader_.value_or(RouteId::kOwn);
  }
  const absl::Status& last_error() const { return last_error_; }
  std::vector<Report> Reports(Instant now);

 private:
  enum class State {
    kWell,  // As far as we know.
    // It is connected again, or has answered again. One call a second tests it.
    kProving,
    kSilent,  // It is connected, and has failed everything for a second.
    kUnreachable,
  };
  struct Target {
    State state = State::kWell;
    int failures = 0;  // In a row.
    Instant connecting_since = Instant::Never();
    Instant first_failure;
    Instant last_heard;
    Instant left_at;
    Instant good_since;
    Instant next_probe;
    absl::Duration probe_interval;
    ConnectionHealth connection;
  };

  State StateOf(RouteId route) const;
  Routes InOrder() const;
  std::optional<RouteId> DueForAProbe(const Candidate& call, Instant now) const;
  void RecordAnswer(Target& target, Instant now);
  void RecordFailure(const Evidence& evidence);
  void Leave(RouteId route, State state, Instant now);
  // Follows every change.
  void Refresh(Instant now);

  const std::shared_ptr<const TargetList> list_;
  std::map<RouteId, Target> targets_;
  std::optional<RouteId> leader_;
  absl::Status last_error_;
  std::atomic<RouteId> current_{RouteId::kOwn};
  std::atomic<RouteId> calm_{RouteId::kOwn};  // The spare's number means none.
  std::atomic<int64_t> next_look_;            // In nanoseconds.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_FAILOVER_H_
