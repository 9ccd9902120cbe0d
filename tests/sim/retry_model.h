#ifndef GRPC_RETRY_TESTS_SIM_RETRY_MODEL_H_
#define GRPC_RETRY_TESTS_SIM_RETRY_MODEL_H_

#include <optional>

#include "interceptor/src/sim/fake_scheduler.h"
#include "tests/sim/call_setup.h"

namespace grpc_retry::sim {

// How often a call has used each part of its budget's account.
struct AccountUse {
  int calls = 0;
  int successes = 0;
  int failures = 0;
  int charges = 0;  // Refused ones too.

  bool operator==(const AccountUse& other) const {
    return calls == other.calls && successes == other.successes &&
           failures == other.failures && charges == other.charges;
  }
};

// The table under "The decision" in docs/calls.md, for one call.
class RetryModel {
 public:
  struct Failed {
    grpc::StatusCode code;
    std::optional<int> pushback_ms;
    bool timed_out;
    // A cancel, the parent's end or a commit.
    std::optional<StopReason> barrier;
    std::optional<Instant> pending_due;
  };

  RetryModel(FakeScheduler& scheduler, const CallSetup& setup);

  void OnAttempt() { ++tries_; }
  void OnSuccess();
  Decision OnFailure(const Failed& failed);
  void OnProgress();

  // Whether all but the budget and an adaptive ration allow a hedge at `when`.
  bool AllowsHedge(Instant when) const;
  bool Pay();

  const AccountUse& account_use() const { return account_use_; }

 private:
  bool IsRetryable(const Failed& failed) const;
  std::optional<StopReason> LimitReached(Instant now) const;
  std::optional<StopReason> TooLate(Instant due) const;
  absl::Duration NextDelay();

  FakeScheduler& scheduler_;
  const CallSetup& setup_;
  AccountUse account_use_;
  // A resumed stream's progress restarts these.
  Instant since_;
  int tries_ = 0;
  int step_ = 0;
  std::optional<StopReason> refusal_;
  Instant pushed_back_until_;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_RETRY_MODEL_H_
