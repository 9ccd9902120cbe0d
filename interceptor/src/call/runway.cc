#include "interceptor/src/call/runway.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "interceptor/src/policy/atomic_update.h"

namespace grpc_retry::internal {
namespace {

constexpr absl::Duration kFirstCheck = absl::Milliseconds(1);
constexpr absl::Duration kLongestCheck = absl::Milliseconds(40);
constexpr int64_t kReconnectMillis = 250;
// The wait ends this long before the deadline, so that an attempt can still
// fetch the connection's real error.
constexpr absl::Duration kLastAttemptMargin = absl::Milliseconds(100);

// gRPC's own pause between connection attempts grows to two minutes. However
// many calls wait, this cuts it short only once in kReconnectMillis.
void Reconnect(grpc::Channel& channel, ChannelState& state, absl::Time now) {
  const int64_t millis = absl::ToUnixMillis(now);
  if (AtomicUpdate(state.last_reconnect, [millis](int64_t last) {
        return std::abs(millis - last) >= kReconnectMillis ? millis : last;
      })) {
    grpc::experimental::ChannelResetConnectionBackoff(&channel);
  }
}

}  // namespace

// It may outlive the call, on any thread, so it only gathers the changes.
class Runway::HookedAttempt final : public NextAttempt {
 public:
  explicit HookedAttempt(const Runway& runway)
      : loop_(runway.loop_),
        runway_(runway.awaiting_hook_),
        number_(runway.judge_.attempts() + 1),
        last_status_(runway.last_status_),
        metadata_(runway.opening_.metadata),
        credentials_(runway.opening_.credentials) {}

  ~HookedAttempt() override {
    loop_.Post([weak = std::move(runway_), metadata = std::move(metadata_),
                credentials = std::move(credentials_)] {
      if (weak.expired()) return;
      Runway& runway = **weak.lock();
      runway.opening_.metadata = metadata;
      runway.opening_.credentials = credentials;
      runway.Clear();
    });
  }

  int number() const override { return number_; }
  const grpc::Status& last_status() const override { return last_status_; }

  void SetMetadata(const std::string& key, const std::string& value) override {
    metadata_.erase(key);
    metadata_.emplace(key, value);
  }
  void SetCredentials(
      std::shared_ptr<grpc::CallCredentials> credentials) override {
    credentials_ = std::move(credentials);
  }

 private:
  EventLoop& loop_;
  std::weak_ptr<Runway*> runway_;
  const int number_;
  const grpc::Status last_status_;
  Metadata metadata_;
  std::shared_ptr<grpc::CallCredentials> credentials_;
};

Runway::Runway(Listener& listener, EventLoop& loop, const Judge& judge,
               Opening& opening)
    : listener_(listener),
      loop_(loop),
      judge_(judge),
      opening_(opening),
      timer_(loop),
      connection_wait_left_(judge.rule().wait_for_connection) {}

void Runway::Begin(absl::Duration delay, const grpc::Status& last_status) {
  const absl::Time now = absl::Now();
  if (busy_) delay = std::max(delay, not_before_ - now);
  Cancel();
  busy_ = true;
  not_before_ = now + delay;
  if (judge_.rule().before_retry && !last_status.ok()) {
    last_status_ = last_status;
  }
  if (delay <= absl::ZeroDuration()) return AwaitConnection();
  if (listener_.channel().GetState(/*try_to_connect=*/false) !=
      GRPC_CHANNEL_READY) {
    KeepPolling();
  }
  listener_.OnHeld();
  timer_.Set(delay, [this] { AwaitConnection(); });
}

void Runway::Cancel() {
  busy_ = false;
  timer_.Cancel();
  lease_.reset();
  awaiting_hook_.reset();
}

// On gRPC 1.51 a channel reconnects only while some thread polls.
void Runway::KeepPolling() {
  lease_.emplace(loop_, EventLoop::Lease::Purpose::kWaiting);
}

void Runway::AwaitConnection() {
  if (connection_wait_left_ <= absl::ZeroDuration()) return AskHook();
  CheckConnection(absl::Now(), kFirstCheck);
}

// A watch on the channel's state cannot be cancelled, so this asks instead.
void Runway::CheckConnection(absl::Time since, absl::Duration interval) {
  const absl::Time now = absl::Now();
  connection_wait_left_ -= now - since;
  const absl::Duration margin =
      std::min(kLastAttemptMargin, (judge_.deadline() - judge_.start()) / 4);
  const absl::Duration left =
      std::min(connection_wait_left_, judge_.deadline() - margin - now);
  grpc::Channel& channel = listener_.channel();
  const grpc_connectivity_state state =
      channel.GetState(/*try_to_connect=*/true);
  if (state == GRPC_CHANNEL_READY || state == GRPC_CHANNEL_SHUTDOWN ||
      left <= absl::ZeroDuration()) {
    return AskHook();
  }
  if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) {
    Reconnect(channel, *judge_.terms().channel->state, now);
  }
  KeepPolling();
  listener_.OnHeld();
  timer_.Set(std::min(interval, left), [this, now, interval] {
    CheckConnection(now, std::min(interval * 2, kLongestCheck));
  });
}

void Runway::AskHook() {
  const auto& hook = judge_.rule().before_retry;
  if (!hook || judge_.attempts() == 0) return Clear();
  listener_.OnHeld();
  awaiting_hook_ = std::make_shared<Runway*>(this);
  hook(std::make_unique<HookedAttempt>(*this));
}

void Runway::Clear() {
  Cancel();
  listener_.OnCleared();
}

}  // namespace grpc_retry::internal
