#ifndef GRPC_RETRY_SRC_TRANSPORT_CONNECTION_WATCHER_H_
#define GRPC_RETRY_SRC_TRANSPORT_CONNECTION_WATCHER_H_

#include <cstdint>
#include <map>
#include <memory>

#include "grpcpp/channel.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/transport/call_scheduler.h"
#include "interceptor/src/transport/connection_state.h"

namespace grpc_retry::internal {

// Watches one channel's connection for all the calls that wait for it, and
// makes the channel try again sooner than gRPC would. Thread-safe.
class ConnectionWatcher
    : public std::enable_shared_from_this<ConnectionWatcher> {
 public:
  // Whose choice the pause between connection attempts is.
  enum class Backoff { kOurs, kUsers };

  explicit ConnectionWatcher(Backoff backoff) : backoff_(backoff) {}

  ConnectionState& state() { return state_; }
  // For a channel that has failed to connect: makes it try again if that is
  // due.
  void Hurry(grpc::Channel& channel);
  // As Transport::WhenConnected. The tasks run in the order of their arrival.
  Watch WhenConnected(std::shared_ptr<grpc::Channel> channel,
                      CallScheduler& call, Task task);

 private:
  class Waiter;
  class StateChange;
  struct Waiting {
    grpc::Channel* channel;
    Task trigger;
  };

  void Remove(uint64_t id);
  void OnStateChange(uint64_t round);
  void Check() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void ReconnectIfDue(grpc::Channel& channel)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Rest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const Backoff backoff_;
  ConnectionState state_;
  Mutex mu_;  // Before the loop's.
  std::map<uint64_t, Waiting> waiting_ ABSL_GUARDED_BY(mu_);
  uint64_t waiters_added_ ABSL_GUARDED_BY(mu_) = 0;
  // These are set while any call waits.
  EventLoop* loop_ ABSL_GUARDED_BY(mu_) = nullptr;  // Attached to.
  ChannelId channel_id_ ABSL_GUARDED_BY(mu_) = 0;
  // Tells gRPC's latest watch from one that nobody wants any more.
  uint64_t round_ ABSL_GUARDED_BY(mu_) = 0;
  Instant outage_start_ ABSL_GUARDED_BY(mu_);
  Instant next_reconnect_ ABSL_GUARDED_BY(mu_);
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_CONNECTION_WATCHER_H_
