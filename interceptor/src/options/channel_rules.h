// The options of one channel, as its calls see them.
#ifndef GRPC_RETRY_SRC_OPTIONS_CHANNEL_RULES_H_
#define GRPC_RETRY_SRC_OPTIONS_CHANNEL_RULES_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "interceptor/src/base/mutex.h"
#include "interceptor/src/base/per_method.h"
#include "interceptor/src/engine/budget_account.h"
#include "interceptor/src/engine/channel_health.h"
#include "interceptor/src/engine/hedge_tuner.h"
#include "interceptor/src/options/census.h"
#include "interceptor/src/options/retry_switch.h"
#include "interceptor/src/options/settings.h"

namespace grpc_retry::internal {

// Why a watched file cannot be loaded. It is empty while it can. Thread-safe.
class ConfigError {
 public:
  std::string Get() const {
    Lock lock(mu_);
    return text_;
  }
  // Returns the one that it replaces.
  std::string Exchange(std::string text) {
    Lock lock(mu_);
    return std::exchange(text_, std::move(text));
  }

 private:
  mutable Mutex mu_;
  std::string text_ ABSL_GUARDED_BY(mu_);
};

// What is fixed when a channel is made.
struct ChannelSetup {
  // As for ForChannel.
  std::shared_ptr<const Settings> from_arguments;
  // As gRPC's service config has it.
  NameTable<bool> wait_for_ready;
  // Only CreateChannel can know that gRPC's own retries are turned off.
  bool grpc_may_retry = true;
  // Null if the channel has only its own target.
  std::shared_ptr<TargetList> targets;
  std::shared_ptr<RetrySwitch> retries = std::make_shared<RetrySwitch>();
  std::shared_ptr<ConfigError> config_error = std::make_shared<ConfigError>();
};

// What a snapshot says of a channel's options. It owns none of the user's
// objects, so no destructor of theirs runs on the thread that takes a snapshot.
struct LiveConfig {
  std::shared_ptr<BudgetAccount> account;
  Protections protections;
  std::string source;
  int64_t version = 0;
  absl::Time since;
};

// What the calls of a channel share, across reloads. Thread-safe.
class ChannelState {
 public:
  explicit ChannelState(ChannelSetup setup) : setup(std::move(setup)) {}

  HedgeTuner& TunerFor(absl::string_view method);
  ChannelHealth& health();
  LiveConfig live_config() const;
  void set_live_config(LiveConfig config);

  const ChannelSetup setup;
  // These two are set before the first call. The second says whether gRPC has a
  // retry policy of its own for a method. It is empty if gRPC can have none.
  std::string target;
  std::function<bool(absl::string_view method)> grpc_retries;
  Census census;
  std::atomic<size_t> replay_bytes{0};
  std::atomic<bool> warned_of_unhedged_call{false};
  std::atomic<bool> warned_of_redirect{false};

 private:
  // These are made on first use: they are large, and many channels need
  // neither.
  std::once_flag tuners_made_;
  std::unique_ptr<PerMethod<HedgeTuner>> tuners_;
  std::once_flag health_made_;
  std::unique_ptr<ChannelHealth> health_;
  std::atomic<ChannelHealth*> known_health_{nullptr};  // Cheaper to ask.

  mutable Mutex mu_;
  LiveConfig live_config_ ABSL_GUARDED_BY(mu_);
};

// One version of the options. A call keeps the one that it began with.
struct ChannelRules {
  // Whether even a call that has no rule needs the channel's health.
  bool covers_every_call() const {
    return settings->protections.any() || state->setup.targets != nullptr ||
           settings->faults != nullptr;
  }

  std::shared_ptr<const Settings> settings;
  std::shared_ptr<BudgetAccount> account;  // If there is a budget.
  std::shared_ptr<ChannelState> state;
  size_t copy = 0;  // Which of the source's this is.
};

// Holds a channel's current rules. Each thread reads its own copy, with its own
// lock and reference count, so that calls do not contend.
class RuleSource {
 public:
  static constexpr size_t kCopies = Census::kRows;

  explicit RuleSource(std::shared_ptr<const Settings> settings,
                      ChannelSetup setup = {});

  std::shared_ptr<const ChannelRules> Current() const;
  // For one thread at a time.
  void Replace(std::shared_ptr<const Settings> settings);

 private:
  struct alignas(64) Copy {
    mutable Mutex mu;
    std::shared_ptr<const ChannelRules> rules ABSL_GUARDED_BY(mu);
  };

  void Publish(const ChannelRules& rules);

  std::array<Copy, kCopies> copies_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_CHANNEL_RULES_H_
