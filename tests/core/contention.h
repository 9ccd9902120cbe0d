// The experiment of "Exponential Backoff And Jitter" (AWS Architecture Blog,
// 2015), in simulated time.
//
// Each client must update one row. It reads the row's version, then writes,
// which succeeds only if the version is unchanged. After a failure it waits and
// starts again. Every one-way message takes |normal(10 ms, 2 ms)|.
#ifndef GRPC_RETRY_TESTS_CORE_CONTENTION_H_
#define GRPC_RETRY_TESTS_CORE_CONTENTION_H_

#include <string>
#include <vector>

#include "grpc_retry/testkit.h"

namespace grpc_retry::test {

struct Strategy {
  std::string name;
  Policy policy;
};
// The five that the experiment compares.
std::vector<Strategy> ContentionStrategies();

// Means over 100 seeded runs.
struct Contention {
  double writes = 0;
  absl::Duration time;
};
Contention SimulateContention(const Policy& policy, int clients);

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_CORE_CONTENTION_H_
