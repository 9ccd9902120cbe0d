#include "interceptor/src/options/amendment.h"

#include <utility>

#include "interceptor/src/options/guards.h"
#include "interceptor/src/options/settings.h"

namespace grpc_retry::internal {
namespace {

void Edit(const Amendment& amendment, RuleEntry& entry) {
  const Rule before = entry.rule != nullptr ? *entry.rule : Rule(NoPolicy());
  Rule rule = before;
  (*amendment.edit)(rule);
  // An edit may assign a whole new rule, as `rule = Hedged(...)` does. That
  // must not declare every method that it reaches safe to repeat.
  if (RuleOrigin::IsPreset(before) ||
      (amendment.edited_preset && !HasPolicy(before))) {
    RuleOrigin::MarkAsPreset(rule);
  }
  if (!IsSamePolicy(rule.policy, before.policy)) entry.new_policy = nullptr;
  entry.rule = std::make_shared<const Rule>(Normalize(std::move(rule)));
  entry.amended = true;
}

}  // namespace

Amendment::Amendment(absl::string_view service, absl::string_view method,
                     std::function<void(Rule&)> edit)
    : service(WithoutSlash(service)),
      method(WithoutSlash(method)),
      edit(
          std::make_shared<const std::function<void(Rule&)>>(std::move(edit))) {
}

void Amendment::ApplyTo(NameTable<RuleEntry>& rules) const {
  // The name gets an entry of its own, so that a wider one stays as it is.
  const RuleEntry* const applies = rules.Find(service, method);
  RuleEntry own = applies != nullptr ? *applies : RuleEntry();
  rules.At(service, method) = std::move(own);

  const NameTable<RuleEntry> names = rules;
  names.ForEach([&](auto its_service, auto its_method, const RuleEntry&) {
    if ((!service.empty() && its_service != service) ||
        (!method.empty() && its_method != method)) {
      return;
    }
    RuleEntry& entry = rules.At(its_service, its_method);
    const std::shared_ptr<const Rule> before = entry.rule;
    Edit(*this, entry);
    // Whoever amends a whole service is not thinking of its one guarded write.
    if (before != nullptr && (its_service != service || its_method != method)) {
      KeepGuard(*before, entry);
    }
  });
}

NameTable<RuleEntry> Amended(NameTable<RuleEntry> rules,
                             const std::vector<Amendment>& amendments) {
  for (const Amendment& amendment : amendments) amendment.ApplyTo(rules);
  return rules;
}

}  // namespace grpc_retry::internal
