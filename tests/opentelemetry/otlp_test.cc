// The OTLP exporter makes a channel of its own, and shows it to nobody.
#include "grpcpp/generic/async_generic_service.h"
#include "opentelemetry/exporters/otlp/otlp_grpc_exporter_factory.h"
#include "opentelemetry/exporters/otlp/otlp_grpc_exporter_options.h"
#include "opentelemetry/sdk/trace/exporter.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

namespace otlp = opentelemetry::exporter::otlp;
using opentelemetry::sdk::common::ExportResult;

// Answers every call with an empty message.
class Collector final : public grpc::CallbackGenericService {
 public:
  explicit Collector(const std::string& address)
      : server_(
            grpc::ServerBuilder()
                .AddListeningPort(address, grpc::InsecureServerCredentials())
                .RegisterCallbackGenericService(this)
                .BuildAndStart()) {}

  std::atomic<int> exports{0};

 private:
  class Export final : public grpc::ServerGenericBidiReactor {
   public:
    Export() { StartWriteAndFinish(&reply_, {}, grpc::Status::OK); }

   private:
    void OnDone() override { delete this; }
    const grpc::ByteBuffer reply_ = Serialize(echo::Note());
  };

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* /*context*/) override {
    ++exports;
    return new Export;
  }

  const std::unique_ptr<grpc::Server> server_;
};

TEST(OtlpExporter, RidesOutARestartOnlyOnceRetriesAreInstalledGlobally) {
  const ReservedPort port;
  otlp::OtlpGrpcExporterOptions options;
  options.endpoint = port.address();
  options.use_ssl_credentials = false;
  options.retry_policy_max_attempts = 0;
  const auto exporter = otlp::OtlpGrpcExporterFactory::Create(options);
  const auto send_a_span = [&] {
    auto span = exporter->MakeRecordable();
    return exporter->Export({&span, 1});
  };

  std::optional<Collector> collector(port.address());
  EXPECT_EQ(send_a_span(), ExportResult::kSuccess);
  collector.reset();
  EXPECT_EQ(send_a_span(), ExportResult::kFailure);

  const auto watcher = std::make_shared<Watcher>();
  ASSERT_TRUE(
      InstallGlobally(RecommendedOptions().SetIdempotent().AddObserver(watcher))
          .ok());
  auto held = InBackground(send_a_span);
  watcher->AwaitChange("holding");
  collector.emplace(port.address());
  EXPECT_EQ(held.get(), ExportResult::kSuccess);
  EXPECT_EQ(collector->exports, 1);
}

}  // namespace
}  // namespace grpc_retry::test
