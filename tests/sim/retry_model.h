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
  enum class Progress { kNone, kHeartbeat, kFull };
  struct Failed {
    grpc::StatusCode code;
    std::optional<int> pushback_ms;
    bool timed_out;
    // A cancel, the parent's end or a commit.
    std::optional<StopReason> barrier;
    std::optional<Instant> pending_due;
    Progress progress = Progress::kNone;
    bool unsent = false;
    bool got_message = false;
  };

  RetryModel(FakeScheduler& scheduler, const CallSetup& setup);

  void OnAttempt() { ++tries_; }
  void OnSuccess();
  Decision OnFailure(const Failed& failed);
  void ForgiveTime(absl::Duration time) { since_ = since_ + time; }

  // Whether all but the budget and an adaptive ration allow a hedge at `when`.
  bool AllowsHedge(Instant when) const;
  bool Pay();
  // Whether a stream's retry is waiting for the budget.
  bool is_in_debt() const { return debt_.has_value(); }
  // These two return whether the manual allows what the call has done.
  bool OnRetryStarts();
  bool OnRefund(Instant latest_start);
  // Pays for the retry that is waiting, if the budget can.
  bool PayDebt();

  const AccountUse& account_use() const { return account_use_; }

 private:
  void OnProgress(Progress progress);
  void Refund();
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
  int heartbeats_ = 0;

  bool has_progressed_ = false;
  // For the latest retry, until it is refunded. Never, if it went unpaid.
  std::optional<Instant> paid_;
  int thousandths_taken_ = 0;  // By the latest failure.
  bool was_steady_ = false;    // The latest attempt has counted as a success.
  bool expects_refund_ = false;
  struct Debt {
    Instant since;
    Instant last_asked;
  };
  std::optional<Debt> debt_;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_RETRY_MODEL_H_
