#ifndef GRPC_RETRY_SRC_OPTIONS_RETRY_SWITCH_H_
#define GRPC_RETRY_SRC_OPTIONS_RETRY_SWITCH_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>

#include "absl/functional/function_ref.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

// The kill switch. Retries are on unless code, the options in force or a
// watched file has thrown it, and none can undo what another did. Thread-safe.
class RetrySwitch {
 public:
  class Watch;

  bool is_on() const { return on_; }
  void SetFromCode(bool thrown);
  void SetFromWatchedFile(bool thrown);
  // Versions may come out of order, and the newest counts.
  void SetFromConfig(bool thrown, int64_t version);

 private:
  using Tasks = std::list<std::function<void()>>;
  struct Causes {
    bool code = false;
    bool watched_file = false;
    bool config = false;
    int64_t config_version = 0;
  };

  // Runs `change` under the lock, and tells the watchers if the switch is off.
  void Update(absl::FunctionRef<void(Causes&)> change);

  Mutex mu_;
  Causes causes_ ABSL_GUARDED_BY(mu_);
  std::atomic<bool> on_{true};  // It changes under mu_.
  Tasks watchers_ ABSL_GUARDED_BY(mu_);
};

// Runs a task if the switch is off, and whenever it is turned off. The task
// runs on any thread, under no lock, and maybe just after this is destroyed.
class RetrySwitch::Watch {
 public:
  Watch(RetrySwitch& retries, const std::function<void()>& task);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  RetrySwitch& switch_;
  Tasks::iterator place_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_RETRY_SWITCH_H_
