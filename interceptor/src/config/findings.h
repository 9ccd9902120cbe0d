#ifndef GRPC_RETRY_SRC_CONFIG_FINDINGS_H_
#define GRPC_RETRY_SRC_CONFIG_FINDINGS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace grpc_retry::internal {

// The errors and warnings of one config.
class Findings {
 public:
  // Each begins with `source`, unless that is empty.
  explicit Findings(absl::string_view source);

  struct Error {
    std::string path;  // Empty for the whole config.
    std::string text;  // It begins with the path.
  };

  void AddError(absl::string_view text, absl::string_view path = "");
  void AddWarning(absl::string_view text);

  // The source, or "the config" if that is empty.
  const std::string& subject() const { return subject_; }

  bool ok() const { return errors_.empty(); }
  // The first thousand of each.
  const std::vector<Error>& errors() const { return errors_; }
  std::vector<std::string> warnings() const;
  // OK, or INVALID_ARGUMENT with the first errors and then the first warnings,
  // one to a line. A warning's line begins with kWarningMark.
  absl::Status status() const;

 private:
  std::string subject_;
  std::string prefix_;
  std::vector<Error> errors_;
  size_t error_count_ = 0;
  std::vector<std::string> warnings_;
  size_t warning_count_ = 0;
};

inline constexpr absl::string_view kWarningMark = "warning: ";

// A place in a config, such as methodConfig[2].retryPolicy.
class Place {
 public:
  explicit Place(Findings& findings) : findings_(&findings) {}

  Place operator/(absl::string_view key) const;
  Place operator[](int index) const;
  const std::string& path() const { return path_; }
  Findings& findings() const { return *findings_; }
  // The same place, with its findings kept apart.
  Place In(Findings& findings) const {
    Place place = *this;
    place.findings_ = &findings;
    return place;
  }

  // `text` continues a sentence whose subject is this place.
  void Error(absl::string_view text) const;
  void Warn(absl::string_view text) const;

 private:
  Findings* findings_;
  std::string path_;
};

// Such as `; did you mean "timeout"?`, for the candidate nearest to `name`. It
// is empty if none is within `most_edits` single-character changes.
std::string SuggestNearest(absl::string_view name,
                           const std::vector<std::string>& candidates,
                           size_t most_edits);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_FINDINGS_H_
