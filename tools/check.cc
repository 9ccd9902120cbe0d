#include <cstdint>
#include <iostream>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/config.h"
#include "interceptor/src/config/findings.h"
#include "interceptor/src/options/repeatability.h"
#include "tools/commands.h"
#include "tools/descriptor_set.h"

namespace grpc_retry::internal {
namespace {

std::string SuggestService(const std::string& name, const Services& services) {
  std::vector<std::string> all;
  std::vector<std::string> with_package;
  for (const auto& [service, methods] : services) {
    all.push_back(service);
    if (absl::EndsWith(service, "." + name)) with_package.push_back(service);
  }
  return SuggestNearest(name, with_package.empty() ? all : with_package,
                        SIZE_MAX);
}

void FindUnknownNames(const Config& config, const Services& services,
                      Findings& findings) {
  for (const ConfiguredName& name : config.names) {
    if (name.service.empty()) continue;
    const auto service = services.find(name.service);
    if (service == services.end()) {
      findings.AddWarning(absl::StrCat(
          name.path, " names the service ", Quote(name.service),
          ", which does not exist", SuggestService(name.service, services)));
    } else if (!name.method.empty() &&
               !absl::c_linear_search(service->second.names, name.method)) {
      findings.AddWarning(absl::StrCat(
          name.path, " names the method ", Quote(name.method), ", which ",
          Escape(name.service), " does not have",
          SuggestNearest(name.method, service->second.names, SIZE_MAX)));
    }
  }
}

// How the rule may send a call twice, if it may.
std::optional<absl::string_view> HowItRepeats(const Rule& rule) {
  if (!AllowsRetry(rule.policy)) return std::nullopt;
  if (rule.hedging) return "hedged";
  bool retries = rule.attempt_timeout != absl::InfiniteDuration();
  for (int code = v1::Code_MIN + 1; code <= v1::Code_MAX; ++code) {
    retries |= rule.codes.Contains(static_cast<grpc::StatusCode>(code));
  }
  return retries ? std::optional<absl::string_view>("retried") : std::nullopt;
}

// What a reviewer of the config should know about a method, if anything.
std::optional<std::string> NoteOn(const std::string& path,
                                  const Settings& settings) {
  const Rule* const rule = settings.FindRule(path);
  if (rule == nullptr) return "no rule for " + Escape(path);
  const Repeatability repeatability = RepeatabilityOf(settings, path, {*rule});
  if (repeatability == Repeatability::kUndeclared) {
    return Escape(path) +
           " is undeclared, so a call that may have run is not retried";
  }
  const auto how = HowItRepeats(*rule);
  if (!how || repeatability == Repeatability::kAtMostOnce ||
      IsIdempotent(settings, path))
    return std::nullopt;
  return absl::StrCat(Escape(path), " is ", *how,
                      ", but is not declared idempotent");
}

void ListMethodsOfNote(const std::string& file, Options options,
                       const Services& services) {
  DeclareIdempotent(services, options);
  for (const auto& [service, methods] : services) {
    for (const std::string& method : methods.names) {
      if (const auto note = NoteOn(absl::StrCat("/", service, "/", method),
                                   Settings::Of(options))) {
        std::cout << Escape(file) << ": " << *note << "\n";
      }
    }
  }
}

bool CheckFile(const std::string& file, const std::optional<Services>& services,
               const Flags& flags) {
  const absl::StatusOr<Config> config = ReadConfigFile(file);
  if (!config.ok()) {
    PrintErrors(config.status());
    return false;
  }
  Findings names(file);
  if (services) FindUnknownNames(*config, *services, names);
  PrintWarnings(config->options.warnings());
  PrintWarnings(names.warnings());
  if (Settings::Of(config->options).kill_switch) {
    std::cout << Escape(file) << ": the kill switch is thrown\n";
  }
  if (services) ListMethodsOfNote(file, config->options, *services);

  const size_t warnings =
      config->options.warnings().size() + names.warnings().size();
  const bool passed = warnings == 0 || !flags.Value("strict");
  std::cout << Escape(file) << (passed ? ": OK" : ": failed --strict");
  if (warnings > 0) {
    std::cout << ", with " << warnings
              << (warnings == 1 ? " warning" : " warnings");
  }
  std::cout << "\n";
  return passed;
}

}  // namespace

int Check(const std::vector<std::string>& files, const Flags& flags) {
  std::optional<Services> services;
  if (const auto path = flags.Value("descriptor-set")) {
    absl::StatusOr<Services> read = ReadServices(*path);
    if (!read.ok()) {
      PrintErrors(read.status());
      return kExitBadInput;
    }
    services = *std::move(read);
  }
  bool passed = true;
  for (const std::string& file : files) {
    passed &= CheckFile(file, services, flags);
  }
  return passed ? kExitOk : kExitBadInput;
}

}  // namespace grpc_retry::internal
