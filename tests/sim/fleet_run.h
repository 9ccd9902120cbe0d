#ifndef GRPC_RETRY_TESTS_SIM_FLEET_RUN_H_
#define GRPC_RETRY_TESTS_SIM_FLEET_RUN_H_

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "grpc_retry/options.h"
#include "gtest/gtest.h"
#include "interceptor/src/sim/client.h"

namespace grpc_retry::sim {

using absl::Milliseconds;
using absl::Seconds;

inline constexpr absl::Duration kForever = absl::InfiniteDuration();

// The preset, with a breaker that also holds first attempts on a live
// connection.
inline Options WithHoldingBreaker() {
  return RecommendedOptions().SetIdempotent().SetCircuitBreaker(
      CircuitBreaker{0.95, 10, Seconds(10), Milliseconds(250), Seconds(10)});
}

inline Backend Healthy() {
  return [](absl::Duration) { return Answers(); };
}

// Follows `script` between the two times, and is healthy otherwise.
inline Backend Between(absl::Duration from, absl::Duration until,
                       const Script& script) {
  return [=](absl::Duration time) {
    return time >= from && time < until ? script : Answers();
  };
}

struct Diary final : Observer {
  void OnCallEnd(absl::string_view, const CallSummary& call) override {
    ++reasons[call.stop_reason];
  }
  void OnHealthChange(const HealthChange& change) override {
    (change.method.empty() ? channel : methods).push_back(change.health);
  }

  std::map<StopReason, int> reasons;
  std::vector<Health> channel;
  std::vector<Health> methods;
};

// A client and its fleet, in one world.
struct FleetRun {
  // Of the calls that started in some span of time.
  struct Figures {
    double calls = 0;
    double success_rate = 0;
    double attempts_per_call = 0;
    double sent_per_call = 0;  // The attempts that left the client.
    absl::Duration slowest;
  };

  FleetRun(Options options, std::vector<Backend> backends,
           Balancer balancer = Balancer::kPickFirst, uint64_t seed = 1)
      : world(seed, World::History::kOff),
        fleet(world, balancer, std::move(backends)),
        client(world, options.AddObserver(diary), fleet) {}

  void Finish() {
    world.Run();
    EXPECT_EQ(absl::NullSafeStringView(world.failure()), "");
  }

  Figures Measure(absl::Duration from = {},
                  absl::Duration until = kForever) const {
    Figures figures;
    for (const Client::Result& call : client.results()) {
      if (call.start < from || call.start >= until) continue;
      ++figures.calls;
      figures.success_rate += call.status.ok() ? 1 : 0;
      figures.attempts_per_call += static_cast<double>(call.attempts.size());
      figures.sent_per_call += call.sent;
      figures.slowest = std::max(figures.slowest, call.latency());
    }
    figures.success_rate /= figures.calls;
    figures.attempts_per_call /= figures.calls;
    figures.sent_per_call /= figures.calls;
    return figures;
  }

  absl::Duration FirstSuccessAfter(absl::Duration time) const {
    absl::Duration first = kForever;
    for (const Client::Result& call : client.results()) {
      if (call.status.ok() && call.end > time)
        first = std::min(first, call.end);
    }
    return first - time;
  }

  int AttemptsBetween(absl::Duration from, absl::Duration until) const {
    int count = 0;
    for (const Client::Result& call : client.results()) {
      for (const absl::Duration start : call.attempts) {
        count += start >= from && start < until ? 1 : 0;
      }
    }
    return count;
  }

  const std::shared_ptr<Diary> diary = std::make_shared<Diary>();
  World world;
  Fleet fleet;
  Client client;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_FLEET_RUN_H_
