#ifndef GRPC_RETRY_SRC_SIM_FAKE_ATTEMPT_H_
#define GRPC_RETRY_SRC_SIM_FAKE_ATTEMPT_H_

#include <optional>
#include <utility>

#include "interceptor/src/call/transport.h"
#include "interceptor/src/sim/fake_scheduler.h"
#include "interceptor/src/sim/server.h"
#include "interceptor/src/sim/witness.h"

namespace grpc_retry::sim {

// When and how a call's parent ends. The default is a call with no parent.
struct Parent {
  Instant end = Instant::Never();
  grpc::StatusCode code = grpc::CANCELLED;
};

// What the attempts of one call share.
struct CallLink {
  FakeScheduler& scheduler;
  Server& server;
  Witness& witness;
  internal::CallKind kind;
  Parent parent;
  int attempts_alive = 0;
};

// Plays a Script. Its headers hold its number under kAttemptKey, and its reply
// holds it as the debug error.
class FakeAttempt final : public internal::Attempt {
 public:
  static constexpr char kAttemptKey[] = "attempt";

  // It sends nothing until Begin.
  FakeAttempt(CallLink& link, int number, Instant deadline, Listener& listener);
  FakeAttempt(CallLink& link, int number, const Script& script,
              Instant deadline, Listener& listener)
      : FakeAttempt(link, number, deadline, listener) {
    Begin(script);
  }
  ~FakeAttempt() override;

  void Cancel() override { Abort(grpc::CANCELLED); }
  void Read() override;
  void Send(const internal::Message& message,
            grpc::WriteOptions options) override;
  void SendClose() override;
  internal::Headers CopyHeaders() override;
  internal::Reply CopyReply() override;

  void Begin(const Script& script);
  // Keeps `watch`, which is to call Begin, until the attempt ends.
  void AwaitConnection(internal::Watch watch) {
    connecting_ = std::move(watch);
  }
  // Like Cancel, with any code.
  void Abort(grpc::StatusCode code);
  // The server learns that no further message will come.
  void EndRequests();

 private:
  enum class Waiting { kNo, kForRead, kForClose };
  enum class Cause { kServer, kClient, kParent };

  void ExpireAtDeadline();
  void StepAfter(absl::Duration delay);
  void Step();
  void BeginWrite();
  void FinishWrite();
  void Expire();
  void End(grpc::StatusCode code, Cause cause);
  void CancelEvents();

  CallLink& link_;
  FakeScheduler& scheduler_;
  const int number_;
  Script script_;
  Instant deadline_;
  Listener& listener_;

  internal::Watch connecting_;
  World::EventId step_, write_, expiry_, abort_;
  Waiting waiting_ = Waiting::kNo;
  bool sent_headers_ = false;
  int messages_sent_ = 0;
  bool asked_ = false;
  bool overdue_ = false;  // It expired while a message waited for a Read.
  bool aborted_ = false;
  bool writable_ = false;
  int writes_ = 0;
  bool closing_ = false;
  bool requests_ended_ = false;
  const grpc::Status* status_ = nullptr;  // In OnEnd.
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_FAKE_ATTEMPT_H_
