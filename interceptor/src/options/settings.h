#ifndef GRPC_RETRY_SRC_OPTIONS_SETTINGS_H_
#define GRPC_RETRY_SRC_OPTIONS_SETTINGS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "grpc_retry/options.h"
#include "interceptor/src/engine/admission.h"
#include "interceptor/src/options/name_table.h"

namespace grpc_retry::internal {

// Settles what the fields of a user's rule imply for each other.
Rule Normalize(Rule rule);

// Whether the policy would follow a first failure with another attempt.
bool AllowsRetry(const Policy& policy);
// Whether one is a copy of the other.
bool IsSamePolicy(const Policy& one, const Policy& other);
// One attempt, whose failure does not drain the budget.
Rule SingleAttempt();

// What the options have for one name.
struct RuleEntry {
  // Null for a config's entry with nothing for us to enforce. It still hides
  // the less specific rules.
  std::shared_ptr<const Rule> rule;
  bool from_config = false;
  // For a config's policy that has state: makes one channel's own.
  std::shared_ptr<const std::function<Policy()>> new_policy = nullptr;

  // The id of the Publisher that has amended it, if any, and what it was
  // before. That is null if the amendment added the name.
  uint64_t amended_by = 0;
  std::shared_ptr<const RuleEntry> unamended = nullptr;
  bool awaits_policy = false;  // Amendments made the rule, and gave it none.

  // In a channel's own settings, under `use_idempotency_level`: the rule for a
  // method that declares none.
  std::shared_ptr<const Rule> at_most_once = nullptr;
};

// Who is told of calls.
struct Audience {
  void Add(std::shared_ptr<Observer> observer);

  std::vector<std::shared_ptr<Observer>> observers;  // All but the Counters.
  std::vector<std::shared_ptr<Tallies>> tallies;
};

// What an Options holds.
struct Settings {
  static Settings& Of(Options& options) { return *options.settings_; }
  static const Settings& Of(const Options& options) {
    return *options.settings_;
  }

  // Null if calls to `path` are to be left alone.
  const Rule* FindRule(absl::string_view path) const;

  NameTable<RuleEntry> rules;
  std::optional<Budget> budget;
  bool retry_transport_failures = false;
  bool use_idempotency_level = false;
  bool idempotency_level_from_code = false;  // Then a reload keeps it.
  Protections protections;
  Audience audience;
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
// config in its arguments: its timeouts apply too, and its policies and budget
// where `settings` has no entry and no budget.
std::shared_ptr<const Settings> ForChannel(
    std::shared_ptr<const Settings> settings, const Settings* from_arguments);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_SETTINGS_H_
