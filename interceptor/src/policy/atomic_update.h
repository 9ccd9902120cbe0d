#ifndef GRPC_RETRY_SRC_POLICY_ATOMIC_UPDATE_H_
#define GRPC_RETRY_SRC_POLICY_ATOMIC_UPDATE_H_

#include <atomic>

namespace grpc_retry::internal {

// Replaces `value` with `change(value)`, and says whether that changed it. No
// change means no write, so that healthy calls only read shared state.
template <typename T, typename Change>
bool AtomicUpdate(std::atomic<T>& value, Change change) {
  T before = value.load(std::memory_order_relaxed);
  for (T after = change(before); after != before; after = change(before)) {
    if (value.compare_exchange_weak(before, after, std::memory_order_relaxed)) {
      return true;
    }
  }
  return false;
}

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_POLICY_ATOMIC_UPDATE_H_
