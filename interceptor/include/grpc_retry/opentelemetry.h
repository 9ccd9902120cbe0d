// Metrics and traces, for OpenTelemetry. Link the `opentelemetry` target, and
// your own OpenTelemetry API.
//
//   options.AddObserver(NewOpenTelemetryObserver(*meter_provider));
//   options.AddObserver(NewOpenTelemetryTracer(*tracer_provider));
#ifndef GRPC_RETRY_OPENTELEMETRY_H_
#define GRPC_RETRY_OPENTELEMETRY_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "grpc_retry/observer.h"
#include "grpc_retry/opentelemetry_tracer.h"  // IWYU pragma: export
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
        value_with_no_channel_(metric.value_with_no_channel),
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
    for (const auto& [labels, value] :
         static_cast<OpenTelemetryGauge*>(self)->Read()) {
      sink->Observe(value, labels);
    }
  }

  // The SDK would go on exporting the last value of a channel that is gone.
  std::map<Metric::Labels, double> Read() {
    Metric metric = GaugesOf(SnapshotChannels())[index_];
    const std::lock_guard<std::mutex> lock(mu_);
    for (const auto& [labels, value] : reported_) {
      metric.values.emplace(labels, value_with_no_channel_);
    }
    return reported_ = std::move(metric.values);
  }

  const size_t index_;
  const double value_with_no_channel_;
  std::mutex mu_;  // Guards `reported_`.
  std::map<Metric::Labels, double> reported_;
  const opentelemetry::nostd::shared_ptr<
      opentelemetry::metrics::ObservableInstrument>
      instrument_;
};

using OpenTelemetryMeter =
    opentelemetry::nostd::shared_ptr<opentelemetry::metrics::Meter>;

// A meter's gauges, which all of its observers share.
struct OpenTelemetryGauges {
  static std::shared_ptr<OpenTelemetryGauges> Of(
      const OpenTelemetryMeter& meter) {
    struct Known {
      std::mutex mu;
      std::map<const opentelemetry::metrics::Meter*,
               std::weak_ptr<OpenTelemetryGauges>>
          by_meter;
    };
    static auto* const known = new Known;
    const std::lock_guard<std::mutex> lock(known->mu);
    auto& place = known->by_meter[meter.get()];
    std::shared_ptr<OpenTelemetryGauges> shared = place.lock();
    if (shared != nullptr) return shared;
    place = shared = std::make_shared<OpenTelemetryGauges>();
    shared->meter = meter;
    for (const Metric& metric : GaugesOf({})) {
      shared->gauges.emplace_back(*meter, metric, shared->gauges.size());
    }
    return shared;
  }

  OpenTelemetryMeter meter;  // So that no other meter takes its address.
  std::deque<OpenTelemetryGauge> gauges;
};

class OpenTelemetryObserver final : public Observer {
 public:
  explicit OpenTelemetryObserver(const OpenTelemetryMeter& meter)
      : retries_(meter->CreateUInt64Histogram(
            "grpc.client.call.retries", "Retries in one call", "{retry}")),
        hedges_(meter->CreateUInt64Histogram("grpc.client.call.hedges",
                                             "Hedges in one call", "{hedge}")),
        delay_(meter->CreateDoubleHistogram(
            "grpc.client.call.retry_delay",
            "Time in one call during which no attempt was running", "s")),
        calls_(meter->CreateUInt64Counter("grpc_retry.calls",
                                          "Calls that have ended", "{call}")),
        attempts_(meter->CreateUInt64Counter(
            "grpc_retry.attempts", "Attempts that have ended", "{attempt}")),
        hedges_won_(meter->CreateUInt64Counter(
            "grpc_retry.hedges_won", "Calls that a hedge answered", "{call}")),
        rejected_replies_(meter->CreateUInt64Counter(
            "grpc_retry.rejected_replies", "Replies that a check rejected",
            "{reply}")),
        reopenings_(meter->CreateUInt64Counter(
            "grpc_retry.reopenings", "Times that a stream was reopened",
            "{attempt}")),
        dropped_writes_(meter->CreateUInt64Counter(
            "grpc_retry.dropped_writes",
            "Writes that waited and were never sent", "{write}")),
        holds_(meter->CreateUInt64Counter("grpc_retry.holds",
                                          "Times that a call began to be held",
                                          "{hold}")),
        gauges_(OpenTelemetryGauges::Of(meter)) {}

  void OnAttemptStart(absl::string_view method,
                      const AttemptStart& attempt) override {
    if (attempt.reopens) reopenings_->Add(1, LabelsOf(method, attempt.target));
  }

  void OnWriteDropped(absl::string_view method,
                      const AttemptStart& next) override {
    dropped_writes_->Add(1, LabelsOf(method, next.target));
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
    // A server can send any number. Abseil reads one that gRPC does not define
    // as UNKNOWN, which keeps the label's values few.
    const auto code =
        static_cast<absl::StatusCode>(attempt.status.error_code());
    const std::string status =
        absl::StatusCodeToString(absl::Status(code, "").code());
    labels.emplace_back("grpc.status", status);
    if (attempt.rejected) {
      rejected_replies_->Add(1, LabelsOf(method, attempt.target));
    }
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
  static Labels LabelsOf(absl::string_view method, absl::string_view target) {
    return {{"grpc.method", TextOf(MethodLabel(method))},
            {"grpc.target", TextOf(target)}};
  }

  const Histogram<uint64_t> retries_;
  const Histogram<uint64_t> hedges_;
  const Histogram<double> delay_;
  const Counter calls_;
  const Counter attempts_;
  const Counter hedges_won_;
  const Counter rejected_replies_;
  const Counter reopenings_;
  const Counter dropped_writes_;
  const Counter holds_;
  const std::shared_ptr<OpenTelemetryGauges> gauges_;
};

}  // namespace internal

// Records, in the meter "grpc-retry", the instruments that docs/observing.md
// lists. As in gRFC A66, grpc.target is the channel's canonical target, and
// grpc.method is such as "pkg.Store/Get", or "other" for a method whose
// descriptor is not in the program. One observer can serve every channel.
inline std::shared_ptr<Observer> NewOpenTelemetryObserver(
    opentelemetry::metrics::MeterProvider& provider) {
  return std::make_shared<internal::OpenTelemetryObserver>(
      provider.GetMeter("grpc-retry"));
}

}  // namespace grpc_retry

#endif  // GRPC_RETRY_OPENTELEMETRY_H_
