#include "interceptor/src/options/publisher.h"

#include <algorithm>

namespace grpc_retry {
namespace internal {

std::shared_ptr<RuleSource> Publisher::Subscribe() {
  Lock lock(mu_);
  // Sweeping only when the list has doubled keeps n subscriptions linear.
  if (channels_.size() >= next_sweep_) {
    channels_.erase(
        std::remove_if(channels_.begin(), channels_.end(),
                       [](const auto& channel) { return channel.expired(); }),
        channels_.end());
    next_sweep_ = 2 * channels_.size();
  }
  auto source = std::make_shared<RuleSource>(settings_);
  channels_.push_back(source);
  return source;
}

void Publisher::Publish(const Settings& settings) {
  // Ends up with the old settings, whose user code must die outside the lock.
  auto swapped = std::make_shared<const Settings>(settings);
  Lock lock(mu_);
  settings_.swap(swapped);
  for (const std::weak_ptr<RuleSource>& channel : channels_) {
    if (const auto source = channel.lock()) source->Replace(settings_);
  }
}

std::shared_ptr<const Settings> Publisher::settings() {
  Lock lock(mu_);
  return settings_;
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

}  // namespace grpc_retry
