// Options: all the rules and limits of a channel.
//
//   Options options(DefaultPolicy());
//   options.SetMethodRule("pkg.Store", "Append", Never());
#ifndef GRPC_RETRY_OPTIONS_H_
#define GRPC_RETRY_OPTIONS_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "grpc_retry/budget.h"
#include "grpc_retry/health.h"
#include "grpc_retry/observer.h"
#include "grpc_retry/policy.h"
#include "grpc_retry/rule.h"

namespace grpc_retry {
namespace internal {
struct Settings;
}  // namespace internal

// A copyable value. A call uses the most specific rule, whole: its method's,
// else its service's, else the channel's. A call with none is not retried.
class Options {
 public:
  // No rules.
  Options();
  // That policy or rule, on every method.
  Options(Policy policy);  // NOLINT(google-explicit-constructor)
  Options(Rule rule);      // NOLINT(google-explicit-constructor)

  Options(const Options& other);
  Options& operator=(const Options& other);
  ~Options();

  // Each replaces any earlier rule for the same name. `service` includes the
  // package, as a generated `Store::service_full_name()` does.
  Options& SetChannelRule(Rule rule);
  Options& SetServiceRule(absl::string_view service, Rule rule);
  Options& SetMethodRule(absl::string_view service, absl::string_view method,
                         Rule rule);

  // The most specific rule for that name, if there is any. An empty `method`
  // asks for the service's, and two empty names for the channel's.
  std::optional<Rule> FindRule(absl::string_view service,
                               absl::string_view method) const;

  // Whether a method keeps its rule only if its .proto file gives it an
  // `idempotency_level`. Any other has that rule with `at_most_once` set, as
  // has one whose descriptor is not in the program. A CallScope's own rule is
  // left as it is. By default this is off.
  Options& SetUseIdempotencyLevel(bool use);

  // By default there is none.
  Options& SetBudget(Budget budget);

  // Whether failures of the transport are retryable under every rule, whatever
  // its codes and predicate say: a stream that was reset, as by a proxy, and a
  // CANCELLED that neither the caller nor the parent call asked for. The server
  // may have run such an attempt. By default they are not.
  Options& SetRetryTransportFailures(bool retry);

  // These three are off by default, and std::nullopt turns one off again. They
  // cover every call of the channel, whatever its rule, and one with no rule.
  Options& SetCircuitBreaker(std::optional<CircuitBreaker> breaker);
  Options& SetAdaptiveThrottling(std::optional<AdaptiveThrottling> throttling);
  // Whether attempts leave a backend or a connection that keeps failing or
  // stalling. They go to a second channel to the same target, which is opened
  // only then. It needs CreateChannel, and does nothing under xDS.
  Options& SetSteering(bool steer);

  // A null observer is ignored.
  Options& AddObserver(std::shared_ptr<Observer> observer);

  // The bytes that client and bidirectional streams keep for replay: by default
  // 4 MiB for each call and 64 MiB for the channel. A message counts as at
  // least 256 bytes. A stream that would pass either limit commits, and carries
  // on.
  Options& SetReplayLimits(size_t per_call, size_t per_channel);

  // What was suspicious in the config that these options were parsed from.
  const std::vector<std::string>& warnings() const;

 private:
  friend struct internal::Settings;
  std::unique_ptr<internal::Settings> settings_;
};

// For production: DefaultPolicy() on every method. Under any rule it also has
// steering, a circuit breaker that holds calls for the first 10 seconds of an
// outage, retries for failures of the transport, and Budget::Ratio(0.25, 20).
// Later releases may improve it, but it will never have a timeout.
Options RecommendedOptions();

// Parses a gRPC service config in JSON, of at most 4 MiB and 32 levels. An
// error names the field's path and its value. See also Options::warnings().
absl::StatusOr<Options> ParseConfig(absl::string_view json);

// The same for a file. Errors and warnings begin with `path`.
absl::StatusOr<Options> LoadConfig(const std::string& path);

}  // namespace grpc_retry

#endif  // GRPC_RETRY_OPTIONS_H_
