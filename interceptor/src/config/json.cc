#include "interceptor/src/config/json.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/json_util.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {
namespace {

constexpr size_t kDeepestConfig = 32;
constexpr int kMostEmptyItems = 1000;

// What the author of a bare word, which JSON does not have, should write.
absl::string_view HintFor(absl::string_view word) {
  double number = 0;
  if (absl::SimpleAtod(word, &number) && !std::isfinite(number)) {
    return "a number must be finite";
  }
  for (const absl::string_view each : {"true", "false", "null", "none"}) {
    if (absl::EqualsIgnoreCase(word, each))
      return "write true, false or null, in lower case";
  }
  return "text needs straight double quotes";
}

// Looks for the mistakes that people make, before Protobuf parses the text. Its
// errors do not name them, and its versions differ in which ones they let pass.
class Proofreader {
 public:
  explicit Proofreader(absl::string_view text) : text_(text) {}

  // Returns the text to parse.
  absl::StatusOr<std::string> Read() {
    for (; at_ < text_.size(); at_ += token_.size()) {
      token_ = TokenAt(text_.substr(at_));
      if (absl::ascii_isspace(token_[0])) continue;
      if (const std::optional<std::string> mistake = CheckToken()) {
        const auto lines = std::count(text_.data(), text_.data() + at_, '\n');
        return absl::InvalidArgumentError(
            absl::StrCat("line ", lines + 1, ": ", *mistake));
      }
      before_previous_ = std::exchange(previous_, token_);
    }
    if (open_.empty()) return absl::StrCat(kept_, text_.substr(copied_));
    return absl::InvalidArgumentError(
        "the config ends before every { and [ is closed");
  }

 private:
  // A string up to the end of its line, a word, or one other character.
  static absl::string_view TokenAt(absl::string_view rest) {
    if (rest[0] != '"') {
      constexpr absl::string_view kBreaks = "{}[]:,\" \t\r\n/#";
      if (absl::StrContains(kBreaks, rest[0])) return rest.substr(0, 1);
      return rest.substr(0, rest.find_first_of(kBreaks));
    }
    size_t end = 1;
    while (end < rest.size() && rest[end] != '"' && rest[end] != '\n') {
      end += rest[end] == '\\' ? 2 : 1;
    }
    return rest.substr(0, end + 1);
  }

  std::optional<std::string> CheckToken() {
    if (token_ == "/" || token_ == "#") return "JSON does not allow comments";
    if (token_ == "}" || token_ == "]") {
      if (previous_ == ",") return "JSON does not allow a trailing comma";
      if (open_.empty()) return "this bracket closes nothing";
      open_.pop_back();
      if (token_ == "}" && previous_ == "{" && before_previous_ == ",") {
        CountEmptyItem();
      }
      return std::nullopt;
    }
    if (token_ == ",") return std::nullopt;
    if (token_ == ":") {
      if (open_.empty() || open_.back().keys.insert(previous_).second) {
        return std::nullopt;
      }
      return absl::StrCat("the key ", Escape(previous_.substr(0, 100)),
                          " appears twice in one object");
    }
    return CheckValue();
  }

  // Each {} takes Protobuf a hundred times its size. In no list of a config do
  // further ones mean more than the first, so they are cut, with their commas.
  void CountEmptyItem() {
    if (open_.empty() || ++open_.back().empty_items <= kMostEmptyItems) return;
    const size_t comma = before_previous_.data() - text_.data();
    absl::StrAppend(&kept_, text_.substr(copied_, comma - copied_));
    copied_ = at_ + 1;
  }

  std::optional<std::string> CheckValue() {
    const bool word = token_ != "{" && token_ != "[" && token_[0] != '"';
    double number = 0;
    if (word && token_ != "true" && token_ != "false" && token_ != "null" &&
        !(absl::ascii_isdigit(token_.back()) &&
          absl::SimpleAtod(token_, &number))) {
      return absl::StrCat("found ", Quote(token_), ", which is not JSON; ",
                          HintFor(token_));
    }
    if (previous_.empty() && token_ != "{") {
      return "a config is a JSON object, which starts with {";
    }
    if (!previous_.empty() && open_.empty()) {
      return "there is more text after the config's closing }";
    }
    if (!absl::StrContains("{[:,", previous_)) {
      return "a comma or colon is missing before this";
    }
    if (token_[0] == '"' && (token_.size() < 2 || token_.back() != '"')) {
      return "a string is not closed";
    }
    if (token_ == "{" || token_ == "[") open_.emplace_back();
    if (open_.size() > kDeepestConfig) {
      return absl::StrCat("the config is nested deeper than ", kDeepestConfig,
                          " levels");
    }
    return std::nullopt;
  }

  const absl::string_view text_;
  size_t at_ = 0;
  absl::string_view token_;
  absl::string_view previous_;
  absl::string_view before_previous_;
  struct Bracket {
    absl::flat_hash_set<absl::string_view> keys;
    int empty_items = 0;
  };
  std::vector<Bracket> open_;
  std::string kept_;  // Of the text up to `copied_`.
  size_t copied_ = 0;
};

// What `text` is, if it is another kind of file that holds service configs.
std::optional<std::string> NameOtherKind(absl::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  // No line of JSON can start with a fence, since a string cannot span lines.
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const absl::string_view start = absl::StripLeadingAsciiWhitespace(line);
    if (absl::StartsWith(start, "```") || absl::StartsWith(start, "~~~")) {
      return "this has a Markdown code fence; save only the JSON inside it";
    }
  }
  if (absl::StrContains(text.substr(0, text.find('{')), "grpc_config=")) {
    return R"(this is a DNS record; save only the object under its "serviceConfig")";
  }
  if (absl::StartsWith(text, "[")) {
    return absl::StrCat(
        "this is a list, but a config is a JSON object; ",
        absl::StrContains(text, R"("serviceConfig")")
            ? R"(save only the object under "serviceConfig")"
            : R"(if it lists entries, write {"methodConfig": [...]})");
  }
  for (const absl::string_view line :
       absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    if (line[0] == '#') continue;
    if (absl::StartsWith(line, "-") ||
        (absl::ascii_isalpha(line[0]) && absl::StrContains(line, ":"))) {
      return "this looks like YAML; convert it to JSON";
    }
    break;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<JsonObject> ReadJson(absl::string_view text) {
  if (text.size() > kLargestConfig) {
    return absl::InvalidArgumentError("the config is larger than 4 MiB");
  }
  if (absl::StrContains(text, absl::string_view("\0", 1))) {
    return absl::InvalidArgumentError(
        "the config has NUL bytes, as UTF-16 does; save it as UTF-8");
  }
  text = absl::StripPrefix(text, "\xEF\xBB\xBF");
  if (absl::StripAsciiWhitespace(text).empty()) {
    return absl::InvalidArgumentError(
        "the config is empty; write {} for one with no rules");
  }
  if (const std::optional<std::string> kind = NameOtherKind(text)) {
    return absl::InvalidArgumentError(*kind);
  }
  const absl::StatusOr<std::string> proofread = Proofreader(text).Read();
  if (!proofread.ok()) return proofread.status();
  JsonObject object;
  const auto status =
      google::protobuf::util::JsonStringToMessage(*proofread, &object);
  if (status.ok()) return object;
  return absl::InvalidArgumentError(
      absl::StrCat("the config is not valid JSON in UTF-8: ",
                   Quote(std::string(status.message()))));
}

const JsonValue& Member(const JsonObject& object, absl::string_view key) {
  const auto found = object.fields().find(std::string(key));
  return found != object.fields().end() ? found->second
                                        : JsonValue::default_instance();
}

namespace {

void DropUnknownKeys(JsonValue& value,
                     const google::protobuf::Descriptor& type) {
  if (value.has_list_value()) {
    for (JsonValue& item : *value.mutable_list_value()->mutable_values()) {
      DropUnknownKeys(item, type);
    }
  }
  if (!value.has_struct_value() || &type == JsonObject::descriptor()) return;
  auto& members = *value.mutable_struct_value()->mutable_fields();
  for (auto member = members.begin(); member != members.end();) {
    const auto* const field = type.FindFieldByCamelcaseName(member->first);
    if (field != nullptr && field->message_type() != nullptr) {
      DropUnknownKeys(member->second, *field->message_type());
    }
    // The schema lets false stand for some objects, which Protobuf would
    // refuse.
    const bool unreadable =
        field == nullptr ||
        (field->message_type() != nullptr && member->second.has_bool_value());
    member = unreadable ? members.erase(member) : std::next(member);
  }
}

}  // namespace

// Protobuf is not left to ignore unknown keys. Version 21 reads the value of an
// empty key as a further item of a list beside it.
bool ConvertJson(const JsonObject& object, google::protobuf::Message& message) {
  JsonValue known;
  *known.mutable_struct_value() = object;
  DropUnknownKeys(known, *message.GetDescriptor());
  return google::protobuf::util::JsonStringToMessage(ToJson(known), &message)
      .ok();
}

std::string ToJson(const google::protobuf::Message& message) {
  std::string text;
  const bool ok =
      google::protobuf::util::MessageToJsonString(message, &text).ok();
  return ok ? text : "null";  // It was a number too large for a double.
}

std::string DescribeJson(const JsonValue& value) {
  if (value.has_string_value()) return Quote(value.string_value());
  if (value.has_struct_value()) return "an object";
  if (value.has_list_value()) return "a list";
  return ToJson(value);
}

}  // namespace grpc_retry::internal
