#include "interceptor/src/options/guards.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/options/settings.h"
#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

bool IsNever(const Policy& policy) {
  const absl::Status status = absl::UnavailableError("");
  return policy.Decide({1, 0, {}, {}, status, ThreadRandom()}).stop_reason() ==
         StopReason::kOutOfTries;
}

// Null if the entry has none.
std::shared_ptr<const Rule> GuardOf(const RuleEntry& entry) {
  if (entry.from_config) return entry.guard;
  return entry.rule->at_most_once || IsNever(entry.rule->policy) ? entry.rule
                                                                 : nullptr;
}

// The file's entry keeps its timeout and whatever else the guard leaves open.
void Impose(std::shared_ptr<const Rule> guard, RuleEntry& entry) {
  Rule rule = entry.rule != nullptr ? *entry.rule : Rule(NoPolicy());
  rule.at_most_once |= guard->at_most_once;
  if (IsNever(guard->policy)) {
    rule.policy = Never();
    rule.hedging.reset();
    entry.new_policy = nullptr;
  }
  entry.rule = std::make_shared<const Rule>(std::move(rule));
  entry.guard = std::move(guard);
}

bool HasOwnRetries(const RuleEntry& entry) {
  return entry.rule != nullptr && !RuleOrigin::IsPreset(*entry.rule) &&
         AllowsRetry(entry.rule->policy);
}

std::string NameOf(absl::string_view service, absl::string_view method) {
  return service.empty() ? "the channel"
                         : Quote(absl::StrCat(service, "/", method));
}

}  // namespace

void KeepGuard(const Rule& before, RuleEntry& entry) {
  Rule rule = *entry.rule;
  rule.at_most_once |= before.at_most_once;
  if (IsNever(before.policy)) {
    rule.policy = before.policy;
    rule.hedging.reset();
  }
  entry.rule = std::make_shared<const Rule>(Normalize(std::move(rule)));
}

std::vector<std::string> KeepGuards(const NameTable<RuleEntry>& before,
                                    NameTable<RuleEntry>& loaded) {
  std::vector<std::string> warnings;
  const NameTable<RuleEntry> file = loaded;
  // A guard whose name the file does not have stays as code wrote it.
  before.ForEach([&](auto service, auto method, const RuleEntry& old) {
    const std::shared_ptr<const Rule> guard = GuardOf(old);
    if (guard != nullptr && !file.Has(service, method)) {
      RuleEntry& kept = loaded.At(service, method) = {guard};
      kept.origin = OriginInCode(service, method);
    } else if (guard == nullptr && !old.from_config) {
      warnings.push_back(
          absl::StrCat("the reload dropped the rule that code had set for ",
                       NameOf(service, method), "; Amend would keep it"));
    }
  });
  // The file may have a guard's name, or name one method of a guarded service.
  file.ForEach([&](auto service, auto method, const RuleEntry& entry) {
    const RuleEntry* const old = before.Find(service, method);
    std::shared_ptr<const Rule> guard =
        old != nullptr ? GuardOf(*old) : nullptr;
    if (guard == nullptr) return;
    if (IsNever(guard->policy) && HasOwnRetries(entry)) {
      warnings.push_back(
          absl::StrCat("the file's policy for ", NameOf(service, method),
                       " is not used, since code has set Never() there"));
    }
    Impose(std::move(guard), loaded.At(service, method));
  });
  std::sort(warnings.begin(), warnings.end());
  return warnings;
}

}  // namespace grpc_retry::internal
