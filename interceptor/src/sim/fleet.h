#ifndef GRPC_RETRY_SRC_SIM_FLEET_H_
#define GRPC_RETRY_SRC_SIM_FLEET_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "interceptor/src/engine/admission.h"
#include "interceptor/src/sim/server.h"
#include "interceptor/src/sim/world.h"

namespace grpc_retry::sim {

// What a backend sees of an attempt. Most look only at the time, from the start
// of the run, and so this converts to it.
struct Arrival {
  operator absl::Duration() const { return time; }  // NOLINT(*-explicit-*)

  absl::Duration time;
  int key = 0;  // What the request asks for. A test gives it its meaning.
  internal::RouteId route = internal::RouteId::kOwn;
};
using Backend = std::function<Script(const Arrival& attempt)>;

Script Answers(absl::Duration latency = absl::Milliseconds(5));
Script Fails(grpc::StatusCode code = grpc::UNAVAILABLE);
Script Stalls();
// As nginx does for a server that it cannot reach.
Script BadGateway();

// Does one attempt in each `work`, in order. One that has queued for over 100
// ms fails, though its work was done. Past 300 ms the queue is full.
Backend Queueing(absl::Duration work);

enum class Balancer { kPickFirst, kRoundRobin };

// The backends of one target, behind gRPC's balancers. A spare channel is
// round_robin under outlier detection, as the real one is.
class Fleet {
 public:
  // An attempt that has been sent.
  struct Sent {
    Script script;
    size_t backend = 0;
    int spare = 0;  // Which one, from 1. It is 0 on the primary.
  };

  Fleet(World& world, Balancer balancer, std::vector<Backend> backends);

  Balancer balancer() const { return balancer_; }
  Sent Send(internal::RouteId route, int key);
  void OnEnd(const Sent& attempt, grpc::StatusCode code);
  void DropSpare() { spare_.clear(); }

  int spares_made() const { return spares_made_; }

 private:
  // What outlier detection knows of a backend.
  struct Host {
    int attempts = 0;
    int failures = 0;
    int ejections = 0;
    Instant ejected_until;
  };

  size_t PickOnSpare();
  void EjectOutliers();

  World& world_;
  const Balancer balancer_;
  const std::vector<Backend> backends_;
  size_t primary_turn_ = 0;
  std::vector<Host> spare_;  // Empty while there is none.
  size_t spare_turn_ = 0;
  Instant next_sweep_;
  int spares_made_ = 0;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_FLEET_H_
