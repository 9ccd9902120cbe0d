#include "tools/scenarios.h"

#include <algorithm>
#include <array>

#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

using Kind = Scenario::Kind;

// The spike's times, and its rate and the server's as multiples of the usual.
constexpr double kSpikeFrom = 3;
constexpr double kSpikeUntil = 5;
constexpr double kSpikeLoad = 1000 / 350.0;
constexpr double kCapacity = 500 / 350.0;

constexpr std::array<Scenario, 6> kScenarios = {{
    {"flaky", Kind::kFlaky, 20'000, 1000, 0.15, {}},
    {"restart", Kind::kRestart, 600, 50, {}, absl::Seconds(4)},
    {"outage", Kind::kOutage, 12'000, 100, {}, absl::Seconds(60)},
    {"slow-tail", Kind::kSlowTail, 10'000, 1000, 0.02, {}},
    {"spike", Kind::kSpike, 6550, 350, {}, {}},
    {"sick-backend", Kind::kSickBackend, 6600, 300, 1.0, {}},
}};

sim::Backend Sometimes(double share, const sim::Script& script,
                       absl::Duration from, sim::Random& random) {
  return [=, &random](absl::Duration time) {
    return time >= from && Between(0, 1, random) < share ? script
                                                         : sim::Answers();
  };
}

}  // namespace

absl::Span<const Scenario> AllScenarios() { return kScenarios; }

absl::Duration Scenario::StartOf(int64_t index) const {
  double seconds = static_cast<double>(index) / rate;
  if (kind == Kind::kSpike) {
    const double hurried = std::clamp(seconds - kSpikeFrom, 0.0,
                                      (kSpikeUntil - kSpikeFrom) * kSpikeLoad);
    seconds -= hurried * (1 - 1 / kSpikeLoad);
  }
  return absl::Nanoseconds(static_cast<int64_t>(seconds * 1e9));
}

std::vector<sim::Backend> Scenario::Backends(sim::Random& random) const {
  const sim::Backend healthy = [](absl::Duration) { return sim::Answers(); };
  const double share = failure_rate.value_or(0);
  switch (kind) {
    case Kind::kFlaky:
      return {Sometimes(share, sim::Fails(), {}, random)};
    case Kind::kSlowTail:
      return {
          Sometimes(share, sim::Answers(absl::Milliseconds(200)), {}, random)};
    case Kind::kSpike:
      return {sim::Queueing(absl::Seconds(1) / (rate * kCapacity))};
    case Kind::kSickBackend:
      return {Sometimes(share, sim::Fails(), kTroubleStart, random), healthy,
              healthy};
    default:
      return {healthy};
  }
}

std::optional<absl::Duration> Scenario::RecoveryStart() const {
  if (down_for) return kTroubleStart + *down_for;
  if (kind == Kind::kSpike) return absl::Seconds(kSpikeUntil);
  if (kind == Kind::kSickBackend) return kTroubleStart;
  return std::nullopt;
}

}  // namespace grpc_retry::internal
