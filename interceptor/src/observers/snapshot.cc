#include "grpc_retry/snapshot.h"

#include <ostream>

#include "absl/strings/str_format.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/options/channel_list.h"

namespace grpc_retry {
namespace {

std::optional<ChannelSnapshot> Take(const internal::ListedChannel& listed) {
  using Phase = internal::Census::Phase;
  const auto kept = listed.state.lock();
  if (kept == nullptr || listed.channel.expired()) return std::nullopt;
  internal::ChannelState& state = *kept;
  const internal::LiveConfig config = state.live_config();
  ChannelSnapshot snapshot;
  snapshot.target = state.target;
  snapshot.calls_in_flight = state.census.Count(Phase::kInFlight);
  snapshot.calls_in_backoff = state.census.Count(Phase::kInBackoff);
  snapshot.calls_held = state.census.Count(Phase::kHeld);
  if (config.account != nullptr) {
    snapshot.budget_left = config.account->ShareLeft(internal::Instant::Now());
  }
  snapshot.retries_enabled = state.setup.retries->is_on();
  if (state.setup.targets != nullptr) {
    for (const auto& each : state.health().Targets(internal::Instant::Now())) {
      snapshot.targets.push_back({each.name, each.health, each.in_use});
    }
  }
  if (config.protections.any() || state.setup.targets != nullptr) {
    snapshot.unhealthy_methods =
        state.health().Troubles(config.protections, internal::Instant::Now());
    if (const auto channel = snapshot.unhealthy_methods.extract("")) {
      snapshot.health = channel.mapped();
    }
  }
  snapshot.config_source = config.source;
  snapshot.config_version = config.version;
  snapshot.config_since = config.since;
  snapshot.config_error = state.setup.config_error->Get();
  return snapshot;
}

}  // namespace

std::optional<ChannelSnapshot> SnapshotOf(const grpc::Channel& channel) {
  for (const internal::ListedChannel& listed : internal::ChannelList()) {
    if (listed.address == &channel && !listed.channel.expired()) {
      return Take(listed);
    }
  }
  return std::nullopt;
}

std::vector<ChannelSnapshot> SnapshotChannels() {
  std::vector<ChannelSnapshot> snapshots;
  for (const internal::ListedChannel& listed : internal::ChannelList()) {
    if (auto snapshot = Take(listed)) snapshots.push_back(*std::move(snapshot));
  }
  return snapshots;
}

std::ostream& operator<<(std::ostream& out, const ChannelSnapshot& channel) {
  using internal::Escape;
  out << Escape(channel.target) << " is " << channel.health << "\n";
  for (const auto& [method, health] : channel.unhealthy_methods) {
    out << "  " << Escape(method) << " is " << health << "\n";
  }
  for (const TargetSnapshot& each : channel.targets) {
    out << "  target " << Escape(each.target) << " is " << each.health
        << (each.in_use ? ", and in use\n" : "\n");
  }
  out << "  calls: " << channel.calls_in_flight << " in flight, "
      << channel.calls_in_backoff << " in backoff, " << channel.calls_held
      << " held\n";
  if (channel.budget_left) {
    out << absl::StrFormat("  budget: %.0f%% left\n",
                           100 * *channel.budget_left);
  }
  if (!channel.retries_enabled) out << "  retries are disabled\n";
  if (!channel.config_error.empty()) {
    out << "  the config file cannot be loaded: "
        << Escape(channel.config_error) << "\n";
  }
  return out << "  config: " << Escape(channel.config_source) << ", version "
             << channel.config_version << ", since "
             << absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", channel.config_since,
                                 absl::UTCTimeZone())
             << "\n";
}

}  // namespace grpc_retry
