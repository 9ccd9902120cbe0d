#ifndef GRPC_RETRY_SRC_ENGINE_ROUTER_H_
#define GRPC_RETRY_SRC_ENGINE_ROUTER_H_

#include <atomic>

#include "interceptor/src/engine/spread_steering.h"
#include "interceptor/src/engine/sticky_steering.h"

namespace grpc_retry::internal {

// Chooses each attempt's route. Calls leave the user's own channel for the
// spare when its backend is sick, or when it is stuck connecting to a dead
// host.
//
// is_calm, Diverts and AddSuccess are thread-safe, and the rest needs the
// owner's lock.
class Router {
 public:
  using MethodState = StickySteering::MethodState;

  // Whether a success on the user's own channel needs only AddSuccess.
  bool is_calm() const {
    return sticky_.is_calm() && !spread_.diverts() &&
           !is_stuck_.load(std::memory_order_relaxed);
  }
  // Whether the method's first attempts have to ask.
  bool Diverts(const MethodState& method) const {
    return spread_.diverts() || sticky_.Diverts(method);
  }
  bool IsSuspect(Instant now) const;
  // Whether the route is a spare that may not have ejected its sick backend
  // yet.
  bool IsUntried(RouteId route, Instant now) const;
  const absl::Status& last_error() const { return last_error_; }

  // It has no effect. Take follows it if the attempt starts.
  RouteChoice Choose(const Candidate& call, const MethodState& method,
                     Instant now) const;
  void Take(const Candidate& call, const MethodState& method, Instant now,
            Permit& permit);

  void AddSuccess(Instant now) {
    if (spreads()) spread_.AddSuccess(now);
  }
  void Record(const Evidence& evidence, Sign sign, MethodState& method);
  // An attempt has waited for the user's own channel to connect for too long.
  void OnStuckConnecting() { is_stuck_ = true; }

 private:
  bool spreads() const {
    return balancing_.load(std::memory_order_relaxed) == Balancing::kSpreading;
  }
  bool DivertsFirstAttempt(const MethodState& method, Instant now) const;
  RouteChoice ChooseForRetry(const Candidate& call, Instant now) const;

  // It is learnt at the first failure.
  std::atomic<Balancing> balancing_{Balancing::kNoSpare};
  std::atomic<bool> is_stuck_{false};
  SpreadSteering spread_;
  StickySteering sticky_;
  SpareRecord spare_;
  // These two are of the user's own channel.
  Instant last_failure_;
  absl::Status last_error_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_ROUTER_H_
