#include "interceptor/src/options/settings.h"

#include <algorithm>
#include <utility>

namespace grpc_retry::internal {
namespace {

template <typename Edit>
std::shared_ptr<const Rule> Edited(Rule rule, Edit edit) {
  edit(rule);
  return std::make_shared<const Rule>(std::move(rule));
}

RuleEntry WithArguments(const RuleEntry* own, const RuleEntry* given) {
  if (own == nullptr) return *given;
  RuleEntry merged = *own;
  if (given == nullptr) return merged;
  merged.idempotent |= given->idempotent;
  if (given->rule == nullptr ||
      (own->rule == nullptr &&
       given->rule->timeout == absl::InfiniteDuration())) {
    return merged;
  }
  merged.rule =
      Edited(own->rule != nullptr ? *own->rule : NoPolicy(), [&](Rule& rule) {
        rule.timeout = std::min(rule.timeout, given->rule->timeout);
        rule.at_most_once |= given->rule->at_most_once;
      });
  return merged;
}

bool HasState(const Settings& settings) {
  bool found = false;
  settings.rules.ForEach([&](auto, auto, const RuleEntry& entry) {
    found |= entry.new_policy != nullptr;
  });
  return found;
}

}  // namespace

void Audience::Add(std::shared_ptr<Observer> observer) {
  if (Tallies* const its = observer->InternalTallies()) {
    tallies.emplace_back(observer, its);
  } else if (Tracer* const itself = observer->InternalTracer()) {
    tracer = {observer, itself};
  } else {
    observers.push_back(std::move(observer));
  }
}

[[gnu::hot]] const Rule* Settings::FindRule(absl::string_view path) const {
  const RuleEntry* const entry = rules.Find(path);
  return entry != nullptr ? entry->rule.get() : nullptr;
}

void Settings::SetRule(absl::string_view service, absl::string_view method,
                       const RuleEntry& entry) {
  given_rules.At(service, method) = entry;
  if (amendments.empty()) {
    rules.At(service, method) = entry;
  } else {
    rules = Amended(given_rules, amendments);
  }
}

void Settings::Amend(const Amendment& amendment) {
  const RuleEntry* const entry =
      rules.Find(amendment.service, amendment.method);
  Amendment& kept = amendments.emplace_back(amendment);
  kept.edited_preset |= entry != nullptr && entry->rule != nullptr &&
                        RuleOrigin::IsPreset(*entry->rule);
  kept.ApplyTo(rules);
}

std::shared_ptr<const Settings> ForChannel(
    std::shared_ptr<const Settings> settings, const Settings* from_arguments) {
  if (from_arguments == nullptr && !HasState(*settings)) return settings;
  auto own = std::make_shared<Settings>(*settings);
  if (from_arguments != nullptr) {
    if (!own->budget) own->budget = from_arguments->budget;
    own->use_idempotency_level |= from_arguments->use_idempotency_level;
  }
  const NameTable<RuleEntry> merged =
      from_arguments != nullptr
          ? MergeTables(settings->rules, from_arguments->rules, WithArguments)
          : settings->rules;
  // The names of one config entry share one policy.
  absl::flat_hash_map<const std::function<Policy()>*, Policy> policies;
  merged.ForEach([&](auto service, auto method, RuleEntry entry) {
    if (const auto* const make = entry.new_policy.get()) {
      if (!policies.contains(make)) policies.emplace(make, (*make)());
      entry.rule = Edited(*entry.rule,
                          [&](Rule& rule) { rule.policy = policies.at(make); });
    }
    own->rules.At(service, method) = std::move(entry);
  });
  return own;
}

}  // namespace grpc_retry::internal
