#include "interceptor/src/options/publisher.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/time/clock.h"
#include "interceptor/src/base/sweep.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/options/guards.h"

namespace grpc_retry {
namespace internal {

Publisher::Publisher() : version_(std::make_shared<Version>()) {}

std::shared_ptr<RuleSource> Publisher::Subscribe(ChannelSetup setup) {
  if (after_fork_) {
    const pid_t process = getpid();
    if (process_.exchange(process) != process) after_fork_();
  }
  setup.retries = retries_;
  setup.config_error = config_error_;
  Lock lock(mu_);
  auto source = std::make_shared<RuleSource>(
      std::shared_ptr<const Settings>(version_, &version_->settings),
      std::move(setup));
  SweepAndAppend(channels_, std::weak_ptr(source),
                 [](const auto& each) { return each.expired(); });
  return source;
}

void Publisher::Publish(const Settings& settings) {
  Update([&](Version& version) { Install(settings, version); });
}

void Publisher::Reload(const Settings& settings) {
  std::vector<std::string> losses;
  Update([&](Version& version) {
    Settings next = settings;
    losses = KeepGuards(version.settings.given_rules, next.given_rules);
    next.rules = next.given_rules;
    next.audience = version.settings.audience;
    next.targets = version.settings.targets;
    next.faults = version.settings.faults;
    next.idempotent = version.settings.idempotent;
    if (version.settings.idempotency_level_from_code) {
      next.use_idempotency_level = next.idempotency_level_from_code = true;
    }
    next.warnings.insert(next.warnings.end(), losses.begin(), losses.end());
    for (const Amendment& amendment : version.settings.amendments) {
      next.Amend(amendment);
    }
    version.settings = std::move(next);
  });
  for (const std::string& loss : losses) LogLine(loss);
}

void Publisher::Amend(const Amendment& amendment) {
  Update([&](Version& version) {
    version.settings.Amend(amendment);
    version.amendments.push_back(version.settings.amendments.back());
  });
}

void Publisher::RunInEachForkedChild(std::function<void()> task) {
  after_fork_ = std::move(task);
  process_ = getpid();
}

void Publisher::Install(Settings settings, Version& version) {
  // Options that came from Get() have our amendments already. We take those out
  // first, or Replace(Get()) would make each of them twice.
  std::vector<Amendment>& carried = settings.amendments;
  const auto ours = std::remove_if(
      carried.begin(), carried.end(), [&](const Amendment& each) {
        return absl::c_linear_search(version.amendments, each);
      });
  if (ours != carried.end()) {
    carried.erase(ours, carried.end());
    settings.rules = Amended(settings.given_rules, carried);
  }
  for (const Amendment& amendment : version.amendments)
    settings.Amend(amendment);
  version.settings = std::move(settings);
}

void Publisher::Update(absl::FunctionRef<void(Version&)> change) {
  for (;;) {
    // These outlive the lock, as the user's code may die with them.
    std::shared_ptr<const Version> old;
    {
      Lock lock(mu_);
      old = version_;
    }
    const auto next = std::make_shared<Version>(*old);
    change(*next);
    next->settings.version = old->settings.version + 1;
    next->settings.since = absl::Now();
    if (!Exchange(old, next)) continue;
    return retries_->SetFromConfig(next->settings.kill_switch,
                                   next->settings.version);
  }
}

bool Publisher::Exchange(const std::shared_ptr<const Version>& old,
                         const std::shared_ptr<const Version>& next) {
  Lock lock(mu_);
  if (version_ != old) return false;
  version_ = next;
  for (const std::weak_ptr<RuleSource>& channel : channels_) {
    if (const auto source = channel.lock()) {
      source->Replace({next, &next->settings});
    }
  }
  return true;
}

std::shared_ptr<const Settings> Publisher::settings() {
  Lock lock(mu_);
  return {version_, &version_->settings};
}

}  // namespace internal

LiveOptions::LiveOptions(const Options& options)
    : publisher_(std::make_shared<internal::Publisher>()) {
  Replace(options);
}

Options LiveOptions::Get() const {
  Options options;
  internal::Settings::Of(options) = *publisher_->settings();
  return options;
}

void LiveOptions::Replace(const Options& options) {
  publisher_->Publish(internal::Settings::Of(options));
}

void LiveOptions::Amend(absl::string_view service, absl::string_view method,
                        std::function<void(Rule&)> edit) {
  if (edit) publisher_->Amend({service, method, std::move(edit)});
}

void LiveOptions::SetRetriesEnabled(bool enabled) {
  publisher_->retries().SetFromCode(!enabled);
}

}  // namespace grpc_retry
