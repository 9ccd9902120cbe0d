#include "interceptor/src/options/amendment.h"

#include <utility>

namespace grpc_retry::internal {
namespace {

void Edit(const std::function<void(Rule&)>& edit, RuleEntry& entry) {
  // With no rule, a failure must not drain the budget until there are retries.
  const bool was_single = entry.rule == nullptr || entry.awaits_policy;
  Rule rule = entry.rule != nullptr ? *entry.rule : Rule(Never());
  if (was_single) rule.codes = Codes::Default();
  const Policy before = rule.policy;
  edit(rule);
  const bool same_policy = IsSamePolicy(rule.policy, before);
  if (!same_policy) entry.new_policy = nullptr;
  entry.awaits_policy = was_single && same_policy;
  if (entry.awaits_policy) rule.codes = SingleAttempt().codes;
  entry.rule = std::make_shared<const Rule>(Normalize(std::move(rule)));
}

}  // namespace

void Amendment::ApplyTo(NameTable<RuleEntry>& rules, uint64_t author) const {
  const NameTable<RuleEntry> before = rules;
  bool has_own_entry = false;
  before.ForEach([&](auto its_service, auto its_method, const RuleEntry& old) {
    if ((!service.empty() && its_service != service) ||
        (!method.empty() && its_method != method)) {
      return;
    }
    has_own_entry |= its_service == service && its_method == method;
    RuleEntry& entry = rules.At(its_service, its_method);
    if (std::exchange(entry.amended_by, author) != author) {
      entry.unamended = std::make_shared<const RuleEntry>(old);
    }
    Edit(*edit, entry);
  });
  if (has_own_entry) return;
  RuleEntry& added = rules.At(service, method);
  if (const RuleEntry* inherited = before.Find(service, method)) {
    added = *inherited;
  }
  added.amended_by = author;
  added.unamended = nullptr;
  Edit(*edit, added);
}

NameTable<RuleEntry> Unamended(const NameTable<RuleEntry>& rules,
                               uint64_t author) {
  NameTable<RuleEntry> original;
  rules.ForEach([&](auto service, auto method, const RuleEntry& entry) {
    if (entry.amended_by != author) {
      original.At(service, method) = entry;
    } else if (entry.unamended != nullptr) {
      original.At(service, method) = *entry.unamended;
    }
  });
  return original;
}

}  // namespace grpc_retry::internal
