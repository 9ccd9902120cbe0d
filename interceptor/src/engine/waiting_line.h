#ifndef GRPC_RETRY_SRC_ENGINE_WAITING_LINE_H_
#define GRPC_RETRY_SRC_ENGINE_WAITING_LINE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "interceptor/src/engine/admission.h"

namespace grpc_retry::internal {

class WaitingLine;

// A call's place among those that are held.
struct Waiter {
  // Its priority, and then the order of its arrival. The lowest is first.
  using Rank = std::pair<int64_t, uint64_t>;

  // Makes the call ask again. It is thread-safe, and must run under no lock.
  std::function<void()> wake;
  // When the call was first held, plus the time that its attempts took since.
  Instant held_since = Instant::Never();
  WaitingLine* line = nullptr;  // While it has a place.
  Rank rank{};
  size_t bytes = 0;
  absl::Duration probe_pause{};  // From the latest probe to this call's.
};

// What the lines of one channel share.
struct HeldCalls {
  int count = 0;
  size_t bytes = 0;
  uint64_t arrivals = 0;
  std::vector<std::function<void()>> to_wake;  // Once the lock is released.
};

// The calls that wait for one thing: the connection, or one method's circuit.
// When that is back, they leave at the pace of the server's answers.
//
// It has no timer. Only the first call waits for its turn, and a call is woken
// when it becomes the first. It needs its owner's lock.
class WaitingLine {
 public:
  // Up to `at_once` of the calls that it has let go may be in flight.
  explicit WaitingLine(int at_once) : at_once_(at_once) {}

  bool empty() const { return waiters_.empty(); }
  bool Has(const Waiter& waiter) const { return waiter.line == this; }
  bool IsFirst(const Waiter& waiter) const {
    return waiters_.begin()->second == &waiter;
  }

  // Returns false if the channel holds too many calls or bytes already.
  bool Join(Waiter& waiter, int64_t priority, size_t bytes,
            const CircuitBreaker& limits, Instant now, HeldCalls& held);
  // From whichever line it is in, if any.
  static void Leave(Waiter& waiter, HeldCalls& held);
  // The waiter has been given this answer. It keeps its place only if it is
  // held.
  void NoteAnswer(Waiter& waiter, const Admission& answer, HeldCalls& held);

  void StartRelease(Instant now);
  // Lets a waiter go if it is its turn, and if `pay` is empty or returns true.
  Admission TakeTurn(const Waiter& waiter, const std::function<bool()>& pay,
                     Instant latest, Instant now);
  // An attempt that was let go has ended.
  void ReturnCredit();

  // Each makes calls ask again, at the next CollectWakeUps.
  void WakeFirst() { awake_.reset(); }
  void WakeAll() { wake_all_ = true; }
  // Follows every change.
  void CollectWakeUps(HeldCalls& held);

 private:
  const int at_once_;
  int credits_ = 0;  // Releases that need not wait.
  Instant last_release_;
  bool wake_all_ = false;
  std::map<Waiter::Rank, Waiter*> waiters_;
  // The first waiter, if it has asked or been woken since the latest change.
  std::optional<Waiter::Rank> awake_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_WAITING_LINE_H_
