#ifndef GRPC_RETRY_SRC_OPTIONS_SETTINGS_H_
#define GRPC_RETRY_SRC_OPTIONS_SETTINGS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "grpc_retry/options.h"
#include "interceptor/src/engine/admission.h"
#include "interceptor/src/options/amendment.h"
#include "interceptor/src/options/name_table.h"
#include "interceptor/src/options/rule_entry.h"

namespace grpc_retry::internal {

class FaultInjector;

// Settles what the fields of a user's rule imply for each other.
Rule Normalize(Rule rule);

// Whether the policy would follow a first failure with another attempt.
bool AllowsRetry(const Policy& policy);
// Whether one is a copy of the other.
bool IsSamePolicy(const Policy& one, const Policy& other);

// Stands in for the policy of a rule that has none, such as a config's entry
// with only a timeout. It stops as kNoPolicy.
Policy NoPolicy();
// For a call that has no rule, but that we still see. It stops as kNoRule.
const Rule& NoRule();
// False for those two. A failure under such a rule could never have been
// retried, so it must not drain the budget.
bool HasPolicy(const Rule& rule);

// Tells the preset's rule, and edited copies of it, from a user's own.
struct RuleOrigin {
  static bool IsPreset(const Rule& rule) { return rule.from_preset_; }
  static void MarkAsPreset(Rule& rule) { rule.from_preset_ = true; }
};

// Who is told of calls.
struct Audience {
  void Add(std::shared_ptr<Observer> observer);

  std::vector<std::shared_ptr<Observer>> observers;  // All but the two below.
  std::vector<std::shared_ptr<Tallies>> tallies;
  std::shared_ptr<Tracer> tracer;
};

// What SetFailover and AllowTargets were given.
struct Targets {
  bool any() const { return !listed.empty() || allow; }

  std::vector<std::string> listed;
  std::function<bool(absl::string_view)> allow;
  int most_allowed = 0;
};

// What an Options holds.
struct Settings {
  static Settings& Of(Options& options) { return *options.settings_; }
  static const Settings& Of(const Options& options) {
    return *options.settings_;
  }

  // Null if calls to `path` are to be left alone.
  const Rule* FindRule(absl::string_view path) const;

  void SetRule(absl::string_view service, absl::string_view method,
               const RuleEntry& entry);
  void Amend(const Amendment& amendment);

  // The rules in force, which are `given_rules` after the `amendments`.
  NameTable<RuleEntry> rules;
  NameTable<RuleEntry> given_rules;
  std::vector<Amendment> amendments;
  NameTable<std::monostate> idempotent;  // The names given to SetIdempotent.

  std::optional<Budget> budget;
  bool kill_switch = false;  // Only a config sets it.
  bool retry_transport_failures = false;
  bool use_idempotency_level = false;
  bool idempotency_level_from_code = false;  // Then a reload keeps it.
  Protections protections;
  Targets targets;
  Audience audience;
  std::shared_ptr<const FaultInjector> faults;  // Only the test kit sets it.
  size_t replay_bytes_per_call = size_t{4} << 20;
  size_t replay_bytes_per_channel = size_t{64} << 20;

  // If parsed from a config: its warnings, and the JSON to pass on to gRPC.
  std::vector<std::string> warnings;
  std::optional<std::string> grpc_config;

  // As in ChannelSnapshot. A Publisher sets the last two.
  std::string source = "code";
  int64_t version = 0;
  absl::Time since;
};

// The settings of one channel. `from_arguments`, if not null, is the service
// config in its arguments: its timeouts, "atMostOnce" and "idempotent" apply
// too, and its policies and budget where `settings` has no entry and no budget.
std::shared_ptr<const Settings> ForChannel(
    std::shared_ptr<const Settings> settings, const Settings* from_arguments);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_SETTINGS_H_
