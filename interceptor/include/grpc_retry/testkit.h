// Helpers for testing code that retries. They need neither gRPC nor GoogleTest.
// See also testkit/mock_retrier.h and testkit/scripted_server.h.
#ifndef GRPC_RETRY_TESTKIT_H_
#define GRPC_RETRY_TESTKIT_H_

#include <memory>
#include <mutex>
#include <random>
#include <vector>

#include "absl/random/bit_gen_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "grpc_retry/retry.h"

namespace grpc_retry::testkit {

// A generator that repeats for a given seed.
//
//   SeededRandom random(42);
//   Delays(policy, 10, random);
using SeededRandom = std::mt19937_64;

// The delays of one call that always fails, at most `limit` of them, without
// waiting. Attempts take no time. Each use draws fresh randomness unless it is
// given a generator.
std::vector<absl::Duration> Delays(const Policy& policy, int limit);
std::vector<absl::Duration> Delays(const Policy& policy, int limit,
                                   absl::BitGenRef random);

// A clock that moves only when told to, or when slept on. Thread-safe.
class FakeClock final : public Clock {
 public:
  explicit FakeClock(absl::Time start = absl::UnixEpoch()) : now_(start) {}

  absl::Time Now() override;
  // Moves the clock by `delay` unless cancelled, and returns at once.
  void Sleep(absl::Duration delay, const Cancellation& cancellation) override;
  bool is_fake() const override { return true; }
  void Advance(absl::Duration time);

 private:
  std::mutex mu_;
  absl::Time now_;  // Guarded by mu_.
};

// Runs the function once, with no delay.
std::unique_ptr<Retrier> NewOnceRetrier();

// These never run the function. They report one attempt that ended in `error`,
// and then kOutOfTries or kOutOfTime.
std::unique_ptr<Retrier> NewOutOfTriesRetrier(absl::Status error);
std::unique_ptr<Retrier> NewOutOfTimeRetrier(absl::Status error);

}  // namespace grpc_retry::testkit

#endif  // GRPC_RETRY_TESTKIT_H_
