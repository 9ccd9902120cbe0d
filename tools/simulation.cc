#include "tools/simulation.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "interceptor/src/sim/client.h"

namespace grpc_retry::internal {
namespace {

constexpr absl::Duration kShortestStep = absl::Milliseconds(250);
constexpr int kMostSlices = 2000;
constexpr absl::Duration kSlowCall = absl::Milliseconds(200);

// How long the channel stays down, given how long its server does.
absl::Duration TimeToReconnect(absl::Duration down, const Settings& settings,
                               const Rule* rule) {
  if (settings.protections.holds() ||
      (rule != nullptr && rule->wait_for_connection > absl::ZeroDuration())) {
    // On average, half of one of the ConnectionWatcher's pauses is left.
    return down +
           std::min(absl::Milliseconds(250) + down / 8, absl::Seconds(3)) *
               0.45;
  }
  absl::Duration time;  // By gRPC's own backoff.
  for (absl::Duration pause = absl::Seconds(1); time < down;
       pause = std::min(pause * 1.6, absl::Minutes(2))) {
    time += pause;
  }
  return time;
}

// Gathers the figures, a call at a time.
class Recorder {
 public:
  explicit Recorder(const Scenario& scenario)
      : scenario_(scenario), last_start_(scenario.StartOf(scenario.calls - 1)) {
    figures_.step = kShortestStep;
    while (figures_.step * kMostSlices < last_start_) figures_.step *= 2;
    figures_.timeline.resize(last_start_ / figures_.step + 1);
    latencies_.reserve(scenario.calls);
  }

  void Add(const sim::Client::Result& call) {
    Figures::Slice& slice = figures_.timeline[call.start / figures_.step];
    ++slice.calls;
    slice.successes += call.status.ok() ? 1 : 0;
    attempts_ += static_cast<int64_t>(call.attempts.size());
    for (const absl::Duration start : call.attempts) {
      const size_t index = start / figures_.step;
      if (index < figures_.timeline.size()) ++figures_.timeline[index].attempts;
    }
    ++figures_.stop_reasons[call.stop_reason];
    latencies_.push_back(
        static_cast<float>(absl::ToDoubleSeconds(call.latency())));
    if (!call.status.ok() || call.latency() >= kSlowCall) {
      last_bad_start_ = std::max(last_bad_start_, call.start);
    }
  }

  Figures Finish() {
    const auto calls = static_cast<double>(scenario_.calls);
    for (const Figures::Slice& slice : figures_.timeline) {
      figures_.success_rate += static_cast<double>(slice.successes);
    }
    figures_.success_rate /= calls;
    figures_.attempts_per_call = static_cast<double>(attempts_) / calls;
    for (const auto& [name, share] : {std::pair("p50", 0.5),
                                      {"p90", 0.9},
                                      {"p99", 0.99},
                                      {"p99.9", 0.999}}) {
      const auto place =
          latencies_.begin() + static_cast<int64_t>(calls * share);
      std::nth_element(latencies_.begin(), place, latencies_.end());
      figures_.latencies.emplace_back(name, absl::Seconds(*place));
    }
    figures_.peak_attempts_per_second = PeakLoad();
    if (const std::optional<absl::Duration> from = scenario_.RecoveryStart()) {
      figures_.time_to_recover =
          last_bad_start_ > last_start_ * 0.95 || *from > last_start_
              ? absl::InfiniteDuration()
              : std::max(last_bad_start_ - *from, absl::ZeroDuration());
    }
    return figures_;
  }

 private:
  // Over a second, or over one step if that is longer.
  double PeakLoad() const {
    const std::vector<Figures::Slice>& slices = figures_.timeline;
    const size_t width = std::max<int64_t>(absl::Seconds(1) / figures_.step, 1);
    int64_t window = 0;
    int64_t peak = 0;
    for (size_t i = 0; i < slices.size(); ++i) {
      window +=
          slices[i].attempts - (i >= width ? slices[i - width].attempts : 0);
      peak = std::max(peak, window);
    }
    return static_cast<double>(peak) /
           absl::ToDoubleSeconds(figures_.step * width);
  }

  const Scenario& scenario_;
  const absl::Duration last_start_;
  Figures figures_;
  int64_t attempts_ = 0;
  std::vector<float> latencies_;  // In seconds.
  absl::Duration last_bad_start_;
};

}  // namespace

absl::StatusOr<Figures> RunScenario(
    const Scenario& scenario, const Options& options, const std::string& method,
    absl::FunctionRef<void(int64_t)> on_progress) {
  const Settings& settings = Settings::Of(options);
  sim::World world(scenario.seed, sim::World::History::kOff);
  // Apart from the world's, so that two configs meet the same run of luck.
  sim::Random luck(~scenario.seed);
  sim::Fleet fleet(
      world,
      absl::StrContains(settings.grpc_config.value_or(""), "round_robin")
          ? sim::Balancer::kRoundRobin
          : sim::Balancer::kPickFirst,
      scenario.Backends(luck));
  sim::Client client(world, options, fleet);
  if (scenario.down_for) {
    client.Disconnect(
        kTroubleStart,
        kTroubleStart + TimeToReconnect(*scenario.down_for, settings,
                                        settings.FindRule(method)));
  }
  Recorder recorder(scenario);
  const sim::Client::CallSpec spec{method, scenario.deadline};
  int64_t started = 0;
  const Task start_a_call = [&] {
    client.Call(spec,
                [&](const sim::Client::Result& call) { recorder.Add(call); });
    if (++started % 1024 == 0) on_progress(started);
    if (started == scenario.calls) return;
    world.Schedule(Instant(scenario.StartOf(started)), [&] { start_a_call(); });
  };
  start_a_call();
  world.Run();
  if (world.failure() != nullptr) {
    return absl::OutOfRangeError(absl::StrCat(
        "cannot be simulated: it breaks the rule that ", world.failure()));
  }
  return recorder.Finish();
}

}  // namespace grpc_retry::internal
