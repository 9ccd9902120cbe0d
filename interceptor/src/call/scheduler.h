#ifndef GRPC_RETRY_SRC_CALL_SCHEDULER_H_
#define GRPC_RETRY_SRC_CALL_SCHEDULER_H_

#include <functional>
#include <memory>

#include "absl/random/bit_gen_ref.h"
#include "interceptor/src/base/instant.h"

namespace grpc_retry::internal {

using Task = std::function<void()>;

// Stands for a task that is to run later, as one of the call's events. Once the
// registration is destroyed the task never runs. The task may destroy it.
class Registration {
 public:
  virtual ~Registration() = default;
};
using Timer = std::unique_ptr<Registration>;
using Watch = std::unique_ptr<Registration>;

// One call's time, randomness and thread. It gives the call one event at a
// time, and never from inside one of these methods.
class Scheduler {
 public:
  // Runs a task as one of the call's events, or drops it if the call is gone.
  // It may be used on any thread, and may outlive the call.
  using Poster = std::function<void(Task)>;

  virtual Instant Now() = 0;
  virtual absl::BitGenRef random() = 0;

  // Finds the call a thread, unless it has one. Returns false if there is none
  // to be had. The call needs a thread for RunAt, NewPoster and its transport.
  virtual bool Attach() = 0;
  // Gives the thread back, if the call has one.
  virtual void Detach() = 0;

  virtual Timer RunAt(Instant when, Task task) = 0;
  virtual Poster NewPoster() = 0;

 protected:
  ~Scheduler() = default;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_SCHEDULER_H_
