#include "interceptor/src/transport/connection_state.h"

#include "grpc/support/time.h"
#include "grpcpp/completion_queue.h"

namespace grpc_retry::internal {

// A watch for a change from a state that the channel is not in. It ends as soon
// as gRPC gets to it, which is after the update that gRPC is making.
class ConnectionState::Barrier {
 public:
  explicit Barrier(grpc::Channel& channel) {
    channel.NotifyOnStateChange(GRPC_CHANNEL_SHUTDOWN, limit_, &queue_, this);
  }

  // gRPC aborts if a queue is destroyed with an event in it.
  ~Barrier() {
    queue_.Shutdown();
    while (TakeEvent(gpr_inf_future(GPR_CLOCK_MONOTONIC))) {
    }
  }

  // Returns whether the update is over. Past the limit it does not block.
  bool Wait() { return TakeEvent(limit_); }

 private:
  // All readers share this limit, since they may be on the very threads that
  // gRPC needs for the watch. The watch's own deadline does not bound that.
  static constexpr int kLongestWaitMillis = 100;

  bool TakeEvent(gpr_timespec limit) {
    void* tag = nullptr;  // gRPC's type for it.
    bool ok = false;
    return queue_.AsyncNext(&tag, &ok, limit) ==
           grpc::CompletionQueue::GOT_EVENT;
  }

  const gpr_timespec limit_ =
      gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                   gpr_time_from_millis(kLongestWaitMillis, GPR_TIMESPAN));
  grpc::CompletionQueue queue_;
};

ConnectionState::ConnectionState() = default;
ConnectionState::~ConnectionState() = default;

grpc_connectivity_state ConnectionState::Peek(grpc::Channel& channel) {
  const grpc_connectivity_state state =
      channel.GetState(/*try_to_connect=*/true);
  if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) has_failed_ = true;
  return state;
}

grpc_connectivity_state ConnectionState::Read(grpc::Channel& channel) {
  const grpc_connectivity_state state = Peek(channel);
  if (state != GRPC_CHANNEL_READY || !has_failed_) return state;
  Lock lock(mu_);
  if (!has_failed_) return state;
  if (barrier_ == nullptr) barrier_ = std::make_unique<Barrier>(channel);
  if (barrier_->Wait()) {
    barrier_.reset();
    has_failed_ = false;
  }
  return state;
}

}  // namespace grpc_retry::internal
