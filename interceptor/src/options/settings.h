#ifndef GRPC_RETRY_SRC_OPTIONS_SETTINGS_H_
#define GRPC_RETRY_SRC_OPTIONS_SETTINGS_H_

#include <cstddef>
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

// What an Options holds.
struct Settings {
  static Settings& Of(Options& options) { return *options.settings_; }
  static const Settings& Of(const Options& options) {
    return *options.settings_;
  }

  // Null if calls to `path` are to be left alone.
  const Rule* FindRule(absl::string_view path) const {
    const std::shared_ptr<const Rule>* rule = rules.Find(path);
    return rule == nullptr ? nullptr : rule->get();
  }

  // A null rule is a config entry with nothing for us to enforce. It still
  // hides the less specific rules.
  NameTable<std::shared_ptr<const Rule>> rules;
  std::optional<Budget> budget;
  bool retry_transport_failures = false;
  Protections protections;
  std::vector<std::shared_ptr<Observer>> observers;
  size_t replay_bytes_per_call = size_t{4} << 20;
  size_t replay_bytes_per_channel = size_t{64} << 20;

  // If parsed from a config: its warnings, and the JSON to pass on to gRPC.
  std::vector<std::string> warnings;
  std::optional<std::string> grpc_config;
  NameTable<bool> wait_for_ready;  // As that JSON has it.
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_SETTINGS_H_
