#include "grpc_retry/options.h"

#include <utility>

#include "interceptor/src/options/settings.h"

namespace grpc_retry {

Options::Options() : settings_(std::make_unique<internal::Settings>()) {}

Options::Options(Policy policy) : Options(Rule(std::move(policy))) {}

Options::Options(Rule rule) : Options() { SetChannelRule(std::move(rule)); }

Options::Options(const Options& other)
    : settings_(std::make_unique<internal::Settings>(*other.settings_)) {}

Options& Options::operator=(const Options& other) {
  if (this != &other) *settings_ = *other.settings_;
  return *this;
}

Options::~Options() = default;

Options& Options::SetChannelRule(Rule rule) {
  return SetMethodRule("", "", std::move(rule));
}

Options& Options::SetServiceRule(absl::string_view service, Rule rule) {
  return SetMethodRule(service, "", std::move(rule));
}

Options& Options::SetMethodRule(absl::string_view service,
                                absl::string_view method, Rule rule) {
  settings_->rules.At(service, method) =
      std::make_shared<const Rule>(internal::Normalize(std::move(rule)));
  return *this;
}

Options& Options::SetBudget(Budget budget) {
  settings_->budget = std::move(budget);
  return *this;
}

Options& Options::SetRetryTransportFailures(bool retry) {
  settings_->retry_transport_failures = retry;
  return *this;
}

Options& Options::AddObserver(std::shared_ptr<Observer> observer) {
  if (observer != nullptr) settings_->observers.push_back(std::move(observer));
  return *this;
}

Options& Options::SetReplayLimits(size_t per_call, size_t per_channel) {
  settings_->replay_bytes_per_call = per_call;
  settings_->replay_bytes_per_channel = per_channel;
  return *this;
}

const std::vector<std::string>& Options::warnings() const {
  return settings_->warnings;
}

Options RecommendedOptions() {
  Rule rule(DefaultPolicy());
  rule.wait_for_connection = absl::Seconds(10);
  return Options(rule).SetRetryTransportFailures(true).SetBudget(
      Budget::Ratio(0.1, 10));
}

}  // namespace grpc_retry
