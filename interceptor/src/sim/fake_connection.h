#ifndef GRPC_RETRY_SRC_SIM_FAKE_CONNECTION_H_
#define GRPC_RETRY_SRC_SIM_FAKE_CONNECTION_H_

#include <list>

#include "interceptor/src/engine/admission.h"
#include "interceptor/src/sim/fake_scheduler.h"

namespace grpc_retry::sim {

// The connection that the calls of one route share. It starts up.
class FakeConnection {
 public:
  using State = internal::Connectivity;

  State state() const { return state_; }
  bool is_up() const { return state_ == State::kConnected; }
  void Become(State state);
  void Drop() { Become(State::kFailed); }
  void Restore() { Become(State::kConnected); }

  // Each runs `task` as an event of `scheduler`. The first waits until it is
  // up, and the second until it is either up or down.
  internal::Watch WhenRestored(FakeScheduler& scheduler, Task task);
  internal::Watch WhenSettled(FakeScheduler& scheduler, Task task);
  // Whether that scheduler's call holds such a watch.
  bool IsWatchedBy(const FakeScheduler& scheduler) const;

 private:
  class Waiter;
  enum class Awaits { kUp, kUpOrDown };

  State state_ = State::kConnected;
  std::list<Waiter*> waiters_;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_FAKE_CONNECTION_H_
