// Runs one scenario through the real state machine, in fake time.
#ifndef GRPC_RETRY_TOOLS_SIMULATION_H_
#define GRPC_RETRY_TOOLS_SIMULATION_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "grpc_retry/options.h"
#include "tools/scenarios.h"

namespace grpc_retry::internal {

struct Figures {
  // The calls and the attempts that started in one `step` of the timeline.
  struct Slice {
    int64_t calls = 0;
    int64_t successes = 0;
    int64_t attempts = 0;
  };

  double success_rate = 0;
  double attempts_per_call = 0;
  // By name, such as "p99". They count the calls that failed too.
  std::vector<std::pair<std::string, absl::Duration>> latencies;
  double peak_attempts_per_second = 0;
  // From Scenario::RecoveryStart until the last call that fails, or that takes
  // 200 ms, has started. It is infinite if such calls go on to the run's end.
  std::optional<absl::Duration> time_to_recover;
  std::map<StopReason, int64_t> stop_reasons;
  absl::Duration step;
  std::vector<Slice> timeline;
};

// `on_progress` is told how many calls have started, now and then.
absl::StatusOr<Figures> RunScenario(
    const Scenario& scenario, const Options& options, const std::string& method,
    absl::FunctionRef<void(int64_t)> on_progress);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_TOOLS_SIMULATION_H_
