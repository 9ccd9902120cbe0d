#ifndef GRPC_RETRY_TESTS_SIM_OUTAGE_RUN_H_
#define GRPC_RETRY_TESTS_SIM_OUTAGE_RUN_H_

#include "tests/sim/fleet_run.h"

namespace grpc_retry::sim {

enum class Outage { kNoConnection, kProxyAnswers, kServerAnswers };
inline const auto kOutages = testing::Values(
    Outage::kNoConnection, Outage::kProxyAnswers, Outage::kServerAnswers);

// A run whose one server is down between the two times.
struct OutageRun : FleetRun {
  OutageRun(Outage outage, absl::Duration from, absl::Duration until,
            const Options& options = WithHoldingBreaker(), uint64_t seed = 1)
      : FleetRun(
            options,
            {Between(from, until,
                     outage == Outage::kProxyAnswers ? BadGateway() : Fails())},
            Balancer::kPickFirst, seed),
        changes(outage == Outage::kNoConnection ? diary->channel
                                                : diary->methods) {
    if (outage == Outage::kNoConnection) client.Disconnect(from, until);
  }

  const std::vector<Health>& changes;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_OUTAGE_RUN_H_
