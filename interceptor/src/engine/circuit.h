#ifndef GRPC_RETRY_SRC_ENGINE_CIRCUIT_H_
#define GRPC_RETRY_SRC_ENGINE_CIRCUIT_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "interceptor/src/engine/admission.h"

namespace grpc_retry::internal {

class Circuit;

// A call's place among those that are held.
struct Waiter {
  // The calls that can best spare an attempt come first, then the oldest.
  using Rank = std::tuple<bool, int, uint64_t>;

  // Makes the call ask again. It is thread-safe, and must run under no lock.
  std::function<void()> wake;
  // When the call was first held, plus the time that its attempts took since.
  Instant held_since = Instant::Never();
  // When it began to wait for a channel that is not known to be down.
  Instant connecting_since = Instant::Never();
  Circuit* circuit = nullptr;  // While it has a place.
  Rank rank{};
  absl::Duration probe_pause{};  // From the latest probe to this call's.
};

// What the circuits of one channel share.
struct HeldCalls {
  int count = 0;
  uint64_t arrivals = 0;
  std::vector<std::function<void()>> to_wake;  // Once the lock is released.
};

// The breaker's states for one method or for the connection, and the calls that
// it holds. Its owner says when it opens and closes.
//
// It has no timer. Only the first of its calls waits for the next probe or
// release, and a call is woken when it becomes the first. All methods but
// health() need the owner's lock.
class Circuit {
 public:
  // How a circuit that is holding learns that its target is back.
  enum class Test { kProbe, kWatchConnection };

  explicit Circuit(Test test) : test_(test) {}

  Health health() const { return health_.load(std::memory_order_relaxed); }
  bool is_open() const {
    const Health now = health();
    return now == Health::kHolding || now == Health::kFailing;
  }
  // Whether an attempt began before the circuit last opened or closed.
  bool Predates(const Evidence& evidence) const {
    return evidence.start < changed_at_;
  }
  const absl::Status& last_error() const { return last_error_; }
  void set_last_error(const absl::Status& error) { last_error_ = error; }

  void Open(const CircuitBreaker& breaker, Instant now);
  void Close(Instant now);
  // Makes the changes that time alone brings.
  void CatchUp(const CircuitBreaker& breaker, Instant now);
  // An attempt that was released has ended.
  void ReturnCredit();

  // The waiter has a place here afterwards only if it is held.
  Admission Admit(const Applicant& call, Waiter& waiter,
                  const CircuitBreaker& breaker, Instant now, HeldCalls& held);
  void Remove(Waiter& waiter, HeldCalls& held);
  // Follows each of the changes above.
  void Wake(HeldCalls& held);

 private:
  Admission Decide(const Applicant& call, Waiter& waiter,
                   const CircuitBreaker& breaker, Instant now, HeldCalls& held);
  Admission Release(const Applicant& call, const Waiter& waiter, Instant latest,
                    Instant now);
  Admission HoldOrProbe(const Waiter& waiter, absl::Duration open_for,
                        Instant latest, Instant now);
  bool IsFirst(const Waiter& waiter) const {
    return waiters_.begin()->second == &waiter;
  }
  void Become(Health health);

  const Test test_;
  std::atomic<Health> health_{Health::kHealthy};
  Instant outage_start_;
  bool relapsed_ = false;  // In this outage.
  Instant changed_at_;
  Instant last_asked_;
  Instant last_let_through_;  // The latest probe or release.
  bool wake_all_ = false;
  int credits_ = 0;  // Releases that need not wait.
  absl::Status last_error_;
  std::map<Waiter::Rank, Waiter*> waiters_;
  // The first waiter, if it has been woken for the present state.
  std::optional<Waiter::Rank> awake_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_CIRCUIT_H_
