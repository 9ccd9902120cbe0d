// Faults on demand, beneath the retries, on calls to a real server of yours.
//
//   testkit::Fault fault{testkit::Fault::Kind::kLosesReply};
//   testkit::InjectFault(options, "pkg.Store", "Append", fault);
//
// Only this part of the test kit can turn them on. No option or config can.
#ifndef GRPC_RETRY_TESTKIT_FAULTS_H_
#define GRPC_RETRY_TESTKIT_FAULTS_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grpc_retry/options.h"

namespace grpc_retry::testkit {

struct Fault {
  // All but the last end the attempt as UNAVAILABLE.
  enum class Kind {
    kNeverSent,
    // The server runs it, and the client hears nothing. A stream of replies is
    // cut at its first. A caller that waits for headers waits until then.
    kLosesReply,
    // It fails at once, while the server still runs it, so a retry overlaps
    // with it. For a stream of requests, this is kLosesReply.
    kFailsWhileRunning,
    kSlow,  // It is sent only after `delay`.
  };

  Kind kind;
  int times = 1;  // It hits this many attempts, from the first on.
  // If set, it hits this share of all attempts instead, as `seed` decides.
  std::optional<double> share = std::nullopt;
  uint64_t seed = 1;
  absl::Duration delay = absl::Seconds(1);
};

// Adds a fault to the channels that are made from `options`, or from a copy of
// them. They share its count. An empty `method` means the whole service, and
// two empty names every method. An attempt gets the first fault that hits it,
// and its record says `injected`.
void InjectFault(Options& options, absl::string_view service,
                 absl::string_view method, const Fault& fault);

}  // namespace grpc_retry::testkit

#endif  // GRPC_RETRY_TESTKIT_FAULTS_H_
