// The troubles that `grpc-retry simulate` puts a config through.
#ifndef GRPC_RETRY_TOOLS_SCENARIOS_H_
#define GRPC_RETRY_TOOLS_SCENARIOS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "interceptor/src/sim/fleet.h"

namespace grpc_retry::internal {

struct Scenario {
  enum class Kind {
    kFlaky,
    kRestart,
    kOutage,
    kSlowTail,
    kSpike,
    kSickBackend
  };

  // When call `index`, from 0, starts.
  absl::Duration StartOf(int64_t index) const;
  // They draw on `random`, which must outlive them.
  std::vector<sim::Backend> Backends(sim::Random& random) const;
  // When the trouble is over, or for a sick backend when it begins. Empty if it
  // is the same throughout.
  std::optional<absl::Duration> RecoveryStart() const;

  absl::string_view name;
  Kind kind;
  int64_t calls;
  double rate;  // Calls a second.
  // Each is empty if the scenario has no such thing.
  std::optional<double> failure_rate;
  std::optional<absl::Duration> down_for;
  absl::Duration deadline = absl::Seconds(10);
  uint64_t seed = 1;
};

// When a server goes down, or a backend falls sick.
inline constexpr absl::Duration kTroubleStart = absl::Seconds(2);

// Each with its defaults.
absl::Span<const Scenario> AllScenarios();

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_TOOLS_SCENARIOS_H_
