#include "interceptor/src/base/text.h"

#include <cstdio>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace grpc_retry::internal {

std::string Escape(absl::string_view text) {
  return absl::Utf8SafeCHexEscape(text);
}

std::string Quote(absl::string_view text) {
  constexpr size_t kLongest = 300;
  if (text.size() <= kLongest) return absl::StrCat("\"", Escape(text), "\"");
  size_t cut = kLongest;
  while (cut > 0 && (text[cut] & 0xC0) == 0x80) --cut;  // Inside a character.
  return absl::StrCat("\"", Escape(text.substr(0, cut)), "\"...");
}

std::string Describe(absl::StatusCode code, absl::string_view message) {
  std::string text = absl::StatusCodeToString(code);
  if (text.empty()) text = absl::StrCat("code ", static_cast<int>(code));
  if (!message.empty()) absl::StrAppend(&text, " ", Quote(message));
  return text;
}

std::string Describe(absl::Duration duration) {
  if (duration == absl::ZeroDuration()) return "0s";
  absl::Duration unit = absl::Nanoseconds(1);
  while (unit < absl::Seconds(1) && duration >= unit * 1000) unit *= 10;
  return absl::FormatDuration(absl::Floor(duration + unit / 2, unit));
}

void LogLine(absl::string_view line) {
  std::fputs(absl::StrCat("grpc-retry: ", line, "\n").c_str(), stderr);
}

}  // namespace grpc_retry::internal
