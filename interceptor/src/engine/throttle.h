#ifndef GRPC_RETRY_SRC_ENGINE_THROTTLE_H_
#define GRPC_RETRY_SRC_ENGINE_THROTTLE_H_

#include <atomic>

#include "absl/random/bit_gen_ref.h"
#include "interceptor/src/engine/admission.h"
#include "interceptor/src/engine/recent_count.h"

namespace grpc_retry::internal {

// The client-side throttling of Google's SRE book, for one method. is_active
// and AddAccept are thread-safe, and the rest needs the owner's lock.
class Throttle {
 public:
  // Whether it was rejecting some calls when it last looked.
  bool is_active() const { return active_.load(std::memory_order_relaxed); }

  void AddAccept(const AdaptiveThrottling& config, Instant now) {
    accepts_.Add(now, config.window);
  }
  void AddRejection(const AdaptiveThrottling& config, Instant now);
  // Whether a new call is to fail without being sent.
  bool Rejects(const AdaptiveThrottling& config, Instant now,
               absl::BitGenRef random);

 private:
  double UpdateChance(const AdaptiveThrottling& config, Instant now);

  // Attempts count when they end, so a burst that is in flight is not taken for
  // rejected.
  RecentCount accepts_;
  RecentCount rejections_;  // By the server, and here.
  std::atomic<bool> active_{false};
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_THROTTLE_H_
