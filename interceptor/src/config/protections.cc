#include "interceptor/src/config/protections.h"

#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/rules.h"
#include "interceptor/src/config/slips.h"
#include "interceptor/src/options/settings.h"

namespace grpc_retry::internal {
namespace {

std::string TextOf(double number) { return absl::StrCat(number); }
std::string TextOf(absl::Duration time) { return absl::FormatDuration(time); }

template <typename T>
void Take(T value, T least, T most, const Place& place, T& setting) {
  if (value >= least && value <= most) {
    setting = value;
    return;
  }
  place.Warn(absl::StrCat(
      "is ignored: it must be ", value < least ? "at least " : "at most ",
      TextOf(value < least ? least : most), ", got ", TextOf(value)));
}

template <typename Fields>
void TakeWindow(const Fields& fields, const Place& place,
                absl::Duration& window) {
  if (!fields.has_window()) return;
  Take(ToDuration(fields.window()), absl::Milliseconds(100), absl::Hours(24),
       place / "window", window);
}

CircuitBreaker ReadBreaker(const v1::CircuitBreaker& fields, const Place& place,
                           CircuitBreaker breaker) {
  if (fields.has_failure_ratio()) {
    Take(fields.failure_ratio(), 0.001, 1.0, place / "failureRatio",
         breaker.failure_ratio);
  }
  if (fields.has_minimum_attempts()) {
    Take<int>(fields.minimum_attempts(), 1, std::numeric_limits<int>::max(),
              place / "minimumAttempts", breaker.minimum_attempts);
  }
  TakeWindow(fields, place, breaker.window);
  if (fields.has_open_for()) {
    Take(ToDuration(fields.open_for()), absl::Milliseconds(1), absl::Hours(24),
         place / "openFor", breaker.open_for);
  }
  if (fields.has_hold_for()) breaker.hold_for = ToDuration(fields.hold_for());
  if (fields.has_max_held_calls()) {
    breaker.max_held_calls = fields.max_held_calls();
  }
  if (fields.has_max_held_bytes()) {
    breaker.max_held_bytes = fields.max_held_bytes();
  }
  return breaker;
}

// The other keys only tune the preset's hold.
bool AsksForAStrictBreaker(const v1::CircuitBreaker& fields) {
  return fields.has_failure_ratio() || fields.has_minimum_attempts() ||
         fields.has_window();
}

AdaptiveThrottling ReadThrottling(const v1::AdaptiveThrottling& fields,
                                  const Place& place) {
  AdaptiveThrottling throttling;
  if (fields.has_attempts_per_accept()) {
    Take(fields.attempts_per_accept(), 1.1, std::numeric_limits<double>::max(),
         place / "attemptsPerAccept", throttling.attempts_per_accept);
  }
  TakeWindow(fields, place, throttling.window);
  return throttling;
}

}  // namespace

Options ReadPreset(const v1::ServiceConfig& config, const Place& root) {
  const absl::string_view name = absl::StripAsciiWhitespace(config.preset());
  if (absl::EqualsIgnoreCase(name, "recommended")) return RecommendedOptions();
  if (name.empty()) return {};
  const std::string problem =
      absl::StrCat(R"(must be "recommended", got )", Quote(config.preset()));
  JsonValue value;
  value.set_string_value(config.preset());
  if (MeansNo(value)) {
    (root / "preset").Warn("is ignored: it " + problem);
  } else {
    (root / "preset").Error(problem);
  }
  return {};
}

void ReadProtections(const v1::ServiceConfig& config,
                     const JsonObject& document, const Place& root,
                     Options& options) {
  if (config.has_retry_transport_failures()) {
    options.SetRetryTransportFailures(config.retry_transport_failures());
  }
  Settings::Of(options).use_idempotency_level = config.use_idempotency_level();
  Settings::Of(options).kill_switch = config.kill_switch();
  if (config.has_steering()) options.SetSteering(config.steering());
  if (Member(document, "circuitBreaker").has_bool_value()) {
    options.SetCircuitBreaker(std::nullopt);
  } else if (config.has_circuit_breaker()) {
    Protections& protections = Settings::Of(options).protections;
    const bool stays_presets = protections.breaker_is_presets &&
                               !AsksForAStrictBreaker(config.circuit_breaker());
    options.SetCircuitBreaker(
        ReadBreaker(config.circuit_breaker(), root / "circuitBreaker",
                    protections.breaker.value_or(CircuitBreaker())));
    protections.breaker_is_presets = stays_presets;
  }
  if (Member(document, "adaptiveThrottling").has_bool_value()) {
    options.SetAdaptiveThrottling(std::nullopt);
  } else if (config.has_adaptive_throttling()) {
    options.SetAdaptiveThrottling(ReadThrottling(config.adaptive_throttling(),
                                                 root / "adaptiveThrottling"));
  }
}

}  // namespace grpc_retry::internal
