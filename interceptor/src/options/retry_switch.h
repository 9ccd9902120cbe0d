#ifndef GRPC_RETRY_SRC_OPTIONS_RETRY_SWITCH_H_
#define GRPC_RETRY_SRC_OPTIONS_RETRY_SWITCH_H_

#include <atomic>
#include <functional>
#include <list>

#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

// The kill switch of LiveOptions::SetRetriesEnabled. Thread-safe.
class RetrySwitch {
 public:
  class Watch;

  bool is_on() const { return on_; }
  void TurnOn();
  void TurnOff();

 private:
  using Tasks = std::list<std::function<void()>>;

  Mutex mu_;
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
