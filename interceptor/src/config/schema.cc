#include "interceptor/src/config/schema.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/util/time_util.h"

namespace grpc_retry::internal {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

void TidyObject(JsonObject& object, const Descriptor& type, const Place& place);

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
  Expect(duration <= absl::Hours(24 * 36525), "at most 100 years", value,
         place);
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

void TidyValue(JsonValue& value, const FieldDescriptor& field,
               const Place& place) {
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
    case FieldDescriptor::CPPTYPE_MESSAGE:
      break;
    default:  // gRPC reads its unsigned sizes as signed.
      return TidyWholeNumber(value, 0, std::numeric_limits<int>::max(), place);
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

void TidyField(JsonValue& value, const FieldDescriptor& field,
               const Place& place) {
  if (!field.is_repeated()) return TidyValue(value, field, place);
  Expect(value.has_list_value(), "a list in [ ]", value, place);
  int index = 0;
  for (JsonValue& item : *value.mutable_list_value()->mutable_values()) {
    TidyValue(item, field, place[index++]);
  }
}

// The first release took these for unknown keys, and loaded a file whatever
// their values. So a wrong value is a warning, and is left out.
bool IsLaterField(const FieldDescriptor& field) {
  if (field.containing_type() == v1::MethodConfig::descriptor()) {
    return field.number() >
           v1::MethodConfig::kMaxResponseMessageBytesFieldNumber;
  }
  return field.containing_type() == v1::ServiceConfig::descriptor() &&
         field.number() > v1::ServiceConfig::kHealthCheckConfigFieldNumber;
}

bool TidyLaterField(JsonValue& value, const FieldDescriptor& field,
                    const Place& place) {
  Findings findings("");
  TidyField(value, field, place.In(findings));
  for (const std::string& warning : findings.warnings())
    place.findings().AddWarning(warning);
  if (findings.ok()) return true;
  place.Warn(absl::StrCat(
      "is ignored: ",
      absl::StrReplaceAll(findings.status().message(), {{"\n", "; "}})));
  return false;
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

void TidyObject(JsonObject& object, const Descriptor& type,
                const Place& place) {
  auto& fields = *object.mutable_fields();
  std::vector<std::string> keys;
  for (const auto& entry : fields) keys.push_back(entry.first);
  std::sort(keys.begin(), keys.end());  // The map's own order is random.

  for (const std::string& key : keys) {
    const FieldDescriptor* field = type.FindFieldByCamelcaseName(key);
    if (field == nullptr) field = type.FindFieldByName(key);
    if (field == nullptr) {
      WarnOfUnknownKey(key, type, place);
      continue;
    }
    JsonValue value = std::move(fields[key]);
    fields.erase(key);
    if (value.has_null_value()) continue;
    const std::string name(field->json_name());
    if (IsLaterField(*field)) {
      if (fields.count(name) > 0) {
        (place / key).Warn("is ignored, since it is also given as " + name);
      } else if (TidyLaterField(value, *field, place / key)) {
        fields[name] = std::move(value);
      }
      continue;
    }
    if (fields.count(name) > 0) {
      (place / key).Error("is given twice, once as " + name);
    }
    TidyField(value, *field, place / key);
    fields[name] = std::move(value);
  }
}

}  // namespace

v1::ServiceConfig ApplySchema(JsonObject& document, Findings& findings) {
  const Place root(findings);
  TidyObject(document, *v1::ServiceConfig::descriptor(), root);
  v1::ServiceConfig config;
  if (findings.ok() && !ConvertJson(document, config)) {
    root.Error("does not fit the schema in config.proto");
  }
  return config;
}

}  // namespace grpc_retry::internal
