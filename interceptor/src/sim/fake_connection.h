#ifndef GRPC_RETRY_SRC_SIM_FAKE_CONNECTION_H_
#define GRPC_RETRY_SRC_SIM_FAKE_CONNECTION_H_

#include <vector>

#include "interceptor/src/sim/fake_scheduler.h"

namespace grpc_retry::sim {

// The connection that the calls of one channel share. It starts up.
class FakeConnection {
 public:
  bool is_up() const { return up_; }
  void Drop() { up_ = false; }
  void Restore();

  // Runs `task` as an event of `scheduler` after the next Restore.
  internal::Watch WhenRestored(FakeScheduler& scheduler, Task task);
  // Whether that scheduler's call holds such a watch.
  bool IsWatchedBy(const FakeScheduler& scheduler) const;

 private:
  class Waiter;

  bool up_ = true;
  std::vector<Waiter*> waiters_;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_FAKE_CONNECTION_H_
