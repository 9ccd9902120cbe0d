// What a channel is doing at this moment.
//
//   for (const auto& channel : SnapshotChannels()) std::cerr << channel;
#ifndef GRPC_RETRY_SNAPSHOT_H_
#define GRPC_RETRY_SNAPSHOT_H_

#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "grpc_retry/counters.h"
#include "grpc_retry/health.h"
#include "grpcpp/channel.h"

namespace grpc_retry {

// One of the targets of a channel that has several.
struct TargetSnapshot {
  std::string target;  // In canonical form.
  // It is kFailing if calls have left it, and kRecovering while a few test it.
  Health health = Health::kHealthy;
  bool in_use = false;  // New calls go there.
};

// The numbers are read one after another, while calls go on.
struct ChannelSnapshot {
  std::string target;  // In canonical form, such as "dns:///store:443".

  // Each call that an observer would hear of is in one of these.
  int64_t calls_in_flight = 0;  // Or waiting for a hook, or for its reader.
  int64_t calls_in_backoff = 0;
  int64_t calls_held = 0;  // By the breaker, or for the connection.

  // From 1 to 0, at which no retry is allowed. Empty if there is no budget.
  std::optional<double> budget_left;
  bool retries_enabled = true;

  Health health = Health::kHealthy;
  std::map<std::string, Health> unhealthy_methods;
  // In order of preference. Empty if the channel has only its own.
  std::vector<TargetSnapshot> targets;

  // The config file's path, or "text" for ParseConfig, or "code".
  std::string config_source;
  // From 1. Each Reload, Replace, Amend or change of a watched file adds one.
  int64_t config_version = 0;
  absl::Time config_since;
  // Under LiveOptions::Watch, why the file as it is now cannot be loaded.
  std::string config_error;
};

// A few lines, with control characters escaped.
std::ostream& operator<<(std::ostream& out, const ChannelSnapshot& channel);

// Both are thread-safe, and hold up no call. A channel that has this library
// through NewInterceptorFactory or InstallGlobally is known from its first
// call.
std::optional<ChannelSnapshot> SnapshotOf(const grpc::Channel& channel);
std::vector<ChannelSnapshot> SnapshotChannels();

// The counters and the channels in Prometheus's text format, to serve as
// "text/plain; version=0.0.4". Channels with the same target are added up.
std::string PrometheusText(
    const Counters& counters,
    const std::vector<ChannelSnapshot>& channels = SnapshotChannels());

namespace internal {

// A metric, as Prometheus and OpenTelemetry are both given it.
struct Metric {
  using Labels = std::vector<std::pair<std::string, std::string>>;
  const char* name;
  const char* help;
  std::map<Labels, double> values;
  double value_with_no_channel = 0;
};
// The same gauges in the same order, whatever the channels.
std::vector<Metric> GaugesOf(const std::vector<ChannelSnapshot>& channels);

// For gRFC A66: "pkg.Store/Get", or "other" if the program lacks that method.
absl::string_view MethodLabel(absl::string_view path);

}  // namespace internal
}  // namespace grpc_retry

#endif  // GRPC_RETRY_SNAPSHOT_H_
