#ifndef GRPC_RETRY_TESTS_SIM_RANDOM_CHANNEL_H_
#define GRPC_RETRY_TESTS_SIM_RANDOM_CHANNEL_H_

#include <array>
#include <deque>
#include <memory>

#include "grpc_retry/observer.h"
#include "interceptor/src/options/publisher.h"
#include "tests/sim/call_setup.h"

namespace grpc_retry::sim {

// The user's code that a channel's options lead to.
class UserCode : public Observer {
 public:
  virtual void BeforeRetry(std::unique_ptr<NextAttempt> next) = 0;
};

// A channel with random options, which can be reloaded.
class RandomChannel {
 public:
  static constexpr std::array<absl::string_view, 3> kMethods = {"/s/0", "/s/1",
                                                                "/s/2"};

  // What the models know of one version of the options.
  struct Version {
    std::array<KnownRule, kMethods.size()> rules;
    BudgetModel budget;
    ReplayLimits replay;
    bool has_observer = false;
  };

  explicit RandomChannel(World& world);

  void Reload();
  KnownRule DrawRule();

  Version& version() { return versions_.back(); }
  std::shared_ptr<const internal::ChannelRules> rules() const {
    return source_->Current();
  }
  FakeConnection& connection() { return connection_; }
  double& hedges_earned(int method) { return hedges_earned_[method]; }

  // Hooks and observers are shared, so they are led to the call whose event is
  // running.
  void SetRunningCall(UserCode* call) { running_call_ = call; }
  bool ReplayBytesAreExact() const {
    return state_->replay_bytes == replay_bytes_;
  }

 private:
  class Relay;

  void DrawBudget(Version& version, Options& options);

  World& world_;
  Random& random_;
  UserCode* running_call_ = nullptr;
  std::deque<Version> versions_;
  internal::Publisher publisher_;
  std::shared_ptr<internal::RuleSource> source_;
  std::shared_ptr<internal::ChannelState> state_;
  FakeConnection connection_;
  size_t replay_bytes_ = 0;
  std::array<double, kMethods.size()> hedges_earned_{};
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_RANDOM_CHANNEL_H_
