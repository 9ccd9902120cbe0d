#include "interceptor/src/options/retry_switch.h"

namespace grpc_retry::internal {

void RetrySwitch::TurnOn() {
  Lock lock(mu_);
  on_ = true;
}

void RetrySwitch::TurnOff() {
  Tasks due;
  {
    Lock lock(mu_);
    on_ = false;
    due = watchers_;
  }
  for (const std::function<void()>& task : due) task();
}

RetrySwitch::Watch::Watch(RetrySwitch& retries,
                          const std::function<void()>& task)
    : switch_(retries) {
  {
    Lock lock(switch_.mu_);
    place_ = switch_.watchers_.insert(switch_.watchers_.end(), task);
    if (switch_.on_) return;
  }
  task();
}

RetrySwitch::Watch::~Watch() {
  Lock lock(switch_.mu_);
  switch_.watchers_.erase(place_);
}

}  // namespace grpc_retry::internal
