#ifndef GRPC_RETRY_TESTS_SIM_SCENARIO_H_
#define GRPC_RETRY_TESTS_SIM_SCENARIO_H_

#include <cstdint>
#include <string>

#include "interceptor/src/sim/world.h"
#include "tests/sim/tally.h"

namespace grpc_retry::sim {

struct ScenarioResult {
  Tally tally;
  const char* broken_promise = nullptr;
  std::string history;
};

// Runs some dozens of random calls on one channel, while its options are
// reloaded and its connection comes and goes. The seed decides everything.
ScenarioResult RunScenario(uint64_t seed, World::History history);

// The seed, its history and the promise that it broke.
std::string DescribeFailure(uint64_t seed);

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_SCENARIO_H_
