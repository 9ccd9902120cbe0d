#ifndef GRPC_RETRY_SRC_OPTIONS_AMENDMENT_H_
#define GRPC_RETRY_SRC_OPTIONS_AMENDMENT_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "interceptor/src/options/name_table.h"
#include "interceptor/src/options/rule_entry.h"

namespace grpc_retry::internal {

// One call of Options::Amend or LiveOptions::Amend.
struct Amendment {
  Amendment(absl::string_view service, absl::string_view method,
            std::function<void(Rule&)> edit);

  void ApplyTo(NameTable<RuleEntry>& rules) const;

  // Whether both come from the same call.
  bool operator==(const Amendment& other) const { return edit == other.edit; }

  std::string service;
  std::string method;
  // Shared, so that no copy of it is made under a lock.
  std::shared_ptr<const std::function<void(Rule&)>> edit;
  // Whether it has been applied to the preset's rule, where it declares nothing
  // safe to repeat. It must not come to do so if a reload takes the preset
  // away.
  bool edited_preset = false;
};

// `rules` after each amendment in turn.
NameTable<RuleEntry> Amended(NameTable<RuleEntry> rules,
                             const std::vector<Amendment>& amendments);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_AMENDMENT_H_
