// What an operator sees and does: a trace of each call, a config file that is
// edited while the program runs, and the reason why a call was not retried.
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "grpc_retry/grpc_retry.h"
#include "grpc_retry/opentelemetry.h"
#include "grpc_retry/testkit/scripted_server.h"
#include "opentelemetry/exporters/memory/in_memory_span_exporter_factory.h"
#include "opentelemetry/sdk/trace/simple_processor_factory.h"
#include "opentelemetry/sdk/trace/tracer_provider_factory.h"
#include "opentelemetry/trace/propagation/http_trace_context.h"
#include "tests/support/echo.grpc.pb.h"
#include "tests/support/process.h"

namespace {

namespace otel = opentelemetry;
using grpc_retry::test::Await;
using grpc_retry::test::Require;
using Spans = std::vector<std::unique_ptr<otel::sdk::trace::SpanData>>;

void PrintTree(const Spans& spans, otel::trace::SpanId parent,
               const std::string& indent) {
  for (const auto& span : spans) {
    if (span->GetParentSpanId() != parent) continue;
    std::cout << indent << span->GetName();
    for (const char* key :
         {"rpc.response.status_code", "grpc_retry.stop_reason"}) {
      const auto found = span->GetAttributes().find(key);
      if (found == span->GetAttributes().end()) continue;
      std::cout << "  " << otel::nostd::get<std::string>(found->second);
    }
    for (const auto& event : span->GetEvents())
      std::cout << "  [" << event.GetName() << "]";
    std::cout << "\n";
    PrintTree(spans, span->GetSpanId(), indent + "  ");
  }
}

std::string Config(const std::string& more) {
  return R"({"preset": "recommended", )" + more +
         R"("methodConfig": [{"name": [{"service": "echo.Echo"}],
             "idempotent": true, "idempotencyKey": true}]})";
}

}  // namespace

int main() {
  // A real program would export its spans, and not keep them in memory.
  std::shared_ptr<otel::exporter::memory::InMemorySpanData> exported;
  const auto provider = otel::sdk::trace::TracerProviderFactory::Create(
      otel::sdk::trace::SimpleSpanProcessorFactory::Create(
          otel::exporter::memory::InMemorySpanExporterFactory::Create(
              exported)));
  using Propagator = otel::context::propagation::TextMapPropagator;
  otel::context::propagation::GlobalTextMapPropagator::SetGlobalPropagator(
      otel::nostd::shared_ptr<Propagator>(
          new otel::trace::propagation::HttpTraceContext));

  const grpc_retry::test::TemporaryFolder folder;
  const auto counters = std::make_shared<grpc_retry::Counters>();
  const absl::StatusOr<grpc_retry::LiveOptions> live =
      grpc_retry::LiveOptions::Watch(
          folder.Write("retry.json", Config("")),
          grpc_retry::Options().AddObserver(counters).AddObserver(
              grpc_retry::NewOpenTelemetryTracer(*provider)));
  Require(live.ok(), live.status().ToString());

  grpc_retry::testkit::ScriptedServer server;
  server.On("/echo.Echo/Unary")
      .Fail(grpc::UNAVAILABLE, 2)
      .Answer(echo::Note())
      .Fail(grpc::UNAVAILABLE);
  const auto channel = grpc_retry::CreateChannel(
      server.address(), grpc::InsecureChannelCredentials(), *live);
  const auto snapshot = [&] {
    return grpc_retry::SnapshotOf(*channel).value();
  };
  const auto handle_request = [&] {
    const auto span =
        provider->GetTracer("example")->StartSpan("HandleRequest");
    const otel::trace::Scope scope(span);
    grpc::ClientContext context;
    echo::Note reply;
    const bool ok =
        echo::Echo::NewStub(channel)->Unary(&context, {}, &reply).ok();
    span->End();
    PrintTree(exported->GetSpans(), {}, "  ");
    if (!ok)
      std::cout << "  " << grpc_retry::SummaryOf(context).value() << "\n";
    return ok;
  };

  std::cout << "The server fails twice, and each attempt has a span:\n";
  Require(handle_request(), "the call to succeed");

  std::cout << "\nAn operator saves a broken file, which changes nothing:\n";
  folder.Write("retry.json", Config(R"("kilSwitch": true, )"));
  Await([&] { return !snapshot().config_error.empty(); }, "the error");
  for (const absl::string_view line :
       absl::StrSplit(grpc_retry::PrometheusText(*counters), '\n')) {
    if (absl::StartsWith(line, "grpc_retry_stale"))
      std::cout << "  " << line << "\n";
  }

  std::cout << "\nThe mended file throws the kill switch:\n";
  folder.Write("retry.json", Config(R"("killSwitch": true, )"));
  Await([&] { return !snapshot().retries_enabled; }, "the reload");
  Require(!handle_request(), "the call to fail");
}
