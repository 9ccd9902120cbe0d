#ifndef GRPC_RETRY_SRC_ENGINE_RECENT_COUNT_H_
#define GRPC_RETRY_SRC_ENGINE_RECENT_COUNT_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "interceptor/src/base/instant.h"
#include "interceptor/src/policy/atomic_update.h"

namespace grpc_retry::internal {

// Counts the events of the last `window`, which is at least 20 ms, without a
// lock. A change of window forgets the earlier events.
class RecentCount {
 public:
  void Add(Instant now, absl::Duration window) {
    const uint32_t tick = Tick(now, window);
    AtomicUpdate(slots_[tick % kSlots], [tick](uint64_t slot) {
      return (TickOf(slot) == tick ? slot : uint64_t{tick} << 32) + 1;
    });
  }

  // Takes back an Add, if that is still counted.
  void Remove(Instant added, absl::Duration window) {
    const uint32_t tick = Tick(added, window);
    AtomicUpdate(slots_[tick % kSlots], [tick](uint64_t slot) {
      return slot > uint64_t{tick} << 32 && TickOf(slot) == tick ? slot - 1
                                                                 : slot;
    });
  }

  double Total(Instant now, absl::Duration window) const {
    const uint32_t tick = Tick(now, window);
    double total = 0;
    for (const uint64_t slot : slots_) {
      // Another thread may have read its clock one tick after `now`.
      const uint32_t age = tick + 1 - TickOf(slot);
      if (age <= kSlots) total += static_cast<uint32_t>(slot);
    }
    return total;
  }

  void Clear() {
    for (std::atomic<uint64_t>& slot : slots_) slot = 0;
  }

 private:
  static constexpr uint32_t kSlots = 20;

  static uint32_t Tick(Instant now, absl::Duration window) {
    return static_cast<uint32_t>(absl::ToInt64Milliseconds(now.since_origin()) /
                                 (absl::ToInt64Milliseconds(window) / kSlots));
  }
  static uint32_t TickOf(uint64_t slot) {
    return static_cast<uint32_t>(slot >> 32);
  }

  // A tick in the high half, and its count in the low half.
  std::array<std::atomic<uint64_t>, kSlots> slots_{};
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_RECENT_COUNT_H_
