// The work that calls_benchmark can be asked to do.
#ifndef GRPC_RETRY_BENCHMARKS_CASES_H_
#define GRPC_RETRY_BENCHMARKS_CASES_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "benchmarks/contenders.h"
#include "grpcpp/channel.h"

namespace grpc_retry::bench {

// Work comes in steps, so that a round can be made as long as is wanted.
struct Case {
  // "unary/WHAT/STYLE", "throughput/WHAT/STYLE", or
  // "stream/WHAT/STYLE/SIZE/xSTREAMS".
  std::string name;
  Feature feature;
  // The calls, messages or round trips in one step.
  int units_per_step;
  // With fewer steps, a round would mostly measure its own start.
  int least_steps;
  std::function<void(const std::shared_ptr<grpc::Channel>&, int steps)> run;
};

std::vector<Case> AllCases();

}  // namespace grpc_retry::bench

#endif  // GRPC_RETRY_BENCHMARKS_CASES_H_
