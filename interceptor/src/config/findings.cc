#include "interceptor/src/config/findings.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {
namespace {

constexpr size_t kErrorsShown = 20;
// No longer name is compared, since that takes quadratic time.
constexpr size_t kLongestName = 300;

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool same =
          absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]);
      const size_t best =
          std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

Findings::Findings(absl::string_view source)
    : prefix_(source.empty() ? "" : Escape(source) + ": ") {}

void Findings::AddError(absl::string_view text) {
  if (++error_count_ <= kErrorsShown) {
    errors_.push_back(absl::StrCat(prefix_, text));
  }
}

void Findings::AddWarning(absl::string_view text) {
  warnings_.push_back(absl::StrCat(prefix_, text));
}

absl::Status Findings::status() const {
  if (ok()) return absl::OkStatus();
  std::string text = absl::StrJoin(errors_, "\n");
  if (error_count_ > kErrorsShown) {
    absl::StrAppend(&text, "\n", prefix_, "and ", error_count_ - kErrorsShown,
                    " more errors");
  }
  return absl::InvalidArgumentError(text);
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
      absl::StrCat(path_.empty() ? "the config" : path_, " ", text));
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
