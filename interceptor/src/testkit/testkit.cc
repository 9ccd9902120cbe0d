#include "grpc_retry/testkit.h"

#include <utility>

#include "absl/random/random.h"

namespace grpc_retry::testkit {
namespace {

class StoppedRetrier final : public Retrier {
 public:
  StoppedRetrier(absl::Status error, StopReason reason)
      : report_{std::move(error), 1, reason} {}

  RetryReport Run(Function /*function*/) const override { return report_; }

 private:
  const RetryReport report_;
};

}  // namespace

std::vector<absl::Duration> Delays(const Policy& policy, int limit) {
  absl::BitGen random;
  return Delays(policy, limit, random);
}

std::vector<absl::Duration> Delays(const Policy& policy, int limit,
                                   absl::BitGenRef random) {
  FakeClock clock;
  WaitOptions options;
  options.clock = &clock;
  options.random.emplace(random);
  Cursor cursor(policy, options);
  std::vector<absl::Duration> delays;
  for (int i = 0; i < limit; ++i) {
    const Decision next = cursor.Next();
    if (next.stop_reason()) break;
    delays.push_back(next.delay());
    clock.Advance(next.delay());
  }
  return delays;
}

absl::Time FakeClock::Now() {
  std::lock_guard lock(mu_);
  return now_;
}

void FakeClock::Sleep(absl::Duration delay, const Cancellation& cancellation) {
  if (!cancellation.cancelled()) Advance(delay);
}

void FakeClock::Advance(absl::Duration time) {
  std::lock_guard lock(mu_);
  now_ += time;
}

std::unique_ptr<Retrier> NewOnceRetrier() { return NewRetrier(Never()); }

std::unique_ptr<Retrier> NewOutOfTriesRetrier(absl::Status error) {
  return std::make_unique<StoppedRetrier>(std::move(error),
                                          StopReason::kOutOfTries);
}

std::unique_ptr<Retrier> NewOutOfTimeRetrier(absl::Status error) {
  return std::make_unique<StoppedRetrier>(std::move(error),
                                          StopReason::kOutOfTime);
}

}  // namespace grpc_retry::testkit
