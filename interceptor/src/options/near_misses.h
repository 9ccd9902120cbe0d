#ifndef GRPC_RETRY_SRC_OPTIONS_NEAR_MISSES_H_
#define GRPC_RETRY_SRC_OPTIONS_NEAR_MISSES_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/base/call_once.h"
#include "absl/strings/string_view.h"
#include "interceptor/src/base/per_method.h"
#include "interceptor/src/options/settings.h"

namespace grpc_retry::internal {

// A rule for "Pay", in place of "pay.Pay", matches nothing, and so a guard
// would silently be off. We learn the right names only when they are called, so
// one of these for each channel compares them then. Thread-safe.
class NearMisses {
 public:
  // Writes a line to standard error for each name in `settings` that nearly
  // matches `path`, unless the process has written that line before.
  void Report(const Settings& settings, absl::string_view path) {
    if (settings.rules.has_names() || settings.idempotent.has_names()) {
      ReportIfNew(settings, path);
    }
  }

 private:
  void ReportIfNew(const Settings& settings, absl::string_view path);

  // The latest version of the settings that each method was compared with. It
  // is large, so it is made on first use.
  absl::once_flag made_;
  std::unique_ptr<PerMethod<std::atomic<int64_t>>> compared_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_NEAR_MISSES_H_
