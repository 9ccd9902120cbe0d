#ifndef GRPC_RETRY_TESTS_SIM_CALL_MODEL_H_
#define GRPC_RETRY_TESTS_SIM_CALL_MODEL_H_

#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "grpc_retry/call_scope.h"
#include "interceptor/src/call/call.h"
#include "interceptor/src/sim/witness.h"
#include "tests/sim/call_setup.h"
#include "tests/sim/request_model.h"
#include "tests/sim/response_model.h"
#include "tests/sim/retry_model.h"

namespace grpc_retry::sim {

// What the manual promises of one call. It is told of each event just before
// the call is, works out what must follow, and fails the run if the call does
// anything else, or anything less.
class CallModel final : public Witness {
 public:
  // The metadata in which a hook leaves the number that OnHook returned.
  static constexpr char kHookKey[] = "hook";

  CallModel(FakeScheduler& scheduler, const CallSetup& setup);

  // Checks that nothing fell due in the time since the last event.
  void BeforeEvent();
  // Checks what the event did.
  void AfterEvent(const internal::Call& call, const AccountUse& account_use);

  // From the caller.
  void OnCallStart();
  void OnReceive(const internal::Batch& batch);
  void OnSendBatch(const internal::Batch& batch, const internal::Write& write);
  void OnCallerCancel();

  // From the caller's own attempt, which is attempt 1.
  void OnOwnStart();
  void OnWrite(const internal::Write& write);
  // Each returns whether the caller may have what has arrived.
  bool OnOwnHeaders();
  bool OnOwnMessage(const Payload& message) { return Accept(1, message); }
  void OnOwnExpire();

  // To the caller.
  void OnDelivered(const internal::Batch& batch,
                   const internal::Answer& answer) {
    responses_.OnDelivered(batch, answer);
  }
  void OnWriteDone(const internal::Batch& batch, bool ok);

  // To the rule's hook, and the budget.
  int OnHook(const NextAttempt& next);
  void OnHookReleased(int hook);
  void OnCharge(int charges_so_far, bool granted);
  void OnRefund();

  void OnStart(int attempt, const internal::Request& request,
               Instant deadline) override;
  void OnCancel(int attempt) override;
  void OnRead(int attempt) override;
  void OnSend(int attempt, const internal::Message& message) override;
  void OnSendClose(int /*attempt*/) override { requests_.OnSendClose(); }
  void OnHeaders(int attempt) override;
  void OnMessage(int attempt, const grpc::ByteBuffer& message) override;
  void OnWritable(int attempt, bool ok) override;
  void OnEnd(int attempt, const internal::AttemptResult& result) override;
  void OnParentEnd(grpc::StatusCode code) override;

  // Empty until the outcome is chosen.
  const std::optional<Ending>& ending() const { return ending_; }
  bool is_done() const { return phase_ == Phase::kClosing && running_ == 0; }
  // Makes the model keep the record that observers and scopes must see.
  void KeepRecord() { record_.emplace(); }
  // Once the call is done.
  CallRecord Record() const;
  int hedges() const { return hedges_; }
  int resumes() const { return resumes_; }

 private:
  enum class Phase { kUnstarted, kOpen, kDelivering, kClosing };
  enum class Standing { kWanted, kTimedOut, kDismissed };

  struct Try {
    Instant start;
    bool hedge = false;
    bool running = true;
    Standing standing = Standing::kWanted;
    bool cancelled = false;
    bool has_headers = false;
    bool got_message = false;
    bool ever_asked = false;
    bool asked = false;
    Instant timeout = Instant::Never();

    bool is_wanted() const { return running && standing == Standing::kWanted; }
  };
  // An attempt that is allowed and paid for, and so must start.
  struct Owed {
    Instant due;
    bool hedge = false;
    int hook = 0;
    bool hook_holds_it = false;
    bool reader_holds_it = false;
  };

  const Rule& rule() const { return setup_.known->rule; }
  Instant now() { return scheduler_.Now(); }
  Try& at(int attempt) { return tries_[attempt - 1]; }
  int attempts() const { return static_cast<int>(tries_.size()); }
  bool own_is_wanted() const { return has_own_ && tries_[0].is_wanted(); }
  bool is_resumable() const {
    return rule().resume && StreamsReplies(setup_.kind);
  }
  bool can_resume() const {
    return is_resumable() && !hook_missed_message_ && !is_complete_ &&
           requests_.written() <= 1;
  }
  void Expect(bool kept, const char* promise) {
    scheduler_.Expect(kept, promise);
  }

  void CheckOwedAttempt(absl::Duration elapsed);
  void CheckPromptness();
  void CheckAttempts();
  void CheckWrite();
  void ExpectReadyToStart();

  void Begin(const Try& attempt);
  bool Accept(int attempt, const Payload& message);
  void ShareHeadersIfAsked();
  void Choose(int winner);
  void Commit(StopReason reason);
  RetryModel::Progress TakeProgress(int attempt);
  std::optional<StopReason> Barrier(bool parent_ended, grpc::StatusCode code);
  void Follow(int attempt, grpc::StatusCode code, const Decision& decision);
  void DismissAllBut(int attempt);
  void Interrupt(grpc::StatusCode code);
  void Conclude(const Ending& ending);

  FakeScheduler& scheduler_;
  const CallSetup& setup_;
  RetryModel retry_;
  RequestModel requests_;
  ResponseModel responses_;

  Phase phase_ = Phase::kUnstarted;
  std::optional<Ending> ending_;
  std::optional<StopReason> commit_;
  absl::InlinedVector<Try, 4> tries_;
  int running_ = 0;
  bool has_own_ = false;
  std::optional<Owed> owed_;
  Instant next_hedge_ = Instant::Never();
  int hedges_ = 0;
  int hooks_ = 0;
  grpc::StatusCode last_failure_ = grpc::OK;

  Instant last_event_;
  Instant cancelled_at_ = Instant::Never();
  // Until then, the caller or the lack of a thread kept the call from ending.
  Instant excused_until_;
  absl::Duration time_connecting_;
  absl::Duration time_in_backoff_;

  // What the resume hook has seen.
  std::optional<Payload> resume_after_;
  bool hook_missed_message_ = false;
  bool is_complete_ = false;
  RetryModel::Progress progress_ = RetryModel::Progress::kNone;
  int resumes_ = 0;

  struct WriteResult {
    bool sends_message;
    bool ok;
  };
  std::optional<WriteResult> write_result_;
  std::optional<std::vector<AttemptRecord>> record_;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_CALL_MODEL_H_
