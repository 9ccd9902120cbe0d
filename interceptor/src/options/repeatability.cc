#include "interceptor/src/options/repeatability.h"

#include "interceptor/src/options/method_descriptor.h"

namespace grpc_retry::internal {

bool IsIdempotent(const Settings& settings, absl::string_view path) {
  const RuleEntry* const entry = settings.rules.Find(path);
  return (entry != nullptr && entry->idempotent) ||
         settings.idempotent.Find(path) != nullptr || DeclaresIdempotency(path);
}

Repeatability RepeatabilityOf(const Settings& settings, absl::string_view path,
                              const RuleUse& use) {
  if (use.rule.at_most_once) return Repeatability::kAtMostOnce;
  if (settings.use_idempotency_level && !use.from_scope) {
    return IsIdempotent(settings, path) ? Repeatability::kRepeatable
                                        : Repeatability::kAtMostOnce;
  }
  if (RuleOrigin::IsPreset(use.rule) && !use.resumes &&
      !IsIdempotent(settings, path)) {
    return Repeatability::kUndeclared;
  }
  return Repeatability::kRepeatable;
}

}  // namespace grpc_retry::internal
