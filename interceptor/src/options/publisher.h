#ifndef GRPC_RETRY_SRC_OPTIONS_PUBLISHER_H_
#define GRPC_RETRY_SRC_OPTIONS_PUBLISHER_H_

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "grpc_retry/live_options.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/options/amendment.h"
#include "interceptor/src/options/channel_rules.h"

namespace grpc_retry::internal {

// What a LiveOptions holds: the settings in force, and the channels to tell
// when they change. Thread-safe.
class Publisher {
 public:
  static Publisher& Of(const LiveOptions& live) { return *live.publisher_; }

  Publisher();

  // The rules of a new channel, which follow every later change.
  std::shared_ptr<RuleSource> Subscribe(ChannelSetup setup = {});
  void Publish(const Settings& settings);
  // Publishes a config's settings, with what LiveOptions::Reload keeps.
  void Reload(const Settings& settings);
  void Amend(const Amendment& amendment);
  // A forked child has none of its parent's threads. `task` runs when it makes
  // its first channel from these options. Call this before they are shared.
  void RunInEachForkedChild(std::function<void()> task);

  std::shared_ptr<const Settings> settings();
  RetrySwitch& retries() const { return *retries_; }
  ConfigError& config_error() const { return *config_error_; }

 private:
  struct Version {
    Settings settings;  // With the amendments made.
    // Those of LiveOptions::Amend, which outlast the options.
    std::vector<Amendment> amendments;
  };

  // Replaces the version with what `change` makes of a copy. The user's code
  // runs in there, under no lock, and again if another change got in first.
  void Update(absl::FunctionRef<void(Version&)> change);
  // Returns false, and changes nothing, unless `old` is still in force.
  bool Exchange(const std::shared_ptr<const Version>& old,
                const std::shared_ptr<const Version>& next);
  static void Install(Settings settings, Version& version);

  const std::shared_ptr<RetrySwitch> retries_ = std::make_shared<RetrySwitch>();
  const std::shared_ptr<ConfigError> config_error_ =
      std::make_shared<ConfigError>();
  std::function<void()> after_fork_;
  std::atomic<pid_t> process_{0};
  Mutex mu_;
  std::shared_ptr<const Version> version_ ABSL_GUARDED_BY(mu_);
  std::vector<std::weak_ptr<RuleSource>> channels_ ABSL_GUARDED_BY(mu_);
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_PUBLISHER_H_
