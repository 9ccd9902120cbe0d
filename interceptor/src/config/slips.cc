#include "interceptor/src/config/slips.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "interceptor/src/base/spelling.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/keys.h"
#include "proto/grpc_retry/v1/config.pb.h"

namespace grpc_retry::internal {
namespace {

using google::protobuf::Descriptor;

struct VitalKey {
  enum class Kind {
    kSwitch,  // It is off by default, and has one place in a config.
    kLimit,   // A policy that lacks it makes more attempts, or sooner.
  };
  const char* name;
  Kind kind;
  absl::string_view home;
  absl::string_view synonyms;  // Folded, with spaces between them.
};

constexpr std::array<VitalKey, 7> kVitalKeys = {{
    {"useIdempotencyLevel", VitalKey::Kind::kSwitch, "at the top of the config",
     "useidempotency"},
    {"preset", VitalKey::Kind::kSwitch, "at the top of the config", ""},
    {"killSwitch", VitalKey::Kind::kSwitch, "at the top of the config", ""},
    {"atMostOnce", VitalKey::Kind::kSwitch, "in an entry's retryPolicy", ""},
    {"idempotent", VitalKey::Kind::kSwitch, "in an entry, beside its name", ""},
    {"maxAttempts", VitalKey::Kind::kLimit, "in the entry's policy",
     "attempts maxretries maxtries maxretryattempts maximumattempts"},
    {"hedgingDelay", VitalKey::Kind::kLimit, "in hedgingPolicy", "delay"},
}};

// A key may differ by one letter in four, unless it is nearer to another key
// that its object can have.
bool Resembles(const std::string& key, const VitalKey& vital,
               const Descriptor& type) {
  const std::string folded = Fold(key);
  for (const absl::string_view synonym :
       absl::StrSplit(vital.synonyms, ' ', absl::SkipEmpty())) {
    if (folded == synonym) return true;
  }
  const absl::string_view name = vital.name;
  if (folded.size() > 2 * name.size()) return false;
  const size_t edits = EditDistance(folded, name);
  for (int i = 0; i < type.field_count(); ++i) {
    if (EditDistance(folded, type.field(i)->json_name()) < edits) return false;
  }
  return edits <= name.size() / 4;
}

bool Has(const JsonObject& object, const char* key) {
  return object.fields().count(key) > 0;
}

// Whether `policy` is a `type` that could have the limit, and does without.
bool Lacks(const JsonObject& policy, const Descriptor& type,
           const VitalKey& limit) {
  if (absl::string_view(limit.name) == "hedgingDelay" &&
      Has(policy, "maxExtraLoad")) {
    return false;
  }
  return type.FindFieldByCamelcaseName(limit.name) != nullptr &&
         !Has(policy, limit.name);
}

// Whether ignoring `value` changes what the author of `object` asked for.
bool IsMissed(const VitalKey& vital, const JsonValue& value,
              const JsonObject& object, const Descriptor& type) {
  if (value.has_null_value()) return false;
  const JsonObject& retries = Member(object, "retryPolicy").struct_value();
  const JsonObject& hedging = Member(object, "hedgingPolicy").struct_value();
  if (vital.kind == VitalKey::Kind::kLimit) {
    return Lacks(object, type, vital) ||
           (Has(object, "retryPolicy") &&
            Lacks(retries, *v1::RetryPolicy::descriptor(), vital)) ||
           (Has(object, "hedgingPolicy") &&
            Lacks(hedging, *v1::HedgingPolicy::descriptor(), vital));
  }
  const bool is_here = type.FindFieldByCamelcaseName(vital.name) != nullptr;
  if (absl::string_view(vital.name) == "preset") {
    // So short a name is near to other words, such as "reset".
    return is_here && !Has(object, "preset") &&
           absl::EqualsIgnoreCase(value.string_value(), "recommended");
  }
  const bool is_on_anyway =
      Member(is_here ? object : retries, vital.name).bool_value();
  return !MeansNo(value) && !is_on_anyway;
}

bool DecidesAttempts(const Descriptor& type) {
  return absl::c_linear_search(std::array{v1::ServiceConfig::descriptor(),
                                          v1::MethodConfig::descriptor(),
                                          v1::MethodConfig::Name::descriptor(),
                                          v1::RetryPolicy::descriptor(),
                                          v1::HedgingPolicy::descriptor()},
                               &type);
}

}  // namespace

std::optional<std::string> DescribeSlip(const std::string& key,
                                        const JsonObject& object,
                                        const Descriptor& type) {
  // JSON has no comments, so people turn a key off by marking it as one.
  const bool commented_out =
      absl::StartsWith(key, "/") || absl::StartsWith(key, "#");
  if (commented_out || !DecidesAttempts(type)) return std::nullopt;
  for (const VitalKey& vital : kVitalKeys) {
    if (!Resembles(key, vital, type) ||
        !IsMissed(vital, Member(object, key), object, type)) {
      continue;
    }
    if (type.FindFieldByCamelcaseName(vital.name) != nullptr) {
      return absl::StrCat("is not a known key; did you mean ",
                          Quote(vital.name), "?");
    }
    return absl::StrCat("has no effect here; ", Quote(vital.name), " belongs ",
                        vital.home);
  }
  return std::nullopt;
}

bool MeansNo(const JsonValue& value) {
  if (value.has_bool_value()) return !value.bool_value();
  if (value.has_number_value()) return value.number_value() == 0;
  constexpr std::array<absl::string_view, 6> kWords = {"",   "0",    "false",
                                                       "no", "none", "off"};
  return value.has_string_value() &&
         absl::c_linear_search(
             kWords, absl::AsciiStrToLower(
                         absl::StripAsciiWhitespace(value.string_value())));
}

}  // namespace grpc_retry::internal
