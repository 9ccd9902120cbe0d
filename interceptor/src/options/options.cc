#include "grpc_retry/options.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "interceptor/src/base/target_name.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/options/settings.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry {
namespace {

absl::Duration ClampWindow(absl::Duration window) {
  return std::clamp(window, absl::Milliseconds(100), absl::Hours(24));
}

}  // namespace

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
  internal::RuleEntry entry;
  entry.rule =
      std::make_shared<const Rule>(internal::Normalize(std::move(rule)));
  entry.origin = internal::OriginInCode(service, method);
  // If a config has declared these methods idempotent, they still are.
  const auto* const before = settings_->given_rules.Find(service, method);
  entry.idempotent = before != nullptr && before->idempotent;
  settings_->SetRule(service, method, entry);
  return *this;
}

std::optional<Rule> Options::FindRule(absl::string_view service,
                                      absl::string_view method) const {
  const internal::RuleEntry* entry = settings_->rules.Find(service, method);
  if (entry == nullptr || entry->rule == nullptr) return std::nullopt;
  return *entry->rule;
}

Options& Options::Amend(absl::string_view service, absl::string_view method,
                        std::function<void(Rule&)> edit) {
  if (edit) settings_->Amend({service, method, std::move(edit)});
  return *this;
}

Options& Options::SetIdempotent(absl::string_view service,
                                absl::string_view method) {
  settings_->idempotent.At(service, method);
  return *this;
}

Options& Options::SetUseIdempotencyLevel(bool use) {
  settings_->use_idempotency_level = use;
  settings_->idempotency_level_from_code = use;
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

Options& Options::SetCircuitBreaker(std::optional<CircuitBreaker> breaker) {
  if (breaker) {
    breaker->failure_ratio = internal::Clamp(breaker->failure_ratio, 0.001, 1);
    breaker->minimum_attempts = std::max(breaker->minimum_attempts, 1);
    breaker->window = ClampWindow(breaker->window);
    breaker->open_for =
        std::clamp(breaker->open_for, absl::Milliseconds(1), absl::Hours(24));
    breaker->hold_for = std::max(breaker->hold_for, absl::ZeroDuration());
  }
  settings_->protections.breaker = breaker;
  settings_->protections.breaker_is_presets = false;
  return *this;
}

Options& Options::SetAdaptiveThrottling(
    std::optional<AdaptiveThrottling> throttling) {
  if (throttling) {
    throttling->attempts_per_accept =
        internal::Clamp(throttling->attempts_per_accept, 1.1, 1e9);
    throttling->window = ClampWindow(throttling->window);
  }
  settings_->protections.throttling = throttling;
  return *this;
}

Options& Options::SetSteering(bool steer) {
  settings_->protections.steering = steer;
  return *this;
}

Options& Options::SetFailover(std::vector<std::string> targets) {
  std::vector<std::string>& listed = settings_->targets.listed;
  listed.clear();
  for (std::string& target : targets) {
    const absl::Status form = internal::CheckTarget(target);
    if (form.ok()) {
      listed.push_back(std::move(target));
    } else {
      internal::LogLine(settings_->warnings.emplace_back(absl::StrCat(
          "SetFailover cannot use one of its list: ", form.message())));
    }
  }
  return *this;
}

Options& Options::AllowTargets(std::function<bool(absl::string_view)> allow,
                               int most) {
  settings_->targets.allow = std::move(allow);
  settings_->targets.most_allowed = most;
  return *this;
}

Options& Options::AddObserver(std::shared_ptr<Observer> observer) {
  if (observer != nullptr) settings_->audience.Add(std::move(observer));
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
  // The ratio counts only if a file makes this breaker a strict one.
  CircuitBreaker breaker;
  breaker.failure_ratio = 0.95;
  breaker.open_for = absl::Milliseconds(250);
  breaker.hold_for = absl::Seconds(10);
  Rule rule(DefaultPolicy());
  rule.max_server_delay = absl::Seconds(30);
  internal::RuleOrigin::MarkAsPreset(rule);
  internal::RuleEntry entry{std::make_shared<const Rule>(std::move(rule))};
  entry.origin = "the preset";
  Options options;
  internal::Settings::Of(options).SetRule("", "", entry);
  options.SetSteering(true)
      .SetCircuitBreaker(breaker)
      .SetRetryTransportFailures(true)
      .SetBudget(Budget::Ratio(0.25, 20));
  internal::Settings::Of(options).protections.breaker_is_presets = true;
  return options;
}

}  // namespace grpc_retry
