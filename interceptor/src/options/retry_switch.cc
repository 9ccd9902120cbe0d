#include "interceptor/src/options/retry_switch.h"

namespace grpc_retry::internal {

void RetrySwitch::SetFromCode(bool thrown) {
  Update([&](Causes& causes) { causes.code = thrown; });
}

void RetrySwitch::SetFromWatchedFile(bool thrown) {
  Update([&](Causes& causes) { causes.watched_file = thrown; });
}

void RetrySwitch::SetFromConfig(bool thrown, int64_t version) {
  Update([&](Causes& causes) {
    if (version < causes.config_version) return;
    causes.config = thrown;
    causes.config_version = version;
  });
}

void RetrySwitch::Update(absl::FunctionRef<void(Causes&)> change) {
  Tasks due;
  {
    Lock lock(mu_);
    change(causes_);
    on_ = !causes_.code && !causes_.watched_file && !causes_.config;
    if (!on_) due = watchers_;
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
