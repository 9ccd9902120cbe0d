// How other people's text appears in our output.
#ifndef GRPC_RETRY_SRC_BASE_TEXT_H_
#define GRPC_RETRY_SRC_BASE_TEXT_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace grpc_retry::internal {

// `text` on one line, with control characters escaped.
std::string Escape(absl::string_view text);

// Escaped, in quotes, and cut to a few hundred bytes.
std::string Quote(absl::string_view text);

// Such as: UNAVAILABLE "connection refused"
std::string Describe(absl::StatusCode code, absl::string_view message);

// Rounded to three digits, such as "12.3ms".
std::string Describe(absl::Duration duration);

// Writes one line to standard error, in one piece.
void LogLine(absl::string_view line);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BASE_TEXT_H_
