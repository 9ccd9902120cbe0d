#ifndef GRPC_RETRY_SRC_ENGINE_LOOP_RUN_H_
#define GRPC_RETRY_SRC_ENGINE_LOOP_RUN_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "interceptor/src/engine/timeline.h"

namespace grpc_retry::internal {

// One run of a plain loop, but for its waiting. Retry and RetryAsync share it.
class LoopRun {
 public:
  // All must outlive this. `wait` takes the place of that part of `options`.
  LoopRun(const Policy& policy, const WaitOptions& wait, absl::Duration timeout,
          const RetryOptions& options);

  // Set if the loop must end before its first attempt.
  std::optional<RetryReport> EndBeforeFirstAttempt() const;
  AttemptContext BeginAttempt();
  // Says what follows. For a failure, `classify` gives the server's hint, and
  // whether it is retryable where the options do not say.
  Decision EndAttempt(absl::Status status,
                      absl::FunctionRef<AttemptOutcome()> classify);
  // With the latest attempt's status.
  RetryReport Report(StopReason reason) const {
    return {status_, counters_.tries, reason};
  }
  const Timeline& timeline() const { return timeline_; }

 private:
  const Policy& policy_;
  const RetryOptions& options_;
  const Timeline timeline_;
  const absl::Time deadline_;
  RetryCounters counters_;
  CallBudget budget_;
  absl::Status status_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_LOOP_RUN_H_
