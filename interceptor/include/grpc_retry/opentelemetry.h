// The retry metrics of gRFC A96, and this library's own, for OpenTelemetry.
// Link the `opentelemetry` target, and your own OpenTelemetry API.
//
//   options.AddObserver(NewOpenTelemetryObserver(*meter_provider));
#ifndef GRPC_RETRY_OPENTELEMETRY_H_
#define GRPC_RETRY_OPENTELEMETRY_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "grpc_retry/observer.h"
#include "grpc_retry/snapshot.h"
#include "opentelemetry/context/context.h"
#include "opentelemetry/metrics/async_instruments.h"
#include "opentelemetry/metrics/meter.h"
#include "opentelemetry/metrics/meter_provider.h"
#include "opentelemetry/metrics/sync_instruments.h"

namespace grpc_retry {
namespace internal {

// One of GaugesOf, for all the channels of the process.
class OpenTelemetryGauge {
 public:
  OpenTelemetryGauge(opentelemetry::metrics::Meter& meter, const Metric& metric,
                     size_t index)
      : index_(index),
        instrument_(meter.CreateDoubleObservableGauge(
            std::string("grpc_retry.") + metric.name, metric.help)) {
    instrument_->AddCallback(&Observe, this);
  }
  OpenTelemetryGauge(const OpenTelemetryGauge&) = delete;
  OpenTelemetryGauge& operator=(const OpenTelemetryGauge&) = delete;
  ~OpenTelemetryGauge() { instrument_->RemoveCallback(&Observe, this); }

 private:
  // The types are OpenTelemetry's.
  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  static void Observe(opentelemetry::metrics::ObserverResult result,
                      void* self) {
    const auto& sink =
        opentelemetry::nostd::get<opentelemetry::nostd::shared_ptr<
            opentelemetry::metrics::ObserverResultT<double>>>(result);
    const Metric metric = GaugesOf(
        SnapshotChannels())[static_cast<OpenTelemetryGauge*>(self)->index_];
    for (const auto& [labels, value] : metric.values)
      sink->Observe(value, labels);
  }

  const size_t index_;
  const opentelemetry::nostd::shared_ptr<
      opentelemetry::metrics::ObservableInstrument>
      instrument_;
};

class OpenTelemetryObserver final : public Observer {
 public:
  OpenTelemetryObserver(opentelemetry::metrics::Meter& meter,
                        std::optional<std::string> target)
      : target_(std::move(target)),
        retries_(meter.CreateUInt64Histogram("grpc.client.call.retries",
                                             "Retries in one call", "{retry}")),
        hedges_(meter.CreateUInt64Histogram("grpc.client.call.hedges",
                                            "Hedges in one call", "{hedge}")),
        delay_(meter.CreateDoubleHistogram(
            "grpc.client.call.retry_delay",
            "Time in one call during which no attempt was running", "s")),
        calls_(meter.CreateUInt64Counter("grpc_retry.calls",
                                         "Calls that have ended", "{call}")),
        attempts_(meter.CreateUInt64Counter(
            "grpc_retry.attempts", "Attempts that have ended", "{attempt}")),
        hedges_won_(meter.CreateUInt64Counter(
            "grpc_retry.hedges_won", "Calls that a hedge answered", "{call}")),
        holds_(meter.CreateUInt64Counter("grpc_retry.holds",
                                         "Times that a call began to be held",
                                         "{hold}")) {
    for (const Metric& metric : GaugesOf({})) {
      gauges_.emplace_back(meter, metric, gauges_.size());
    }
  }

  void OnCallHeld(absl::string_view method, const AttemptStart& next) override {
    holds_->Add(1, LabelsOf(method, next.target));
  }

  void OnAttemptEnd(absl::string_view method,
                    const AttemptRecord& attempt) override {
    Labels labels = LabelsOf(method, attempt.target);
    labels.emplace_back("kind", attempt.hedge        ? "hedge"
                                : attempt.number > 1 ? "retry"
                                                     : "first");
    const std::string status = absl::StatusCodeToString(
        static_cast<absl::StatusCode>(attempt.status.error_code()));
    labels.emplace_back("grpc.status", status);
    attempts_->Add(1, labels);
  }

  void OnCallEnd(absl::string_view method, const CallSummary& call) override {
    Labels labels = LabelsOf(method, call.target);
    const opentelemetry::context::Context none;
    const int retries = call.attempts - call.hedges - 1;
    if (retries > 0)
      retries_->Record(static_cast<uint64_t>(retries), labels, none);
    if (call.hedges > 0)
      hedges_->Record(static_cast<uint64_t>(call.hedges), labels, none);
    if (call.attempts > 1) {
      delay_->Record(absl::ToDoubleSeconds(call.time_in_backoff), labels, none);
    }
    if (call.hedge_won) hedges_won_->Add(1, labels);
    labels.emplace_back("stop_reason",
                        TextOf(StopReasonName(call.stop_reason)));
    calls_->Add(1, labels);
  }

 private:
  using Text = opentelemetry::nostd::string_view;
  using Labels = std::vector<std::pair<Text, Text>>;
  template <typename T>
  using Histogram =
      opentelemetry::nostd::unique_ptr<opentelemetry::metrics::Histogram<T>>;
  using Counter = opentelemetry::nostd::unique_ptr<
      opentelemetry::metrics::Counter<uint64_t>>;

  static Text TextOf(absl::string_view text) {
    return {text.data(), text.size()};
  }
  Labels LabelsOf(absl::string_view method, absl::string_view target) const {
    return {{"grpc.method", TextOf(MethodLabel(method))},
            {"grpc.target", target_ ? TextOf(*target_) : TextOf(target)}};
  }

  const std::optional<std::string> target_;
  const Histogram<uint64_t> retries_;
  const Histogram<uint64_t> hedges_;
  const Histogram<double> delay_;
  const Counter calls_;
  const Counter attempts_;
  const Counter hedges_won_;
  const Counter holds_;
  std::deque<OpenTelemetryGauge> gauges_;
};

}  // namespace internal

// Records, in the meter "grpc-retry", the instruments that docs/observing.md
// lists. As in gRFC A66, grpc.target is the channel's canonical target, and
// grpc.method is such as "pkg.Store/Get", or "other" for a method whose
// descriptor is not in the program. One observer can serve every channel.
inline std::shared_ptr<Observer> NewOpenTelemetryObserver(
    opentelemetry::metrics::MeterProvider& provider) {
  return std::make_shared<internal::OpenTelemetryObserver>(
      *provider.GetMeter("grpc-retry"), std::nullopt);
}

// The same, but the counters and histograms have `target` as grpc.target.
inline std::shared_ptr<Observer> NewOpenTelemetryObserver(
    opentelemetry::metrics::MeterProvider& provider, std::string target) {
  return std::make_shared<internal::OpenTelemetryObserver>(
      *provider.GetMeter("grpc-retry"), std::move(target));
}

}  // namespace grpc_retry

#endif  // GRPC_RETRY_OPENTELEMETRY_H_
