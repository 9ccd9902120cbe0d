#include "interceptor/src/transport/loop_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>

namespace grpc_retry::internal {
namespace {

constexpr size_t kLoopsAtEachDepth = 8;
// Bounded, since calls that block nothing can follow each other without end.
constexpr int kDepths = 4;
constexpr size_t kSharedLoops = kDepths * kLoopsAtEachDepth;
// These follow the shared ones. Each serves one call at a time.
constexpr size_t kLoopsToBorrow = 64;
// A loop that is blocked in a user's code must not hang a channel's destructor.
constexpr absl::Duration kLongestWaitForLoops = absl::Seconds(1);

std::atomic<ChannelId> channels_made{0};
std::atomic<int> loop_users{0};

std::deque<EventLoop>* NewLoops() {
  auto* const all = new std::deque<EventLoop>;
  for (size_t i = 0; i < kSharedLoops; ++i) {
    all->emplace_back(static_cast<int>(i / kLoopsAtEachDepth));
  }
  for (size_t i = 0; i < kLoopsToBorrow; ++i) all->emplace_back(0);
  return all;
}

std::deque<EventLoop>& Loops();

// gRPC prepares for a fork only if no other thread is inside it, and the thread
// that has just completed a call may still be.
void EndUnusedLoops() {
  if (EventLoop::ThreadDepth() > 0) return;
  const Instant limit = Instant::Now() + kLongestWaitForLoops;
  for (EventLoop& loop : Loops()) {
    if (loop.IsAttached()) continue;
    loop.EndSoon();
    loop.AwaitEnd(limit);
  }
}

std::deque<EventLoop>& Loops() {
  static std::deque<EventLoop>* loops = nullptr;
  // A forked child has none of the loops' threads, and their locks may be held.
  // So it abandons the old loops.
  [[maybe_unused]] static const int registered = [] {
    loops = NewLoops();
    return pthread_atfork(EndUnusedLoops, nullptr, [] { loops = NewLoops(); });
  }();
  return *loops;
}

}  // namespace

LoopUser::LoopUser() : id_(channels_made++) { ++loop_users; }

LoopUser::~LoopUser() {
  if (--loop_users > 0) return;
  for (EventLoop& loop : Loops()) loop.EndSoon();
  if (EventLoop::ThreadDepth() > 0) return;
  const Instant limit = Instant::Now() + kLongestWaitForLoops;
  for (EventLoop& loop : Loops()) loop.AwaitEnd(limit);
}

void SkipTime(absl::Duration time) {
  Instant::Skip(time);
  for (EventLoop& loop : Loops()) loop.LookAtTheClock();
}

Instant NextWorkOfLoops() {
  Instant next = Instant::Never();
  for (EventLoop& loop : Loops()) next = std::min(next, loop.NextWork());
  return next;
}

EventLoop* BorrowLoop() {
  for (size_t i = kSharedLoops; i < Loops().size(); ++i) {
    if (Loops()[i].AttachToBorrow()) return &Loops()[i];
  }
  return nullptr;
}

[[gnu::hot]] EventLoop* AttachToLoop(ChannelId channel, int depth) {
  static const size_t spread = std::clamp<size_t>(
      std::thread::hardware_concurrency(), 1, kLoopsAtEachDepth);
  const size_t row = std::min(depth, kDepths - 1) * kLoopsAtEachDepth;
  const auto nth = [&](size_t n) {
    return &Loops()[row + (channel + n) % kLoopsAtEachDepth];
  };
  EventLoop* best = nth(0);
  for (size_t n = 1; n < spread && best->busy(); ++n) {
    if (nth(n)->load() < best->load()) best = nth(n);
  }
  if (best->Attach()) return best;
  // Another loop may have its thread already.
  for (size_t n = 0; n < kLoopsAtEachDepth; ++n) {
    if (nth(n)->Attach()) return nth(n);
  }
  return nullptr;
}

}  // namespace grpc_retry::internal
