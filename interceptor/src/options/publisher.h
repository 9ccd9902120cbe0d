#ifndef GRPC_RETRY_SRC_OPTIONS_PUBLISHER_H_
#define GRPC_RETRY_SRC_OPTIONS_PUBLISHER_H_

#include <memory>
#include <vector>

#include "grpc_retry/live_options.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/options/channel_rules.h"

namespace grpc_retry::internal {

// What a LiveOptions holds: the settings in force, and the channels to tell
// when they change. Thread-safe.
class Publisher {
 public:
  static Publisher& Of(const LiveOptions& live) { return *live.publisher_; }

  // The rules of a new channel, which follow every later Publish.
  std::shared_ptr<RuleSource> Subscribe();
  void Publish(const Settings& settings);
  std::shared_ptr<const Settings> settings();

 private:
  Mutex mu_;
  std::shared_ptr<const Settings> settings_ ABSL_GUARDED_BY(mu_);
  std::vector<std::weak_ptr<RuleSource>> channels_ ABSL_GUARDED_BY(mu_);
  size_t next_sweep_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_PUBLISHER_H_
