// Options: all the rules and limits of a channel.
//
//   Options options(DefaultPolicy());
//   options.SetMethodRule("pkg.Store", "Append", Never());
#ifndef GRPC_RETRY_OPTIONS_H_
#define GRPC_RETRY_OPTIONS_H_

#include <cstddef>
#include <functional>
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
  // package, as a generated `Store::service_full_name()` does. Here and below,
  // a name that nearly matches a method that is called gets one line on
  // standard error, and a name may have a slash before it.
  Options& SetChannelRule(Rule rule);
  Options& SetServiceRule(absl::string_view service, Rule rule);
  Options& SetMethodRule(absl::string_view service, absl::string_view method,
                         Rule rule);

  // The most specific rule for that name, if there is any. An empty `method`
  // asks for the service's, and two empty names for the channel's.
  std::optional<Rule> FindRule(absl::string_view service,
                               absl::string_view method) const;

  // Edits whichever rule applies to a method, and keeps the rest of that rule.
  // An empty `method` means every method of the service, and two empty names
  // every method. Where no rule applies, `edit` gets one that never retries.
  // Editing the preset's rule does not declare a method safe to repeat. A
  // narrower rule keeps its Never() or `at_most_once`, whatever `edit` does.
  //
  // The options keep `edit`, and call it again for rules that are set later or
  // that LiveOptions::Reload reads. So it must own what it captures.
  //
  //   options.Amend("pkg.Store", "Append",
  //                 [](Rule& rule) { rule.timeout = absl::Seconds(2); });
  Options& Amend(absl::string_view service, absl::string_view method,
                 std::function<void(Rule&)> edit);

  // Declares that a method is safe to run twice, so that the preset's rule may
  // repeat a call that a server may have run. An empty `method` means the whole
  // service, and two empty names every method. It sets no rule, and a rule's
  // `at_most_once` beats it.
  //
  // A config declares the same with "idempotent": true, and a .proto file with
  // an `idempotency_level` or a `google.api.http` option that has `get`.
  Options& SetIdempotent(absl::string_view service = "",
                         absl::string_view method = "");

  // Whether every method that is not declared in one of those ways is
  // at-most-once, even under a policy that you gave it. A CallScope's own rule
  // is left as it is. By default this is off.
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
  // timing out. They go to a second channel to the same target, which is opened
  // only then. It needs CreateChannel, and does nothing under xDS.
  Options& SetSteering(bool steer);

  // Further targets, in order of preference after the channel's own. Calls move
  // to one when those before it are down, and come back when they recover. A
  // redirect, or CallScope::SetTarget, may name any of them.
  //
  // Each is connected only when it is needed, with the channel's credentials
  // and arguments. It takes the place of steering. The list needs
  // CreateChannel, and is fixed when the channel is made. An empty or malformed
  // target is left out, with a line on standard error.
  Options& SetFailover(std::vector<std::string> targets);
  // Lets a redirect, or CallScope::SetTarget, name a target that is not listed,
  // if `allow` returns true for it. The call's credentials go there, so check
  // the name strictly. The channel keeps at most `most` such targets, and drops
  // one that has not been named for a minute to make room. `allow` sees only a
  // plain host and port. It runs on shared threads, and must not block.
  Options& AllowTargets(std::function<bool(absl::string_view target)> allow,
                        int most = 64);

  // A null observer is ignored.
  Options& AddObserver(std::shared_ptr<Observer> observer);

  // The bytes that client and bidirectional streams keep for replay: by default
  // 4 MiB for each call and 64 MiB for the channel. A message counts as at
  // least 256 bytes. A stream that would pass either limit commits, and carries
  // on.
  Options& SetReplayLimits(size_t per_call, size_t per_channel);

  // What was suspicious in the config that these options were parsed from, and
  // in the list given to SetFailover.
  const std::vector<std::string>& warnings() const;

 private:
  friend struct internal::Settings;
  std::unique_ptr<internal::Settings> settings_;
};

// For production: DefaultPolicy() on every method, and a server may ask for a
// delay of up to 30 seconds. Unless a method is declared safe to repeat (see
// SetIdempotent), a call is sent again only if it was never sent, or if the
// server refused it with a pushback.
//
// Under any rule it also has steering, retries for failures of the transport,
// and Budget::Ratio(0.25, 20). Calls wait up to 10 seconds for a lost
// connection to come back, or 2 seconds if the channel has never connected.
// While it is connected, first attempts always go, and only retries wait for a
// server that is down. Later releases may improve it, but it will never have a
// timeout.
Options RecommendedOptions();

// Parses a gRPC service config in JSON, of at most 4 MiB and 32 levels. An
// error names the field's path and its value. See also Options::warnings().
absl::StatusOr<Options> ParseConfig(absl::string_view json);

// The same for a file. Errors and warnings begin with `path`, and the warnings
// are printed to standard error too.
absl::StatusOr<Options> LoadConfig(const std::string& path);

}  // namespace grpc_retry

#endif  // GRPC_RETRY_OPTIONS_H_
