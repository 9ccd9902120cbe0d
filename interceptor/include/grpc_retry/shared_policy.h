// Policies whose delay follows the health of an endpoint, across all the calls
// that use them. Copies share one state, which is safe to use from many
// threads. A permanent failure leaves it as it is. Neither policy ever stops:
// wrap it in MaxTries or MaxElapsed. This header needs no gRPC.
#ifndef GRPC_RETRY_SHARED_POLICY_H_
#define GRPC_RETRY_SHARED_POLICY_H_

#include <limits>
#include <memory>

#include "absl/random/bit_gen_ref.h"
#include "absl/time/time.h"
#include "grpc_retry/policy.h"

namespace grpc_retry {

// The first failure waits `initial`. Each further one doubles the delay, up to
// `max`, and each success halves it, down to `initial`.
Policy AdaptiveBackoff(absl::Duration initial, absl::Duration max);

// Chooses a delay from a count of recent errors. With a count of n and
// t = base * 2^n, the delay is 0 for n = 0, `max` if t is above `max`, and
// otherwise uniform in [t / factor, t].
//
//   // 2-4s, 4-8s, 8-16s, 16-32s, 32-64s, then 64s.
//   ErrorCountBackoff errors(2, absl::Seconds(2), absl::Seconds(64), 1);
//   Policy policy = MaxTries(errors.policy(), 5);
class ErrorCountBackoff {
 public:
  // A recovery step with which one success resets the count.
  static constexpr int kReset = std::numeric_limits<int>::max();

  // A factor below 1, or NaN, means 1. A base below 1 ns means 1 ns, and a
  // recovery step below 0 means 0.
  ErrorCountBackoff(double factor, absl::Duration base, absl::Duration max,
                    int recovery_step);

  // A policy that counts each outcome here, and waits DelayFor(count()).
  Policy policy() const;

  // Adds 1 to the count, up to floor(log2(max / base)) + 1.
  void Increment();
  // Takes the recovery step off the count, down to 0.
  void Decrement();
  int count() const;

  absl::Duration DelayFor(int count) const;
  absl::Duration DelayFor(int count, absl::BitGenRef random) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_SHARED_POLICY_H_
