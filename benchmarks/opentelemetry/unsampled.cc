#include "benchmarks/contenders.h"
#include "grpc_retry/opentelemetry.h"
#include "opentelemetry/sdk/trace/processor.h"
#include "opentelemetry/sdk/trace/samplers/always_off.h"
#include "opentelemetry/sdk/trace/tracer_provider.h"
#include "opentelemetry/trace/propagation/http_trace_context.h"

namespace grpc_retry::bench {

std::shared_ptr<Observer> NewTracerThatNeverSamples() {
  namespace sdk = opentelemetry::sdk;
  static auto* const provider = new sdk::trace::TracerProvider(
      std::vector<std::unique_ptr<sdk::trace::SpanProcessor>>(),
      sdk::resource::Resource::Create({}),
      std::make_unique<sdk::trace::AlwaysOffSampler>());
  return NewOpenTelemetryTracer(
      *provider, opentelemetry::nostd::shared_ptr<internal::otel::Propagator>(
                     new opentelemetry::trace::propagation::HttpTraceContext));
}

}  // namespace grpc_retry::bench
