// Snapshots as gauges, and those and the counters as Prometheus's text.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "grpc_retry/snapshot.h"
#include "interceptor/src/options/method_descriptor.h"

namespace grpc_retry {
namespace {

using internal::Metric;

constexpr StopReason kLastStopReason = StopReason::kBadTarget;

// A scrape fails whole on a label that is not UTF-8, so other bytes than
// printable ASCII are spelt out. No two texts give the same label.
void AppendLabel(std::string* out,
                 const std::pair<std::string, std::string>& label) {
  absl::StrAppend(out, absl::StrReplaceAll(label.first, {{".", "_"}}), "=\"");
  for (const char byte : label.second) {
    if (byte == '"' || byte == '\\') {
      absl::StrAppend(out, "\\", std::string(1, byte));
    } else if (byte == '\n') {
      *out += "\\n";
    } else if (absl::ascii_isprint(byte) && byte != '%') {
      *out += byte;
    } else {
      absl::StrAppendFormat(out, "%%%02X", static_cast<unsigned char>(byte));
    }
  }
  *out += '"';
}

void AppendFamily(const Metric& family, absl::string_view type,
                  std::string& out) {
  if (family.values.empty()) return;
  absl::StrAppendFormat(&out,
                        "# HELP grpc_retry_%s %s\n# TYPE grpc_retry_%s %s\n",
                        family.name, family.help, family.name, type);
  for (const auto& [labels, value] : family.values) {
    absl::StrAppendFormat(&out, "grpc_retry_%s{%s} %.15g\n", family.name,
                          absl::StrJoin(labels, ",", AppendLabel), value);
  }
}

std::vector<Metric> FamiliesOf(const Counters& counters) {
  Metric calls{
      "calls_total", "Calls that have ended, by their reason to stop.", {}};
  Metric attempts{"attempts_total", "Attempts that have ended.", {}};
  Metric failed{
      "failed_attempts_total", "Attempts that ended with an error.", {}};
  Metric rejected{
      "rejected_replies_total", "Replies that a check rejected.", {}};
  Metric redirects{"redirects_total", "Attempts that a redirect ended.", {}};
  Metric reopenings{
      "reopenings_total", "Times that a stream was reopened.", {}};
  Metric dropped{
      "dropped_writes_total", "Writes that waited and were never sent.", {}};
  Metric won{"hedges_won_total", "Calls that a hedge answered.", {}};
  Metric holds{"holds_total", "Times that a call began to be held.", {}};
  Metric backoff{"backoff_seconds_total",
                 "Time in which a call had no attempt running.",
                 {}};
  for (const auto& [path, counts] : counters.Snapshot()) {
    const std::string name(absl::StripPrefix(path, "/"));
    const auto add = [&](Metric& family, auto value, Metric::Labels labels) {
      labels.insert(labels.begin(), {"grpc.method", name});
      family.values[labels] += static_cast<double>(value);
    };
    // Prometheus's rate() needs a sample from before an increase. A series that
    // first appeared at 1 would hide the first burst, so each starts at 0.
    for (int i = 0; i <= static_cast<int>(kLastStopReason); ++i) {
      const auto reason = static_cast<StopReason>(i);
      const auto found = counts.stop_reasons.find(reason);
      add(calls, found != counts.stop_reasons.end() ? found->second : 0,
          {{"stop_reason", std::string(StopReasonName(reason))}});
    }
    add(attempts, counts.attempts - counts.retries - counts.hedges,
        {{"kind", "first"}});
    add(attempts, counts.retries, {{"kind", "retry"}});
    add(attempts, counts.hedges, {{"kind", "hedge"}});
    add(failed, counts.failed_attempts, {});
    add(rejected, counts.rejected_replies, {});
    add(redirects, counts.redirects, {});
    add(reopenings, counts.reopenings, {});
    add(dropped, counts.dropped_writes, {});
    add(won, counts.hedges_won, {});
    add(holds, counts.holds, {});
    add(backoff, absl::ToDoubleSeconds(counts.time_in_backoff), {});
  }
  return {calls,      attempts, failed, rejected, redirects,
          reopenings, dropped,  won,    holds,    backoff};
}

}  // namespace

absl::string_view internal::MethodLabel(absl::string_view path) {
  return IsKnownMethod(path) ? absl::StripPrefix(path, "/") : "other";
}

std::vector<Metric> internal::GaugesOf(
    const std::vector<ChannelSnapshot>& channels) {
  Metric calls{
      "open_calls", "Calls that have not ended, by what they are doing.", {}};
  Metric health{"channels", "Channels in each state of health.", {}};
  Metric methods{"unhealthy_methods", "Methods in each state but healthy.", {}};
  Metric budget{"budget_left_ratio",
                "The share that the emptiest budget has left.",
                {},
                1};
  Metric disabled{
      "disabled_channels", "Channels whose kill switch is thrown.", {}};
  Metric config{
      "config_timestamp_seconds", "When the options last changed.", {}};
  Metric stale{"stale_config_channels",
               "Channels whose watched config file cannot be loaded.",
               {}};
  Metric in_use{
      "target_in_use", "Channels whose new calls go to each target.", {}};
  Metric left{"target_left", "Channels whose calls have left each target.", {}};
  for (const ChannelSnapshot& channel : channels) {
    const Metric::Labels target = {{"grpc.target", channel.target}};
    const auto with = [&](const char* label, absl::string_view text) {
      return Metric::Labels{target[0], {label, std::string(text)}};
    };
    calls.values[with("phase", "in_flight")] +=
        static_cast<double>(channel.calls_in_flight);
    calls.values[with("phase", "in_backoff")] +=
        static_cast<double>(channel.calls_in_backoff);
    calls.values[with("phase", "held")] +=
        static_cast<double>(channel.calls_held);
    for (const Health state :
         {Health::kHealthy, Health::kSuspect, Health::kHolding,
          Health::kFailing, Health::kRecovering}) {
      health.values[with("health", HealthName(state))] +=
          state == channel.health ? 1 : 0;
      if (state == Health::kHealthy || state == Health::kSuspect) continue;
      methods.values[with("health", HealthName(state))] +=
          static_cast<double>(std::count_if(
              channel.unhealthy_methods.begin(),
              channel.unhealthy_methods.end(),
              [&](const auto& method) { return method.second == state; }));
    }
    for (const TargetSnapshot& each : channel.targets) {
      in_use.values[with("to", each.target)] += each.in_use ? 1 : 0;
      left.values[with("to", each.target)] +=
          each.health == Health::kHealthy ? 0 : 1;
    }
    if (channel.budget_left) {
      double& least = budget.values.emplace(target, 1).first->second;
      least = std::min(least, *channel.budget_left);
    }
    disabled.values[target] += channel.retries_enabled ? 0 : 1;
    stale.values[target] += channel.config_error.empty() ? 0 : 1;
    double& latest = config.values[with("source", channel.config_source)];
    latest = std::max(
        latest, static_cast<double>(absl::ToUnixSeconds(channel.config_since)));
  }
  return {calls,  health, methods, budget, disabled,
          config, stale,  in_use,  left};
}

std::string PrometheusText(const Counters& counters,
                           const std::vector<ChannelSnapshot>& channels) {
  std::string text;
  for (const Metric& family : FamiliesOf(counters))
    AppendFamily(family, "counter", text);
  for (const Metric& family : internal::GaugesOf(channels))
    AppendFamily(family, "gauge", text);
  return text;
}

}  // namespace grpc_retry
