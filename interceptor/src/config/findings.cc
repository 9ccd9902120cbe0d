#include "interceptor/src/config/findings.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "interceptor/src/base/spelling.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {
namespace {

constexpr size_t kKept = 1000;
constexpr size_t kShownInStatus = 20;
// No longer name is compared, since that takes quadratic time.
constexpr size_t kLongestName = 300;

}  // namespace

Findings::Findings(absl::string_view source)
    : subject_(source.empty() ? "the config" : source),
      prefix_(source.empty() ? "" : Escape(source) + ": ") {}

void Findings::AddError(absl::string_view text, absl::string_view path) {
  if (++error_count_ <= kKept) {
    errors_.push_back({std::string(path), std::string(text)});
  }
}

void Findings::AddWarning(absl::string_view text) {
  if (++warning_count_ <= kKept) {
    warnings_.push_back(absl::StrCat(prefix_, text));
  }
}

std::vector<std::string> Findings::warnings() const {
  std::vector<std::string> lines = warnings_;
  if (warning_count_ > kKept) {
    lines.push_back(absl::StrCat(prefix_, "and ", warning_count_ - kKept,
                                 " more warnings"));
  }
  return lines;
}

absl::Status Findings::status() const {
  if (ok()) return absl::OkStatus();
  std::vector<std::string> lines;
  for (size_t i = 0; i < std::min(error_count_, kShownInStatus); ++i) {
    lines.push_back(prefix_ + errors_[i].text);
  }
  if (error_count_ > kShownInStatus) {
    lines.push_back(absl::StrCat(prefix_, "and ", error_count_ - kShownInStatus,
                                 " more errors"));
  }
  for (size_t i = 0; i < std::min(warning_count_, kShownInStatus); ++i) {
    lines.push_back(absl::StrCat(kWarningMark, warnings_[i]));
  }
  return absl::InvalidArgumentError(absl::StrJoin(lines, "\n"));
}

Place Place::operator/(absl::string_view key) const {
  Place inner = *this;
  absl::StrAppend(
      &inner.path_, path_.empty() ? "" : ".",
      key.empty() || key.size() > kLongestName ? Quote(key) : Escape(key));
  return inner;
}

Place Place::operator[](int index) const {
  Place inner = *this;
  absl::StrAppend(&inner.path_, "[", index, "]");
  return inner;
}

void Place::Error(absl::string_view text) const {
  findings_->AddError(
      absl::StrCat(path_.empty() ? "the config" : path_, " ", text), path_);
}

void Place::Warn(absl::string_view text) const {
  findings_->AddWarning(absl::StrCat(path_, " ", text));
}

std::string SuggestNearest(absl::string_view name,
                           const std::vector<std::string>& candidates,
                           size_t most_edits) {
  if (name.size() > kLongestName) return "";
  const std::string* nearest = nullptr;
  for (const std::string& candidate : candidates) {
    const auto [shorter, longer] = std::minmax({name.size(), candidate.size()});
    if (longer - shorter > most_edits) continue;
    const size_t edits = EditDistance(name, candidate);
    if (edits < most_edits || (edits == most_edits && nearest == nullptr)) {
      nearest = &candidate;
      most_edits = edits;
    }
  }
  if (nearest == nullptr) return "";
  return absl::StrCat("; did you mean ", Quote(*nearest), "?");
}

}  // namespace grpc_retry::internal
