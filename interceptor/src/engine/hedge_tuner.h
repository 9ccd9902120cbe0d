#ifndef GRPC_RETRY_SRC_ENGINE_HEDGE_TUNER_H_
#define GRPC_RETRY_SRC_ENGINE_HEDGE_TUNER_H_

#include <cstddef>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/time/time.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

// Chooses one method's hedging delay from its recent latencies, and rations its
// hedges. Thread-safe.
class HedgeTuner {
 public:
  // Notes how long a call waited for its answer, which earns `max_extra_load`
  // of a hedge.
  void Record(absl::Duration latency, double max_extra_load);

  // Infinite until enough calls have been recorded.
  absl::Duration delay() const;

  // Pays for one hedge, if enough was earned. This holds the extra load down
  // while the delay is catching up with a rise in latency.
  bool TrySpend();

 private:
  mutable Mutex mu_;
  std::vector<absl::Duration> latencies_ ABSL_GUARDED_BY(mu_);  // A ring.
  size_t recorded_ ABSL_GUARDED_BY(mu_) = 0;
  absl::Duration delay_ ABSL_GUARDED_BY(mu_) = absl::InfiniteDuration();
  double earned_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_HEDGE_TUNER_H_
