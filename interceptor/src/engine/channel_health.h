#ifndef GRPC_RETRY_SRC_ENGINE_CHANNEL_HEALTH_H_
#define GRPC_RETRY_SRC_ENGINE_CHANNEL_HEALTH_H_

#include <atomic>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/random/bit_gen_ref.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/base/per_method.h"
#include "interceptor/src/engine/circuit.h"
#include "interceptor/src/engine/steering.h"
#include "interceptor/src/engine/throttle.h"

namespace grpc_retry::internal {

// Only ChannelHealth looks inside.
struct MethodHealth {
  Circuit circuit{Circuit::Test::kProbe};
  TrackRecord record;
  Throttle throttle;
  Health announced = Health::kHealthy;
};

// The health of one channel's target, fed by all of its attempts: whether an
// attempt may start, and where it goes. It reads no clock. Thread-safe; a
// successful call to a healthy target takes no lock.
class ChannelHealth {
 public:
  struct Change {
    std::string method;  // Empty for the channel.
    Health health;
    absl::Status last_error;
  };

  // One call's side of each exchange.
  struct Client {
    const Protections& protections;
    absl::string_view method_name;
    MethodHealth& method;
    // Hears the channel's changes in order, under no lock. They may be another
    // call's doing.
    absl::FunctionRef<void(const Change&)> on_change;
  };

  MethodHealth& ForMethod(absl::string_view name) { return methods_[name]; }

  // Whether a first attempt may go to the primary without asking.
  bool IsClear(const Protections& protections,
               const MethodHealth& method) const;

  // A waiter that is held must stay where it is, until it has been given
  // another verdict or has left.
  Admission Admit(const Client& client, const Applicant& call, Waiter& waiter,
                  Instant now, absl::BitGenRef random);
  void Leave(const Client& client, Waiter& waiter);

  Steering::Choice Pick(Steering::Purpose purpose, Instant now);
  // The spare has failed to connect.
  void RecordSpareDown(Instant now);
  void DisableSteering();

  void Record(const Client& client, const Evidence& evidence);
  Health connection() const { return connection_.health(); }
  // Each state but kHealthy, as last announced. The channel's has no name.
  std::map<std::string, Health> Troubles();

 private:
  Admission AdmitToConnection(const Client& client, const Applicant& call,
                              Waiter& waiter, Instant now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  Admission AdmitToMethod(const Client& client, const Applicant& call,
                          Waiter& waiter, Instant now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void RecordInCircuits(const Client& client, const Evidence& evidence)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void NoteChanges(const Client& client) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Runs `change` under the lock, then wakes and tells whoever it concerns.
  void Update(const Client& client, absl::FunctionRef<void()> change);
  std::optional<Change> NextChange();

  Mutex mu_;  // Guards what these three do not mark as thread-safe.
  PerMethod<MethodHealth> methods_;
  Circuit connection_{Circuit::Test::kWatchConnection};
  Steering steering_;

  RecentCount failures_to_connect_ ABSL_GUARDED_BY(mu_);
  HeldCalls held_ ABSL_GUARDED_BY(mu_);
  Health announced_ ABSL_GUARDED_BY(mu_) = Health::kHealthy;
  absl::Status primary_error_ ABSL_GUARDED_BY(mu_);
  std::deque<Change> changes_ ABSL_GUARDED_BY(mu_);
  bool announcing_ ABSL_GUARDED_BY(mu_) = false;  // Some thread is.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_CHANNEL_HEALTH_H_
