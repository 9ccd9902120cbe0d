#ifndef GRPC_RETRY_SRC_TRANSPORT_LOOP_POOL_H_
#define GRPC_RETRY_SRC_TRANSPORT_LOOP_POOL_H_

#include "interceptor/src/transport/event_loop.h"

namespace grpc_retry::internal {

// One channel's use of the process's event loops. When the last of these is
// destroyed the loops' threads end, so that gRPC can shut down.
class LoopUser {
 public:
  LoopUser();
  LoopUser(const LoopUser&) = delete;
  LoopUser& operator=(const LoopUser&) = delete;
  ~LoopUser();

  ChannelId id() const { return id_; }

 private:
  const ChannelId id_;
};

// Attaches to a loop for one of `channel`'s calls, and returns it, or null if
// no thread can start. `depth` is the ThreadDepth where the call was made.
//
// Channels have different loops as far as there are enough, and a busy channel
// spreads over as many as there are cores. A call that is made on a loop's
// thread gets a deeper loop, since that thread may be blocked on the call, as
// when another interceptor fetches a token.
EventLoop* AttachToLoop(ChannelId channel, int depth);

// A loop that serves no other call, after its AttachToBorrow. Null if all such
// are in use.
EventLoop* BorrowLoop();

// For the test kit: Instant::Skip, with every loop made to notice.
void SkipTime(absl::Duration time);
// The earliest EventLoop::NextWork.
Instant NextWorkOfLoops();

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_LOOP_POOL_H_
