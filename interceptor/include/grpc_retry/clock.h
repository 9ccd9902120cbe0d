// Time and cancellation, for the loops in retry.h. This header needs no gRPC.
#ifndef GRPC_RETRY_CLOCK_H_
#define GRPC_RETRY_CLOCK_H_

#include <memory>

#include "absl/time/time.h"

namespace grpc_retry {
namespace internal {
class CancelWatch;
}  // namespace internal

// A flag that is set once, from any thread. Copies share it.
class Cancellation {
 public:
  Cancellation();
  // There is no move: an object that shares no flag would be unusable.
  Cancellation(const Cancellation&) = default;
  Cancellation& operator=(const Cancellation&) = default;

  // Sets the flag, and wakes every waiter. Calling it again does nothing.
  void Cancel() const;
  bool cancelled() const;
  // Blocks until cancelled, for at most `timeout`. Returns cancelled().
  bool WaitFor(absl::Duration timeout) const;

 private:
  friend class internal::CancelWatch;
  struct State;
  std::shared_ptr<State> state_;
};

// A source of time. testkit::FakeClock is one that never really waits.
class Clock {
 public:
  // The real clock. It is never destroyed.
  static Clock& System();

  virtual ~Clock() = default;
  virtual absl::Time Now() = 0;
  // Returns after `delay`, or as soon as `cancellation` is cancelled.
  virtual void Sleep(absl::Duration delay,
                     const Cancellation& cancellation) = 0;
  // Whether Sleep returns at once. RetryAsync calls it only then, and otherwise
  // waits on its own timer.
  virtual bool is_fake() const { return false; }
};

}  // namespace grpc_retry

#endif  // GRPC_RETRY_CLOCK_H_
