#include "interceptor/src/config/schema.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/util/time_util.h"
#include "interceptor/src/config/keys.h"
#include "interceptor/src/config/slips.h"
#include "proto/grpc_retry/v1/config.pb.h"

namespace grpc_retry::internal {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

void Expect(bool holds, absl::string_view what, const JsonValue& value,
            const Place& place, absl::string_view hint = "") {
  if (holds) return;
  place.Error(
      absl::StrCat("must be ", what, ", got ", DescribeJson(value), hint));
}

// JSON for Protobuf may put a number in quotes. NaN if it is not a number.
double NumberIn(const JsonValue& value) {
  double number = value.number_value();
  return value.has_number_value() ||
                 absl::SimpleAtod(value.string_value(), &number)
             ? number
             : NAN;
}

void TidyWholeNumber(JsonValue& value, double least, double most,
                     const Place& place) {
  const double number = NumberIn(value);
  const bool whole = std::trunc(number) == number;
  Expect(whole, "a whole number", value, place);
  if (!whole) return;
  Expect(number >= least, "0 or more", value, place);
  Expect(number <= most, absl::StrCat("at most ", static_cast<int64_t>(most)),
         value, place);
  value.set_number_value(number);
}

void TidyCode(JsonValue& value, const Place& place) {
  const std::string name =
      absl::AsciiStrToUpper(absl::StripAsciiWhitespace(value.string_value()));
  std::vector<std::string> names;
  for (int code = v1::Code_MIN; code <= v1::Code_MAX; ++code) {
    names.emplace_back(v1::Code_Name(code));
    if (name == names.back() || NumberIn(value) == code) {
      return value.set_string_value(names.back());
    }
  }
  Expect(false, "a status code's name, or a number from 0 to 16", value, place,
         SuggestNearest(name, names, 3));
}

void TidyDuration(JsonValue& value, const Place& place) {
  using google::protobuf::util::TimeUtil;
  const std::string& text = value.string_value();
  absl::Duration duration;
  const bool readable = absl::ParseDuration(text, &duration);
  Expect(readable, R"(a duration with its unit, such as "0.1s" or "100ms")",
         value, place);
  if (!readable) return;
  Expect(duration >= absl::ZeroDuration(), "0 or more", value, place);
  if (duration > absl::Hours(24 * 36525)) {
    place.Warn(
        absl::StrCat("is ", DescribeJson(value), ", and counts as 100 years"));
    return value.set_string_value("3155760000s");
  }
  // Plain seconds stay as they were written.
  const size_t point = std::min(text.find('.'), text.size());
  if (text.size() > 1 && absl::ascii_isdigit(text[0]) &&
      absl::ascii_isdigit(text[text.size() - 2]) &&
      text.find_first_not_of("0123456789.") == text.size() - 1 &&
      text.back() == 's' && text.size() - point <= 11) {
    return;
  }
  value.set_string_value(TimeUtil::ToString(TimeUtil::NanosecondsToDuration(
      absl::ToInt64Nanoseconds(std::max(duration, absl::ZeroDuration())))));
}

void WarnOfUnknownKey(const std::string& key, const Descriptor& type,
                      const Place& place) {
  std::vector<std::string> known;
  known.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) {
    known.emplace_back(type.field(i)->json_name());
  }
  (place / key).Warn("is not a known key" + SuggestNearest(key, known, 3));
}

// Whether the config loads without `value`, if that turns out to be wrong.
bool MayBeIgnored(const JsonValue& value, const FieldDescriptor& field) {
  const bool off_by_default =
      field.name() == "use_idempotency_level" || field.name() == "idempotent" ||
      field.name() == "kill_switch" || field.name() == "preset";
  return IsLenient(field) || (off_by_default && MeansNo(value));
}

// Whether `key` is "maxAttempts": 1, in an entry that has no policy to hold it.
// If we ignored it, the entry would get the preset's retries.
bool TurnsRetriesOff(const std::string& key, const JsonObject& object,
                     const Descriptor& type) {
  return &type == v1::MethodConfig::descriptor() &&
         Fold(key) == "maxattempts" && NumberIn(Member(object, key)) == 1 &&
         object.fields().count("retryPolicy") == 0 &&
         object.fields().count("hedgingPolicy") == 0;
}

// A preset may have turned a protection on, and false turns it off again.
bool IsTurnedOff(const JsonValue& value, const FieldDescriptor& field) {
  return value.has_bool_value() && !value.bool_value() &&
         (field.message_type() == v1::CircuitBreaker::descriptor() ||
          field.message_type() == v1::AdaptiveThrottling::descriptor());
}

// Walks a document beside the schema.
class Tidier {
 public:
  Dialect dialect() const { return dialect_; }

  void TidyObject(JsonObject& object, const Descriptor& type,
                  const Place& place) {
    std::vector<Key> keys;
    for (const auto& member : object.fields()) {
      keys.push_back(Identify(member.first, type));
    }
    // The map's own order is random.
    std::sort(keys.begin(), keys.end(), [](const Key& a, const Key& b) {
      return std::tie(a.style, a.text) < std::tie(b.style, b.text);
    });
    for (const Key& key : keys) {
      if (key.field != nullptr) {
        TidyMember(object, key, place / key.text);
      } else if (TurnsRetriesOff(key.text, object, type)) {
        (place / key.text)
            .Warn("belongs in retryPolicy, and is read as if it were there");
        auto& members = *object.mutable_fields();
        members.erase(key.text);
        (*members["retryPolicy"]
              .mutable_struct_value()
              ->mutable_fields())["maxAttempts"]
            .set_number_value(1);
      } else if (const auto slip = DescribeSlip(key.text, object, type)) {
        (place / key.text).Error(*slip);
        // gRPC would accept the file, but that is no reason to load it.
        dialect_ = Dialect::kOurs;
      } else {
        WarnOfUnknownKey(key.text, type, place);
      }
    }
  }

 private:
  struct Key {
    // Keys are read in this order, and the first spelling of one wins.
    enum class Style { kExact, kSnake, kOther, kUnknown };
    std::string text;
    const FieldDescriptor* field;  // Null if it is unknown.
    Style style;
  };

  static Key Identify(const std::string& text, const Descriptor& type) {
    if (const auto* field = type.FindFieldByCamelcaseName(text)) {
      return {text, field, Key::Style::kExact};
    }
    if (const auto* field = type.FindFieldByName(text)) {
      return {text, field, Key::Style::kSnake};
    }
    const std::string folded = Fold(text);
    for (int i = 0; i < type.field_count(); ++i) {
      if (Fold(type.field(i)->name()) == folded) {
        return {text, type.field(i), Key::Style::kOther};
      }
    }
    return {text, nullptr, Key::Style::kUnknown};
  }

  void TidyMember(JsonObject& object, const Key& key, const Place& place) {
    auto& members = *object.mutable_fields();
    JsonValue value = std::move(members[key.text]);
    members.erase(key.text);
    if (value.has_null_value()) return;
    const std::string name(key.field->json_name());
    if (members.count(name) > 0) {
      return place.Warn("is ignored, since it is also given as " + name);
    }
    if (key.style != Key::Style::kExact || !IsStandard(*key.field)) {
      dialect_ = Dialect::kOurs;
    }
    if (IsTurnedOff(value, *key.field)) {
      members[name] = std::move(value);
      return;
    }
    if (!MayBeIgnored(value, *key.field)) {
      TidyField(value, *key.field, place);
    } else if (!TidyLenientField(value, *key.field, place)) {
      return;
    }
    members[name] = std::move(value);
  }

  bool TidyLenientField(JsonValue& value, const FieldDescriptor& field,
                        const Place& place) {
    Findings findings("");
    TidyField(value, field, place.In(findings));
    for (const std::string& warning : findings.warnings()) {
      place.findings().AddWarning(warning);
    }
    if (findings.ok()) return true;
    place.Warn("is ignored: " + absl::StrJoin(findings.errors(), "; ",
                                              [](std::string* out,
                                                 const Findings::Error& error) {
                                                *out += error.text;
                                              }));
    return false;
  }

  void TidyField(JsonValue& value, const FieldDescriptor& field,
                 const Place& place) {
    if (!field.is_repeated()) return TidyValue(value, field, place);
    Expect(value.has_list_value(), "a list in [ ]", value, place);
    int index = 0;
    for (JsonValue& item : *value.mutable_list_value()->mutable_values()) {
      TidyValue(item, field, place[index++]);
    }
  }

  void TidyValue(JsonValue& value, const FieldDescriptor& field,
                 const Place& place) {
    constexpr double kLargestInt = std::numeric_limits<int>::max();
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_STRING:
        return Expect(value.has_string_value(), "text", value, place);
      case FieldDescriptor::CPPTYPE_BOOL:
        return Expect(value.has_bool_value(), "true or false", value, place);
      case FieldDescriptor::CPPTYPE_ENUM:
        return TidyCode(value, place);
      case FieldDescriptor::CPPTYPE_DOUBLE:
        Expect(std::isfinite(NumberIn(value)), "a number", value, place);
        return value.set_number_value(NumberIn(value));
      case FieldDescriptor::CPPTYPE_UINT64:
        return TidyWholeNumber(value, 0, 1e14, place);
      case FieldDescriptor::CPPTYPE_UINT32:
        // gRPC reads a message's size as signed, and none can be larger.
        if (NumberIn(value) > kLargestInt) value.set_number_value(kLargestInt);
        [[fallthrough]];
      default:
        return TidyWholeNumber(value, 0, kLargestInt, place);
      case FieldDescriptor::CPPTYPE_MESSAGE:
        break;
    }
    if (field.message_type() == google::protobuf::Duration::descriptor()) {
      return TidyDuration(value, place);
    }
    Expect(value.has_struct_value(), "an object", value, place);
    if (value.has_struct_value() &&
        field.message_type() != JsonObject::descriptor()) {
      TidyObject(*value.mutable_struct_value(), *field.message_type(), place);
    }
  }

  Dialect dialect_ = Dialect::kGrpc;
};

}  // namespace

Dialect ApplySchema(JsonObject& document, Findings& findings) {
  Tidier tidier;
  tidier.TidyObject(document, *v1::ServiceConfig::descriptor(),
                    Place(findings));
  return tidier.dialect();
}

}  // namespace grpc_retry::internal
