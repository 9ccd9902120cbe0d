#ifndef GRPC_RETRY_SRC_OPTIONS_AMENDMENT_H_
#define GRPC_RETRY_SRC_OPTIONS_AMENDMENT_H_

#include <cstdint>
#include <functional>
#include <string>

#include "interceptor/src/options/settings.h"

namespace grpc_retry::internal {

// One call of LiveOptions::Amend.
struct Amendment {
  // `author` is the id of the Publisher.
  void ApplyTo(NameTable<RuleEntry>& rules, uint64_t author) const;

  std::string service;
  std::string method;
  // Shared, so that no copy of it is made under a lock.
  std::shared_ptr<const std::function<void(Rule&)>> edit;
};

// `rules` as they were before that author amended them. Without this step,
// Replace(Get()) would make every amendment twice.
NameTable<RuleEntry> Unamended(const NameTable<RuleEntry>& rules,
                               uint64_t author);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_AMENDMENT_H_
