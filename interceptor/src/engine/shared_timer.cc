#include "interceptor/src/engine/shared_timer.h"

#include <unistd.h>
#include <algorithm>

#include "interceptor/src/base/thread.h"

namespace grpc_retry::internal {

SharedTimer& SharedTimer::Get() {
  static auto* const timer = new SharedTimer;
  return *timer;
}

std::optional<SharedTimer::Id> SharedTimer::RunAfter(
    absl::Duration delay, const std::function<void()>& task) {
  Lock lock(mu_);
  if (running_in_ != getpid() && !StartThread([this] { Run(); }))
    return std::nullopt;
  running_in_ = getpid();
  const Id id(Instant::Now() + delay, ++tasks_added_);
  const auto added = tasks_.emplace(id, task).first;
  if (added == tasks_.begin()) changed_.notify_one();
  return id;
}

void SharedTimer::Cancel(const Id& id) {
  decltype(tasks_)::node_type destroyed_after_the_lock;
  Lock lock(mu_);
  destroyed_after_the_lock = tasks_.extract(id);
}

void SharedTimer::Run() {
  while (const std::function<void()> task = NextTask()) task();
}

std::function<void()> SharedTimer::NextTask() {
  // It lingers for this long, so that one loop's delays share a thread.
  constexpr absl::Duration kLongestWait = absl::Milliseconds(250);
  Lock lock(mu_);
  for (bool was_empty = false; !(was_empty && tasks_.empty());) {
    was_empty = tasks_.empty();
    const absl::Duration wait =
        was_empty ? kLongestWait : tasks_.begin()->first.first - Instant::Now();
    if (wait <= absl::ZeroDuration()) {
      return std::move(tasks_.extract(tasks_.begin()).mapped());
    }
    changed_.wait_for(lock,
                      absl::ToChronoNanoseconds(std::min(wait, kLongestWait)));
  }
  running_in_ = 0;
  return nullptr;
}

}  // namespace grpc_retry::internal
