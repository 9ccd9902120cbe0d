#ifndef GRPC_RETRY_TESTS_SIM_TALLY_H_
#define GRPC_RETRY_TESTS_SIM_TALLY_H_

#include <bitset>
#include <cstdint>

namespace grpc_retry::sim {

// What some simulated calls went through.
struct Tally {
  int64_t calls = 0;
  std::bitset<32> states;        // By Call::State.
  std::bitset<32> waits;         // By PendingAttempt::Wait.
  std::bitset<32> stop_reasons;  // By StopReason.
  int64_t adaptive_hedges = 0;
  int64_t resumes = 0;

  void Add(const Tally& other) {
    calls += other.calls;
    states |= other.states;
    waits |= other.waits;
    stop_reasons |= other.stop_reasons;
    adaptive_hedges += other.adaptive_hedges;
    resumes += other.resumes;
  }
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_TALLY_H_
