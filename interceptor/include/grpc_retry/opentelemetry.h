// The retry metrics of gRFC A96, for OpenTelemetry. Link the `opentelemetry`
// target, and your own OpenTelemetry API.
//
//   options.AddObserver(NewOpenTelemetryObserver(*meter_provider, target));
#ifndef GRPC_RETRY_OPENTELEMETRY_H_
#define GRPC_RETRY_OPENTELEMETRY_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/strip.h"
#include "grpc_retry/observer.h"
#include "opentelemetry/context/context.h"
#include "opentelemetry/metrics/meter.h"
#include "opentelemetry/metrics/meter_provider.h"
#include "opentelemetry/metrics/sync_instruments.h"

namespace grpc_retry {
namespace internal {

class OpenTelemetryObserver final : public Observer {
 public:
  OpenTelemetryObserver(opentelemetry::metrics::Meter& meter,
                        std::string target)
      : target_(std::move(target)),
        retries_(meter.CreateUInt64Histogram("grpc.client.call.retries",
                                             "Retries in one call", "{retry}")),
        hedges_(meter.CreateUInt64Histogram("grpc.client.call.hedges",
                                            "Hedges in one call", "{hedge}")),
        delay_(meter.CreateDoubleHistogram(
            "grpc.client.call.retry_delay",
            "Time in one call during which no attempt was running", "s")) {}

  void OnCallEnd(absl::string_view method, const CallSummary& call) override {
    if (call.attempts <= 1) return;
    method = absl::StripPrefix(method, "/");
    const auto record = [&](auto& histogram, auto value) {
      using Text = opentelemetry::nostd::string_view;
      histogram->Record(value,
                        {{"grpc.method", Text(method.data(), method.size())},
                         {"grpc.target", Text(target_)}},
                        opentelemetry::context::Context());
    };
    const int retries = call.attempts - call.hedges - 1;
    if (retries > 0) record(retries_, static_cast<uint64_t>(retries));
    if (call.hedges > 0) record(hedges_, static_cast<uint64_t>(call.hedges));
    record(delay_, absl::ToDoubleSeconds(call.time_in_backoff));
  }

 private:
  template <typename T>
  using Histogram =
      opentelemetry::nostd::unique_ptr<opentelemetry::metrics::Histogram<T>>;

  const std::string target_;
  const Histogram<uint64_t> retries_;
  const Histogram<uint64_t> hedges_;
  const Histogram<double> delay_;
};

}  // namespace internal

// Records the histograms grpc.client.call.retries, .hedges and .retry_delay, in
// the meter "grpc-retry". Each is labelled with grpc.method, such as
// "pkg.Store/Get", and with `target` as grpc.target. A call with one attempt
// records nothing, and a count of 0 is left out. The SDK bounds the number of
// label values.
inline std::shared_ptr<Observer> NewOpenTelemetryObserver(
    opentelemetry::metrics::MeterProvider& provider, std::string target) {
  return std::make_shared<internal::OpenTelemetryObserver>(
      *provider.GetMeter("grpc-retry"), std::move(target));
}

}  // namespace grpc_retry

#endif  // GRPC_RETRY_OPENTELEMETRY_H_
