#include "interceptor/src/config/config.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "grpc_retry/live_options.h"
#include "grpcpp/support/validate_service_config.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/grpc_part.h"
#include "interceptor/src/config/protections.h"
#include "interceptor/src/config/rules.h"
#include "interceptor/src/config/salvage.h"
#include "interceptor/src/config/schema.h"
#include "interceptor/src/options/publisher.h"

namespace grpc_retry {
namespace internal {
namespace {

std::string ReadNamePart(const std::string& text, const Place& place) {
  std::string trimmed(absl::StripAsciiWhitespace(text));
  if (trimmed != text) {
    place.Warn(absl::StrCat("has spaces around it, which were trimmed: ",
                            Quote(text)));
  }
  trimmed = std::string(WithoutSlash(trimmed));
  if (std::any_of(trimmed.begin(), trimmed.end(), [](char c) {
        return !absl::ascii_isalnum(c) && !absl::StrContains("._-", c);
      })) {
    place.Warn(absl::StrCat("is not a plain name, and may match nothing: ",
                            Quote(text)));
  }
  return trimmed;
}

// Returns whether the name is new.
bool AddName(const v1::MethodConfig::Name& fields, int entry,
             const Place& place, Config& config) {
  ConfiguredName name{ReadNamePart(fields.service(), place / "service"),
                      ReadNamePart(fields.method(), place / "method"), entry,
                      place.path()};
  if (name.service.empty() && !name.method.empty()) {
    place.Error(
        absl::StrCat("has the method ", Quote(name.method), " but no service"));
    return false;
  }
  std::optional<size_t>& index =
      config.name_index.At(name.service, name.method);
  if (!index) {
    index = config.names.size();
    config.names.push_back(std::move(name));
    return true;
  }
  const ConfiguredName& first = config.names[*index];
  const std::string text = absl::StrCat(
      "repeats ", first.path, ": ",
      name.service.empty() ? "the default"
                           : Quote(name.service + "/" + name.method));
  first.entry == entry ? place.Warn(text) : place.Error(text);
  return false;
}

// Without a key that is misspelt, a name would match more than was meant.
bool MayHaveMisspeltKey(const JsonValue& name) {
  const auto& members = name.struct_value().fields();
  const size_t known = members.count("service") + members.count("method");
  return known < 2 && static_cast<size_t>(members.size()) > known;
}

void AddEntry(int index, const std::optional<Rule>& preset, const Place& place,
              Config& config) {
  const v1::MethodConfig& entry = config.fields.method_config(index);
  if (entry.name().empty()) {
    (place / "name")
        .Warn("is empty, so the entry matches nothing; [{}] is the default");
  }
  RuleEntry rule = ReadEntry(entry, preset, place);
  const bool has_presets_rule =
      rule.rule != nullptr && RuleOrigin::IsPreset(*rule.rule);
  rule.origin = absl::StrCat(has_presets_rule ? "the preset, with " : "",
                             place.path(), " of ", place.findings().subject());
  const auto& written =
      Member(config.EntryJson(index).struct_value(), "name").list_value();
  for (int i = 0; i < entry.name_size(); ++i) {
    const Place here = (place / "name")[i];
    if (MayHaveMisspeltKey(written.values(i))) {
      here.Warn("has an unknown key, so it matches nothing");
    } else if (AddName(entry.name(i), index, here, config)) {
      const ConfiguredName& name = config.names.back();
      Settings::Of(config.options).SetRule(name.service, name.method, rule);
    }
  }
}

// Fills in all but the document, which has passed the schema.
void ReadFields(const Place& root, Config& config) {
  if (!ConvertJson(config.document, config.fields)) {
    return root.Error("does not fit the schema in config.proto");
  }
  config.options = ReadPreset(config.fields, root);
  Settings& settings = Settings::Of(config.options);
  const std::optional<Rule> preset = config.options.FindRule("", "");
  if (preset) {
    RuleEntry entry = *settings.rules.Find("", "");
    entry.from_config = true;
    settings.SetRule("", "", entry);
  }
  for (int i = 0; i < config.fields.method_config_size(); ++i) {
    AddEntry(i, preset, (root / "methodConfig")[i], config);
  }
  if (const std::optional<Budget> budget = ReadBudget(config.fields, root)) {
    settings.budget = budget;
  }
  ReadProtections(config.fields, config.document, root, config.options);
  const v1::ReplayLimits& limits = config.fields.replay_limits();
  if (limits.has_per_call_bytes()) {
    settings.replay_bytes_per_call = limits.per_call_bytes();
  }
  if (limits.has_per_channel_bytes()) {
    settings.replay_bytes_per_channel = limits.per_channel_bytes();
  }
  if (root.findings().ok())
    settings.grpc_config = CheckedGrpcPart(config, root);
}

// Empty if `findings` has errors.
std::optional<Config> Interpret(JsonObject document, Findings& findings,
                                Dialect& dialect) {
  Config config;
  config.document = std::move(document);
  dialect = ApplySchema(config.document, findings);
  if (findings.ok()) ReadFields(Place(findings), config);
  if (!findings.ok()) return std::nullopt;
  Settings::Of(config.options).warnings = findings.warnings();
  return config;
}

// A file that gRPC accepts must load. gRPC does not look at all its fields.
std::optional<Config> ReadWithoutWrongKeys(JsonObject document,
                                           absl::string_view source,
                                           Findings refusal) {
  if (!grpc::experimental::ValidateServiceConfigJSON(ToJson(document))
           .empty()) {
    return std::nullopt;
  }
  Findings removals(source);
  // An object may lack a required key once a wrong one is out.
  constexpr int kMostRounds = 8;
  for (int round = 0; round < kMostRounds; ++round) {
    const auto warnings = RemoveWrongKeys(document, refusal.errors());
    if (!warnings) break;
    for (const std::string& warning : *warnings) removals.AddWarning(warning);
    refusal = removals;
    Dialect dialect = Dialect::kGrpc;
    if (auto config = Interpret(document, refusal, dialect)) {
      return config;
    }
  }
  return std::nullopt;
}

}  // namespace

const ConfiguredName* Config::Resolve(absl::string_view path) const {
  const std::optional<size_t>* index = name_index.Find(path);
  return index == nullptr ? nullptr : &names[**index];
}

const JsonValue& Config::EntryJson(int entry) const {
  return document.fields().at("methodConfig").list_value().values(entry);
}

absl::StatusOr<Config> ReadConfig(absl::string_view json,
                                  absl::string_view source) {
  Findings findings(source);
  absl::StatusOr<JsonObject> document = ReadJson(json);
  if (!document.ok()) {
    findings.AddError(document.status().message());
    return findings.status();
  }
  Dialect dialect = Dialect::kGrpc;
  std::optional<Config> config =
      Interpret(*std::move(document), findings, dialect);
  if (!config && dialect == Dialect::kGrpc) {
    config = ReadWithoutWrongKeys(*ReadJson(json), source, findings);
  }
  if (!config) return findings.status();
  Settings::Of(config->options).source =
      source.empty() ? "text" : std::string(source);
  return *std::move(config);
}

absl::StatusOr<Config> ReadConfigFile(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path, kLargestConfig + 1);
  if (!text.ok()) return text.status();
  return ReadConfig(*text, path);
}

absl::StatusOr<Options> OptionsAfterWarning(
    const absl::StatusOr<Config>& config) {
  if (!config.ok()) return config.status();
  for (const std::string& warning : config->options.warnings()) {
    LogLine(absl::StrCat(kWarningMark, warning));
  }
  return config->options;
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit) {
  std::string text;
  std::FILE* const file = std::fopen(path.c_str(), "rbe");
  int error = file == nullptr ? errno : 0;
  if (file != nullptr) {
    std::array<char, 16384> block;
    while (const size_t size =
               std::fread(block.data(), 1,
                          std::min(block.size(), limit - text.size()), file)) {
      text.append(block.data(), size);
    }
    if (std::ferror(file) != 0) error = errno;
    std::fclose(file);
  }
  if (error == 0) return text;
  return absl::Status(absl::ErrnoToStatusCode(error),
                      absl::StrCat(Escape(path), ": cannot be read: ",
                                   std::generic_category().message(error)));
}

}  // namespace internal

absl::StatusOr<Options> ParseConfig(absl::string_view json) {
  const absl::StatusOr<internal::Config> config =
      internal::ReadConfig(json, "");
  if (!config.ok()) return config.status();
  return config->options;
}

absl::StatusOr<Options> LoadConfig(const std::string& path) {
  return internal::OptionsAfterWarning(internal::ReadConfigFile(path));
}

absl::Status LiveOptions::Reload(const std::string& path) {
  absl::StatusOr<Options> loaded = LoadConfig(path);
  if (!loaded.ok()) return loaded.status();
  publisher_->Reload(internal::Settings::Of(*loaded));
  return absl::OkStatus();
}

}  // namespace grpc_retry
