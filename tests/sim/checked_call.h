#ifndef GRPC_RETRY_TESTS_SIM_CHECKED_CALL_H_
#define GRPC_RETRY_TESTS_SIM_CHECKED_CALL_H_

#include <memory>
#include <optional>
#include <vector>

#include "interceptor/src/call/call.h"
#include "interceptor/src/sim/fake_transport.h"
#include "tests/sim/call_model.h"
#include "tests/sim/own_call.h"
#include "tests/sim/random_caller.h"
#include "tests/sim/random_channel.h"
#include "tests/sim/random_server.h"
#include "tests/sim/tally.h"

namespace grpc_retry::sim {

// Joins a real Call to a random caller and server, and to the model that checks
// it. The call starts at once.
class CheckedCall final : private World::Probe,
                          private RandomCaller::Stub,
                          private internal::Caller,
                          private OwnCall::Client,
                          private UserCode {
 public:
  struct Traffic {
    int methods;  // How many of the channel's are in use.
    int failure_percent;
  };

  CheckedCall(World& world, int id, RandomChannel& channel,
              const Traffic& traffic, Tally& tally);

  // For when no event is left.
  void ExpectFinished();

 private:
  class AccountSpy;

  CallSetup DrawSetup();
  internal::CallConfig MakeConfig();
  void Begin();
  void CheckNothingIsLeft();
  void CheckRecords();

  void BeforeEvent() override;
  void AfterEvent() override;

  void Start(internal::Request request) override;
  void Receive(const internal::Batch& batch) override;
  void Send(const internal::Batch& batch, internal::Write write) override;
  void Cancel() override;

  void Deliver(const internal::Batch& batch,
               const internal::Answer& answer) override;
  void ConfirmWrite(const internal::Batch& batch) override;
  void FailWrite(const internal::Batch& batch) override;

  void OnReceived(const internal::Batch& batch, bool got_message) override;
  void OnWritten(bool ok) override;
  void OnOwnFinish(grpc::StatusCode code) override;
  void ReceiveFromCall(const internal::Batch& batch) override;
  void SendToCall(const internal::Batch& batch, internal::Write write) override;

  void BeforeRetry(std::unique_ptr<NextAttempt> next) override;
  void OnAttemptEnd(absl::string_view method,
                    const AttemptRecord& attempt) override;
  void OnCallEnd(absl::string_view method, const CallSummary& call) override;

  RandomChannel& channel_;
  Tally& tally_;
  Random& random_;
  FakeScheduler scheduler_;

  const int method_;
  std::shared_ptr<const internal::ChannelRules>
      rules_;  // Until the call has it.
  std::shared_ptr<internal::ScopeState> scope_;
  std::unique_ptr<KnownRule> scopes_rule_;
  bool has_observer_ = false;
  Instant callers_deadline_ = Instant::Never();
  const CallSetup setup_;

  CallModel model_;
  RandomServer server_;
  RandomCaller caller_;
  FakeTransport transport_;
  bool starts_own_attempt_ = false;
  bool cancelled_ = false;
  std::unique_ptr<OwnCall> own_;
  std::unique_ptr<internal::Call> call_;
  std::vector<std::unique_ptr<NextAttempt>> held_by_hook_;

  std::weak_ptr<const internal::ChannelRules> calls_rules_;
  AccountUse account_use_;
  CallRecord observed_;
  bool ended_ = false;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_CHECKED_CALL_H_
