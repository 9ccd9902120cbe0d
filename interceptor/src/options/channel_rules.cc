#include "interceptor/src/options/channel_rules.h"

#include <algorithm>
#include <utility>

namespace grpc_retry::internal {
namespace {

// Keeps the reference counts of two copies out of one cache line.
struct alignas(64) PaddedRules : ChannelRules {};

// Which copy a thread reads: the one with the fewest living threads.
class Seat {
 public:
  Seat() : place_(std::min_element(taken.begin(), taken.end())) { ++*place_; }
  ~Seat() { --*place_; }
  size_t index() const { return place_ - taken.begin(); }

 private:
  using Counts = std::array<std::atomic<int>, RuleSource::kCopies>;
  static inline Counts taken{};
  const Counts::iterator place_;
};

ChannelRules Succeed(const ChannelRules& previous,
                     std::shared_ptr<const Settings> settings) {
  ChannelRules next{ForChannel(std::move(settings),
                               previous.state->setup.from_arguments.get()),
                    nullptr, previous.state};
  if (next.settings->budget) {
    next.account =
        BudgetAccount::Open(*next.settings->budget, previous.account.get());
  }
  return next;
}

}  // namespace

HedgeTuner& ChannelState::TunerFor(absl::string_view method) {
  std::call_once(tuners_made_,
                 [&] { tuners_ = std::make_unique<PerMethod<HedgeTuner>>(); });
  return (*tuners_)[method];
}

[[gnu::hot]] ChannelHealth& ChannelState::health() {
  if (known_health_.load(std::memory_order_acquire) == nullptr) {
    std::call_once(health_made_, [&] {
      health_ = std::make_unique<ChannelHealth>(setup.targets);
      known_health_.store(health_.get(), std::memory_order_release);
    });
  }
  return *health_;
}

LiveConfig ChannelState::live_config() const {
  Lock lock(mu_);
  return live_config_;
}

void ChannelState::set_live_config(LiveConfig config) {
  Lock lock(mu_);
  live_config_ = std::move(config);
}

RuleSource::RuleSource(std::shared_ptr<const Settings> settings,
                       ChannelSetup setup) {
  // A Publisher has done this already, but a simulated channel has none.
  setup.retries->SetFromConfig(settings->kill_switch, settings->version);
  Publish(Succeed(
      {nullptr, nullptr, std::make_shared<ChannelState>(std::move(setup))},
      std::move(settings)));
}

[[gnu::hot]] std::shared_ptr<const ChannelRules> RuleSource::Current() const {
  thread_local const Seat seat;
  const Copy& copy = copies_[seat.index()];
  Lock lock(copy.mu);
  return copy.rules;
}

void RuleSource::Replace(std::shared_ptr<const Settings> settings) {
  Publish(Succeed(*Current(), std::move(settings)));
}

void RuleSource::Publish(const ChannelRules& rules) {
  const Settings& settings = *rules.settings;
  rules.state->set_live_config({rules.account, settings.protections,
                                settings.source, settings.version,
                                settings.since});
  for (Copy& copy : copies_) {
    PaddedRules padded{rules};
    padded.copy = &copy - copies_.data();
    std::shared_ptr<const ChannelRules> next =
        std::make_shared<PaddedRules>(std::move(padded));
    Lock lock(copy.mu);
    copy.rules.swap(next);
  }
}

}  // namespace grpc_retry::internal
