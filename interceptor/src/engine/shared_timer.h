#ifndef GRPC_RETRY_SRC_ENGINE_SHARED_TIMER_H_
#define GRPC_RETRY_SRC_ENGINE_SHARED_TIMER_H_

#include <sys/types.h>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "interceptor/src/base/instant.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

// The process's one timer for the delays of RetryAsync. Its thread runs only
// while it has tasks. Thread-safe.
class SharedTimer {
 public:
  using Id = std::pair<Instant, uint64_t>;

  static SharedTimer& Get();

  // Returns nothing if the thread cannot be started.
  std::optional<Id> RunAfter(absl::Duration delay,
                             const std::function<void()>& task);
  // Does nothing if the task has started.
  void Cancel(const Id& id);

 private:
  void Run();
  // Waits for it. Returns null once the thread is to end.
  std::function<void()> NextTask();

  Mutex mu_;
  std::condition_variable changed_;
  std::map<Id, std::function<void()>> tasks_ ABSL_GUARDED_BY(mu_);
  uint64_t tasks_added_ ABSL_GUARDED_BY(mu_) = 0;
  // The process in which its thread is running, if any. A forked child has
  // none.
  pid_t running_in_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_SHARED_TIMER_H_
