#include <iostream>
#include <memory>
#include <utility>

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
#include "interceptor/src/options/settings.h"
#include "tools/commands.h"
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

// The program's descriptors are not at hand, so the method is taken to be safe.
void PrintDelays(Settings settings, const std::string& method) {
  std::cout << "\n";
  if (std::exchange(settings.use_idempotency_level, false)) {
    std::cout << "It is at-most-once unless it declares an idempotency_level. "
                 "If it does:\n\n";
  }
  PrintSchedule(settings, method, std::cout);
}

void PrintProtections(const Protections& protections) {
  if (!protections.any()) return;
  std::cout << "\nFor every call of the channel:\n\n";
  if (const std::optional<CircuitBreaker>& breaker = protections.breaker) {
    PrintFact(
        "Circuit breaker",
        absl::StrCat("probes every ", absl::FormatDuration(breaker->open_for),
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

}  // namespace

int Explain(const std::string& file, const std::string& method,
            const Flags& flags) {
  const absl::StatusOr<Config> config = ReadConfigFile(file);
  if (!config.ok()) {
    PrintErrors(config.status());
    return kExitBadInput;
  }
  PrintWarnings(config->options.warnings());
  const ConfiguredName* name = config->Resolve(method);
  if (flags.Value("json")) {
    if (name != nullptr)
      return PrintSortedJson(config->EntryJson(name->entry).struct_value());
    std::cout << "{}\n";
    return kExitOk;
  }
  const Settings& settings = Settings::Of(config->options);
  const Rule* const rule = settings.FindRule(method);
  if (name == nullptr) {
    std::cout << "No entry applies to " << Escape(method) << ", so it "
              << (rule != nullptr ? "has the preset's rule: DefaultPolicy(), "
                                    "on the default codes.\n"
                                  : "is not retried.\n");
    if (rule != nullptr) PrintDelays(settings, method);
    PrintProtections(settings.protections);
    return kExitOk;
  }

  std::cout << Escape(method) << " uses methodConfig[" << name->entry << "], "
            << DescribeMatch(*name) << ".\n\n";
  if (rule != nullptr) PrintRule(*rule);
  const v1::MethodConfig& entry = config->fields.method_config(name->entry);
  if (entry.has_retry_policy()) {
    PrintRetries(entry);
    PrintDelays(settings, method);
  } else if (entry.has_hedging_policy()) {
    PrintHedging(entry.hedging_policy());
  } else {
    PrintFact("Attempts", "1, since the entry has no policy");
  }
  PrintProtections(settings.protections);
  return kExitOk;
}

}  // namespace grpc_retry::internal
