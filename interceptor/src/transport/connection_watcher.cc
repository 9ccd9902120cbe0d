#include "interceptor/src/transport/connection_watcher.h"

#include <algorithm>
#include <utility>

#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/transport/timespec.h"

namespace grpc_retry::internal {
namespace {

// A watch of gRPC's cannot be cancelled, and keeps gRPC from shutting down. So
// each has this deadline, and is made again if calls still wait.
constexpr absl::Duration kLongestWatch = absl::Milliseconds(100);
// gRPC's own pause between connection attempts grows to two minutes. Ours
// grows by an eighth of the outage so far, between these two.
constexpr absl::Duration kShortestPause = absl::Milliseconds(250);
constexpr absl::Duration kLongestPause = absl::Seconds(3);

bool IsSettled(grpc_connectivity_state state) {
  return state == GRPC_CHANNEL_READY || state == GRPC_CHANNEL_SHUTDOWN;
}

}  // namespace

class ConnectionWatcher::Waiter final : public Registration {
 public:
  Waiter(std::shared_ptr<ConnectionWatcher> watcher,
         std::shared_ptr<grpc::Channel> channel, uint64_t id,
         std::shared_ptr<Task> task)
      : watcher_(std::move(watcher)),
        channel_(std::move(channel)),
        id_(id),
        task_(std::move(task)) {}
  ~Waiter() override { watcher_->Remove(id_); }

 private:
  const std::shared_ptr<ConnectionWatcher> watcher_;
  const std::shared_ptr<grpc::Channel> channel_;
  const uint64_t id_;
  const std::shared_ptr<Task> task_;
};

// The tag of one watch of gRPC's. It owns itself. Its lease keeps the loop
// polling, without which a channel of gRPC 1.51 does not connect.
class ConnectionWatcher::StateChange final : public EventLoop::Tag {
 public:
  StateChange(std::shared_ptr<ConnectionWatcher> watcher, EventLoop& loop,
              ChannelId channel, uint64_t round)
      : Tag(channel),
        watcher_(std::move(watcher)),
        lease_(loop, EventLoop::Lease::Purpose::kWaiting),
        round_(round) {}

  void OnEvent(bool /*changed*/) override {
    const std::unique_ptr<StateChange> self(this);
    watcher_->OnStateChange(round_);
  }

 private:
  const std::shared_ptr<ConnectionWatcher> watcher_;
  const EventLoop::Lease lease_;
  const uint64_t round_;
};

Watch ConnectionWatcher::WhenConnected(std::shared_ptr<grpc::Channel> channel,
                                       CallScheduler& call, Task task) {
  if (IsSettled(state_.Read(*channel))) return nullptr;
  auto shared_task = std::make_shared<Task>(std::move(task));
  Lock lock(mu_);
  const uint64_t id = ++waiters_added_;
  waiting_.emplace(id, Waiting{channel.get(), call.NewTrigger(shared_task)});
  // The watcher's loop may be blocked on a call that has a deeper one.
  if (loop_ != nullptr && loop_->depth() < call.loop().depth()) Rest();
  if (loop_ == nullptr) {
    loop_ = &call.AttachToSharedLoop();
    channel_id_ = call.channel();
    Check();
  }
  return std::make_unique<Waiter>(shared_from_this(), std::move(channel), id,
                                  std::move(shared_task));
}

void ConnectionWatcher::Remove(uint64_t id) {
  Lock lock(mu_);
  if (waiting_.erase(id) > 0 && waiting_.empty()) Rest();
}

void ConnectionWatcher::OnStateChange(uint64_t round) {
  Lock lock(mu_);
  if (round == round_) Check();
}

// The channel is used under the lock, because only its waiters keep it alive.
void ConnectionWatcher::Check() {
  grpc::Channel& channel = *waiting_.begin()->second.channel;
  const grpc_connectivity_state state = state_.Peek(channel);
  if (IsSettled(state)) {
    for (auto& [id, waiting] : waiting_) {
      loop_->Post(channel_id_, std::move(waiting.trigger));
    }
    waiting_.clear();
    next_reconnect_ = Instant();
    return Rest();
  }
  if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) ReconnectIfDue(channel);
  const absl::Duration to_reconnect = next_reconnect_ - Instant::Now();
  EventLoop::Tag* const tag =
      new StateChange(shared_from_this(), *loop_, channel_id_, round_);
  channel.NotifyOnStateChange(
      state,
      TimespecAfter(to_reconnect > absl::ZeroDuration()
                        ? std::min(to_reconnect, kLongestWatch)
                        : kLongestWatch),
      loop_->queue(), tag);
}

void ConnectionWatcher::Hurry(grpc::Channel& channel) {
  Lock lock(mu_);
  ReconnectIfDue(channel);
}

void ConnectionWatcher::ReconnectIfDue(grpc::Channel& channel) {
  const Instant now = Instant::Now();
  if (backoff_ == Backoff::kUsers || now < next_reconnect_) return;
  // Nobody has found the channel down for a while, so this is a new outage.
  if (now > next_reconnect_ + kLongestPause) outage_start_ = now;
  const absl::Duration pause =
      std::min(kShortestPause + (now - outage_start_) / 8, kLongestPause);
  next_reconnect_ = now + pause * Between(0.7, 1.1, ThreadRandom());
  grpc::experimental::ChannelResetConnectionBackoff(&channel);
}

void ConnectionWatcher::Rest() {
  ++round_;
  std::exchange(loop_, nullptr)->Detach();
}

}  // namespace grpc_retry::internal
