#include "interceptor/src/transport/connection_watcher.h"

#include <algorithm>
#include <utility>

#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

constexpr absl::Duration kFirstCheck = absl::Milliseconds(1);
constexpr absl::Duration kLongestCheck = absl::Milliseconds(40);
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
  Waiter(ConnectionWatcher& watcher, uint64_t id, std::shared_ptr<Task> task)
      : watcher_(watcher), id_(id), task_(std::move(task)) {}
  ~Waiter() override { watcher_.Remove(id_); }

 private:
  ConnectionWatcher& watcher_;
  const uint64_t id_;
  const std::shared_ptr<Task> task_;
};

Watch ConnectionWatcher::WhenConnected(grpc::Channel& channel,
                                       CallScheduler& call, Task task) {
  if (IsSettled(state_.Read(channel))) return nullptr;
  auto shared_task = std::make_shared<Task>(std::move(task));
  Lock lock(mu_);
  const uint64_t id = ++waiters_added_;
  waiting_.emplace(id, Waiting{&channel, call.NewTrigger(shared_task)});
  // The watcher's loop may be blocked on a call that has a deeper one.
  if (loop_ != nullptr && loop_->depth() < call.loop().depth()) Rest();
  if (loop_ == nullptr) {
    loop_ = &call.loop();
    loop_->Attach();  // It is running, so this cannot fail.
    channel_id_ = call.channel();
    CheckAfter(kFirstCheck);
  }
  return std::make_unique<Waiter>(*this, id, std::move(shared_task));
}

void ConnectionWatcher::Remove(uint64_t id) {
  Lock lock(mu_);
  if (waiting_.erase(id) > 0 && waiting_.empty()) Rest();
}

void ConnectionWatcher::CheckAfter(absl::Duration interval) {
  timer_ = loop_->PostAt(Instant::Now() + interval, channel_id_,
                         [self = shared_from_this(), round = round_, interval] {
                           self->Check(round, interval);
                         });
}

// The channel is used under the lock, because only its waiters keep it alive.
void ConnectionWatcher::Check(uint64_t round, absl::Duration interval) {
  Lock lock(mu_);
  if (round != round_) return;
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
  // On gRPC 1.51 a channel connects only as some thread polls. One that polled
  // all the time would slow the blocking calls of every channel.
  loop_->PollOnce();
  if (state == GRPC_CHANNEL_TRANSIENT_FAILURE && ReconnectIfDue(channel)) {
    return CheckAfter(kFirstCheck);
  }
  CheckAfter(std::min(interval * 3, kLongestCheck));
}

void ConnectionWatcher::Hurry(grpc::Channel& channel) {
  Lock lock(mu_);
  ReconnectIfDue(channel);
}

bool ConnectionWatcher::ReconnectIfDue(grpc::Channel& channel) {
  const Instant now = Instant::Now();
  if (backoff_ == Backoff::kUsers || now < next_reconnect_) return false;
  // Nobody has found the channel down for a while, so this is a new outage.
  if (now > next_reconnect_ + kLongestPause) outage_start_ = now;
  const absl::Duration pause =
      std::min(kShortestPause + (now - outage_start_) / 8, kLongestPause);
  next_reconnect_ = now + pause * Between(0.7, 1.1, ThreadRandom());
  grpc::experimental::ChannelResetConnectionBackoff(&channel);
  return true;
}

void ConnectionWatcher::Rest() {
  ++round_;
  loop_->Cancel(timer_);
  std::exchange(loop_, nullptr)->Detach();
}

}  // namespace grpc_retry::internal
