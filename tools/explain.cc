#include <iostream>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/type_resolver.h"
#include "google/protobuf/util/type_resolver_util.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/config.h"
#include "interceptor/src/config/rules.h"
#include "interceptor/src/options/repeatability.h"
#include "tools/commands.h"
#include "tools/descriptor_set.h"
#include "tools/schedule.h"

namespace grpc_retry::internal {
namespace {

namespace protobuf = google::protobuf;

// Protobuf prints keys in a random order, unless they come from bytes that were
// serialized deterministically.
int PrintSortedJson(const JsonObject& object) {
  std::string bytes;
  {
    protobuf::io::StringOutputStream sink(&bytes);
    protobuf::io::CodedOutputStream coded(&sink);
    coded.SetSerializationDeterministic(true);
    if (!object.SerializeToCodedStream(&coded)) return kExitBadInput;
  }
  const std::unique_ptr<protobuf::util::TypeResolver> resolver(
      protobuf::util::NewTypeResolverForDescriptorPool(
          "types", protobuf::DescriptorPool::generated_pool()));
  protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  std::string json;
  const auto status = protobuf::util::BinaryToJsonString(
      resolver.get(), "types/google.protobuf.Struct", bytes, &json, options);
  if (!status.ok()) {
    PrintErrors(absl::InvalidArgumentError(std::string(status.message())));
    return kExitBadInput;
  }
  std::cout << json;
  return kExitOk;
}

// The preset's rule, as nearly as a file can say it. No file can ask for
// RESOURCE_EXHAUSTED only when it comes with a delay.
constexpr char kPresetEntry[] = R"({"name": [{}], "retryPolicy": {
    "maxAttempts": 5, "initialBackoff": "0.1s", "maxBackoff": "5s",
    "backoffMultiplier": 2, "jitter": {"reduce": 1}, "maxServerDelay": "30s",
    "retryableStatusCodes": ["UNAVAILABLE"]}})";

// The entry that applies to `method`, with what the rest of the file adds to
// it.
JsonObject EntryInForce(const Config& config, const std::string& method) {
  const ConfiguredName* const name = config.Resolve(method);
  JsonObject entry = name != nullptr
                         ? config.EntryJson(name->entry).struct_value()
                         : JsonObject();
  const Settings& settings = Settings::Of(config.options);
  const Rule* const rule = settings.FindRule(method);
  if (rule == nullptr) return entry;
  auto& members = *entry.mutable_fields();
  if (RuleOrigin::IsPreset(*rule)) {
    const JsonObject preset = ReadJson(kPresetEntry).value();
    members.insert(preset.fields().begin(), preset.fields().end());
  }
  if (members.count("retryPolicy") > 0 &&
      RepeatabilityOf(settings, method, {*rule}) !=
          Repeatability::kRepeatable) {
    (*members["retryPolicy"]
          .mutable_struct_value()
          ->mutable_fields())["atMostOnce"]
        .set_bool_value(true);
  }
  return entry;
}

void PrintFact(absl::string_view label, absl::string_view text) {
  std::cout << absl::StrFormat("  %-21s%s\n", absl::StrCat(label, ":"), text);
}

std::string ListCodes(const protobuf::RepeatedField<int>& codes) {
  if (codes.empty()) return "none";
  return absl::StrJoin(codes, ", ", [](std::string* out, int code) {
    absl::StrAppend(out, v1::Code_Name(code));
  });
}

void PrintRule(const Rule& rule) {
  const auto print_limit = [](absl::string_view label, absl::Duration limit) {
    if (limit == absl::InfiniteDuration() || limit == absl::ZeroDuration()) {
      return;
    }
    PrintFact(label, absl::FormatDuration(limit));
  };
  print_limit("Timeout", rule.timeout);
  print_limit("Attempt timeout", rule.attempt_timeout);
  print_limit("Idle timeout", rule.idle_timeout);
  print_limit("Wait for connection", rule.wait_for_connection);
  if (rule.at_most_once)
    PrintFact("At most once", "unless the server asks, or nothing was sent");
  if (rule.send_attempt_timeout)
    PrintFact("Attempt timeout", "sent to the server");
  if (rule.idempotency_key) PrintFact("Idempotency key", "sent");
}

void PrintHedging(const v1::HedgingPolicy& policy) {
  PrintFact("Attempts", absl::StrCat("at most ", policy.max_attempts()));
  PrintFact("Non-fatal codes", ListCodes(policy.non_fatal_status_codes()));
  PrintFact("Hedging delay",
            policy.has_max_extra_load()
                ? absl::StrCat("follows the latency, for at most ",
                               policy.max_extra_load() * 100, "% more attempts")
                : absl::FormatDuration(ToDuration(policy.hedging_delay())));
}

void PrintRetries(const v1::MethodConfig& entry) {
  const v1::RetryPolicy& policy = entry.retry_policy();
  const std::optional<int> attempts = MostAttempts(entry);
  PrintFact("Attempts", attempts ? absl::StrCat("at most ", *attempts)
                                 : "until the time runs out");
  if (policy.has_max_elapsed()) {
    PrintFact("Max elapsed",
              absl::FormatDuration(ToDuration(policy.max_elapsed())));
  }
  PrintFact("Retryable codes", ListCodes(policy.retryable_status_codes()));
}

// Says whether a call that a server may have run is sent again.
void PrintRepeatability(const Settings& settings, const std::string& method,
                        const Rule& rule) {
  if (rule.at_most_once) return;  // PrintRule has said so.
  const Repeatability repeatability = RepeatabilityOf(settings, method, {rule});
  if (repeatability == Repeatability::kRepeatable) {
    PrintFact("Safe to repeat", IsIdempotent(settings, method)
                                    ? "yes, it is declared idempotent"
                                    : "yes, since its entry has a policy");
    return;
  }
  PrintFact("Safe to repeat",
            repeatability == Repeatability::kUndeclared
                ? "not declared"
                : "not declared, and useIdempotencyLevel is set");
  std::cout << R"(
A call is sent again only if it was never sent, or if the server refused it with
a pushback, and it is not hedged. To declare the method safe to repeat, give it
an entry with "idempotent": true, call SetIdempotent, or give it an
idempotency_level in its .proto file. This command cannot see the program, and
sees the .proto file only with --descriptor-set.
)";
}

void PrintDelays(Options options, const std::string& method, const Rule& rule) {
  std::cout << "\n";
  if (!rule.at_most_once &&
      RepeatabilityOf(Settings::Of(options), method, {rule}) !=
          Repeatability::kRepeatable) {
    std::cout << "Once it is declared, its delays are:\n\n";
  }
  PrintSchedule(Settings::Of(options.SetIdempotent()), method, std::cout);
}

void PrintProtections(const Protections& protections) {
  if (!protections.any()) return;
  std::cout << "\nFor every call of the channel:\n\n";
  if (const std::optional<CircuitBreaker>& breaker = protections.breaker) {
    PrintFact(
        "Circuit breaker",
        absl::StrCat(protections.is_strict()
                         ? ""
                         : "never refuses a first attempt while connected, ",
                     "probes every ", absl::FormatDuration(breaker->open_for),
                     ", and holds calls for ",
                     absl::FormatDuration(breaker->hold_for)));
  }
  if (protections.throttling) {
    PrintFact("Throttling",
              absl::StrCat(protections.throttling->attempts_per_accept,
                           " attempts for each that is accepted"));
  }
  if (protections.steering) PrintFact("Steering", "on");
}

std::string DescribeMatch(const ConfiguredName& name) {
  if (name.service.empty()) return "the default";
  return name.method.empty() ? "which names its service"
                             : "which names the method";
}

void PrintEntry(const Config& config, const std::string& method) {
  const Settings& settings = Settings::Of(config.options);
  const ConfiguredName* const name = config.Resolve(method);
  const Rule* const rule = settings.FindRule(method);
  if (name == nullptr) {
    std::cout << "No entry applies to " << Escape(method) << ", so it "
              << (rule != nullptr ? "has the preset's rule.\n\n"
                                  : "is not retried.\n");
    if (rule == nullptr) return;
  } else {
    std::cout << Escape(method) << " uses methodConfig[" << name->entry << "], "
              << DescribeMatch(*name) << ".\n\n";
  }
  if (rule != nullptr) PrintRule(*rule);
  const v1::MethodConfig& entry = name != nullptr
                                      ? config.fields.method_config(name->entry)
                                      : v1::MethodConfig::default_instance();
  if (rule == nullptr || !HasPolicy(*rule)) {
    PrintFact("Attempts", entry.has_retry_policy()
                              ? "1"
                              : "1, since the entry has no policy");
    return;
  }
  if (entry.has_retry_policy()) {
    PrintRetries(entry);
  } else if (entry.has_hedging_policy()) {
    PrintHedging(entry.hedging_policy());
  } else {
    PrintFact("Policy", "the preset's DefaultPolicy(), on the default codes");
  }
  PrintRepeatability(settings, method, *rule);
  if (!rule->hedging) PrintDelays(config.options, method, *rule);
}

}  // namespace

int Explain(const std::string& file, const std::string& method,
            const Flags& flags) {
  absl::StatusOr<Config> config = ReadConfigFile(file);
  if (!config.ok()) {
    PrintErrors(config.status());
    return kExitBadInput;
  }
  PrintWarnings(config->options.warnings());
  if (const auto path = flags.Value("descriptor-set")) {
    const absl::StatusOr<Services> services = ReadServices(*path);
    if (!services.ok()) {
      PrintErrors(services.status());
      return kExitBadInput;
    }
    DeclareIdempotent(*services, config->options);
  }
  if (flags.Value("json"))
    return PrintSortedJson(EntryInForce(*config, method));
  if (Settings::Of(config->options).kill_switch) {
    std::cout << "The kill switch is thrown, so nothing is retried or hedged. "
                 "Without it:\n\n";
  }
  PrintEntry(*config, method);
  PrintProtections(Settings::Of(config->options).protections);
  return kExitOk;
}

}  // namespace grpc_retry::internal
