// A config is refused with a printable message, or gives rules that work.
#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "grpc_retry/testkit.h"
#include "interceptor/src/options/settings.h"
#include "tests/support/process.h"

namespace {

using grpc_retry::test::Require;

bool IsPrintable(absl::string_view text) {
  return !text.empty() && std::none_of(text.begin(), text.end(), [](char c) {
    return c != '\n' && absl::ascii_iscntrl(c);
  });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto options =
      grpc_retry::ParseConfig({reinterpret_cast<const char*>(data), size});
  if (!options.ok()) {
    Require(IsPrintable(options.status().message()), "a printable error");
    return 0;
  }
  for (const std::string& warning : options->warnings()) {
    Require(IsPrintable(warning), "a printable warning");
  }
  const grpc_retry::Rule* rule =
      grpc_retry::internal::Settings::Of(*options).FindRule("/pkg.Store/Get");
  if (rule == nullptr) return 0;
  Require(rule->timeout > absl::ZeroDuration(), "a timeout above 0");
  for (const absl::Duration delay :
       grpc_retry::testkit::Delays(rule->policy, 20)) {
    Require(delay >= absl::ZeroDuration() && delay < absl::InfiniteDuration(),
            "a finite delay");
  }
  return 0;
}
