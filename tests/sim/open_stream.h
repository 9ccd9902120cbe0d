#ifndef GRPC_RETRY_TESTS_SIM_OPEN_STREAM_H_
#define GRPC_RETRY_TESTS_SIM_OPEN_STREAM_H_

#include <functional>
#include <memory>
#include <optional>

#include "grpc_retry/options.h"
#include "interceptor/src/call/call.h"
#include "interceptor/src/sim/fake_transport.h"
#include "tests/sim/payload.h"

namespace grpc_retry::sim {

// What the streams of one channel share, in fake time that starts at 0.
struct StreamChannel {
  explicit StreamChannel(const Options& options, uint64_t seed = 1)
      : world(seed, World::History::kOff),
        rules(std::make_shared<internal::Settings>(
            internal::Settings::Of(options))) {}

  absl::Duration now() const { return world.now().since_origin(); }
  // For a stream under the channel's rule, with no deadline.
  internal::RetryState NewRetryState(internal::CallKind kind) const {
    const auto current = rules.Current();
    return {{current, nullptr, current->settings->FindRule("/s/m"), {}},
            kind,
            Instant::Never(),
            world.now()};
  }
  void DisconnectFor(absl::Duration time) {
    connection.Drop();
    world.Schedule(world.now() + time, [this] { connection.Restore(); });
  }

  World world;
  FakeConnection connection;
  const internal::RuleSource rules;
};

// A server stream of numbered messages, under ResumeAfterLastPayload. It fails
// the run if its reader gets a message twice, or misses one.
class OpenStream final : private Server,
                         private Witness,
                         private internal::Caller {
 public:
  struct Plan {
    std::function<Script(int attempt)> script;
    Verdict verdict = Verdict::kDeliver;  // Of every message.
    // How long the reader waits before each read.
    std::function<absl::Duration()> pause = [] { return absl::Duration(); };
    std::function<void(int attempt)> after_attempt = [](int) {};
  };

  OpenStream(StreamChannel& channel, Plan plan)
      : plan_(std::move(plan)),
        scheduler_(channel.world, 0),
        transport_({scheduler_, *this, *this, kKind, {}}, channel.connection),
        call_(channel.NewRetryState(kKind), scheduler_, transport_, *this) {
    internal::Request request;
    request.message = {Payload{0, -1}.ToBytes(), {}};
    call_.Start(std::move(request));
    ReadLater();
  }

  int attempts() const { return attempts_; }
  int messages_read() const { return read_; }
  // Empty until the stream has ended.
  std::optional<grpc::StatusCode> code() const { return code_; }

 private:
  static constexpr auto kKind = internal::CallKind::kServerStream;

  void ReadLater() {
    scheduler_.After(plan_.pause(), [this] {
      call_.Receive({nullptr, /*wants_headers=*/false, /*wants_message=*/true});
    });
  }

  void OnStart(int attempt, const internal::Request& request,
               Instant /*deadline*/) override {
    attempts_ = attempt;
    first_ = Payload::From(request.message.bytes()).index + 1;
  }
  Script ScriptFor(int attempt) override { return plan_.script(attempt); }
  grpc::ByteBuffer MessageFor(int attempt, int index) override {
    return Payload{attempt, first_ + index, 0, plan_.verdict}.ToBytes();
  }
  void OnEnd(int attempt, const internal::AttemptResult& /*result*/) override {
    plan_.after_attempt(attempt);
  }

  void Deliver(const internal::Batch& /*batch*/,
               const internal::Answer& answer) override {
    if (answer.message == nullptr) {
      code_ = answer.reply->status.error_code();
      return;
    }
    scheduler_.Expect(Payload::From(*answer.message).index == read_++,
                      "the reader gets each message once, in order");
    ReadLater();
  }
  void ConfirmWrite(const internal::Batch& /*batch*/) override {}
  void FailWrite(const internal::Batch& /*batch*/) override {}

  const Plan plan_;
  FakeScheduler scheduler_;
  FakeTransport transport_;
  internal::Call call_;
  int attempts_ = 0;
  int first_ = 0;  // The first message of the latest attempt.
  int read_ = 0;
  std::optional<grpc::StatusCode> code_;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_OPEN_STREAM_H_
