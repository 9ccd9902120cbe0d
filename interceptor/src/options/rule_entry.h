#ifndef GRPC_RETRY_SRC_OPTIONS_RULE_ENTRY_H_
#define GRPC_RETRY_SRC_OPTIONS_RULE_ENTRY_H_

#include <functional>
#include <memory>
#include <string>

#include "grpc_retry/rule.h"

namespace grpc_retry::internal {

// What the options have for one name.
struct RuleEntry {
  // Null for a config's entry with nothing for us to enforce. It still hides
  // the less specific rules.
  std::shared_ptr<const Rule> rule;
  bool from_config = false;
  // A config's "idempotent": true. It is a fact about the entry's methods, so
  // it is not in the rule, which a user may copy to other methods.
  bool idempotent = false;
  // For a config's policy that has state: makes one channel's own.
  std::shared_ptr<const std::function<Policy()>> new_policy = nullptr;
  // If a reload has put a guard from code on this config entry: the guard's own
  // rule, which the next reload needs too.
  std::shared_ptr<const Rule> guard = nullptr;
  // Where it was written, as CallSummary::rule says that. It is empty if only
  // an amendment made it.
  std::string origin{};
  bool amended = false;
};

// For CallSummary::rule.
std::string DescribeOrigin(const RuleEntry& entry);
// The origin of a rule that code has set for this name.
std::string OriginInCode(absl::string_view service, absl::string_view method);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_RULE_ENTRY_H_
