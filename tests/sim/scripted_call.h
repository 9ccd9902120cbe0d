#ifndef GRPC_RETRY_TESTS_SIM_SCRIPTED_CALL_H_
#define GRPC_RETRY_TESTS_SIM_SCRIPTED_CALL_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "grpc_retry/options.h"
#include "interceptor/src/call/call.h"
#include "interceptor/src/sim/fake_transport.h"

namespace grpc_retry::sim {

// One call in fake time, whose attempts follow scripts. Time starts at 0.
class ScriptedCall final : private Server,
                           private Witness,
                           private internal::Caller {
 public:
  // Attempts past the last script follow that one. `options` must have a
  // channel rule.
  ScriptedCall(const Options& options, std::vector<Script> scripts,
               internal::CallKind kind = internal::CallKind::kUnary,
               Instant deadline = Instant::Never());

  // Starts the call, asks for its status, and runs until nothing is left to do.
  void Run();

  FakeScheduler& scheduler() { return scheduler_; }
  FakeConnection& connection() { return connection_; }
  internal::Call& call() { return call_; }

  // When each attempt started, in milliseconds.
  const std::vector<double>& starts() const { return starts_; }
  CallSummary summary() const;
  // The number of the attempt whose headers the caller got.
  const std::string& headers_of() const { return headers_of_; }
  // Empty if the call kept to the contracts of its scheduler and transport.
  absl::string_view broken_contract() const {
    return absl::NullSafeStringView(world_.failure());
  }

 private:
  internal::CallConfig ConfigFor(const Options& options) const;

  Script ScriptFor(int attempt) override;
  grpc::ByteBuffer MessageFor(int attempt, int index) override;
  void OnStart(int attempt, const internal::Request& request,
               Instant deadline) override;
  void Deliver(const internal::Batch& batch,
               const internal::Answer& answer) override;
  void ConfirmWrite(const internal::Batch& /*batch*/) override {}
  void FailWrite(const internal::Batch& /*batch*/) override {}

  const std::vector<Script> scripts_;
  const std::shared_ptr<internal::ScopeState> scope_ =
      std::make_shared<internal::ScopeState>(std::nullopt);
  World world_{1, World::History::kOff};
  FakeScheduler scheduler_{world_, 0};
  FakeConnection connection_;
  FakeTransport transport_;
  internal::Call call_;
  std::vector<double> starts_;
  std::string headers_of_;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_SCRIPTED_CALL_H_
