#include "grpc_retry/opentelemetry.h"

#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "opentelemetry/sdk/metrics/export/metric_producer.h"
#include "opentelemetry/sdk/metrics/meter_provider.h"
#include "opentelemetry/sdk/metrics/metric_reader.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

namespace sdk = opentelemetry::sdk::metrics;
using opentelemetry::nostd::get;
using opentelemetry::nostd::visit;
using testing::Pair;

class Reader final : public sdk::MetricReader {
 public:
  // The count and sum of each histogram, by its name, unit and labels.
  std::map<std::string, std::pair<uint64_t, double>> Histograms() {
    std::map<std::string, std::pair<uint64_t, double>> all;
    Collect([&](sdk::ResourceMetrics& metrics) {
      for (const auto& metric : metrics.scope_metric_data_.at(0).metric_data_) {
        for (const auto& point : metric.point_data_attr_) {
          std::string key =
              absl::StrCat(metric.instrument_descriptor.name_, " ",
                           metric.instrument_descriptor.unit_);
          for (const auto& [name, value] : point.attributes) {
            absl::StrAppend(&key, " ", name, "=", get<std::string>(value));
          }
          const auto& data = get<sdk::HistogramPointData>(point.point_data);
          all[key] = {data.count_,
                      visit([](auto sum) { return 1.0 * sum; }, data.sum_)};
        }
      }
      return true;
    });
    return all;
  }

 private:
  sdk::AggregationTemporality GetAggregationTemporality(
      sdk::InstrumentType /*type*/) const noexcept override {
    return sdk::AggregationTemporality::kCumulative;
  }
  bool OnForceFlush(std::chrono::microseconds /*timeout*/) noexcept override {
    return true;
  }
  bool OnShutDown(std::chrono::microseconds /*timeout*/) noexcept override {
    return true;
  }
};

TEST(OpenTelemetry, RecordsRetriesHedgesAndDelayButNoZeroCounts) {
  sdk::MeterProvider provider;
  const auto reader = std::make_shared<Reader>();
  provider.AddMetricReader(reader);
  const auto observer = NewOpenTelemetryObserver(provider, "store");

  Server flaky({Fail(), Fail(), Answer()});
  const ChannelPtr channel =
      flaky.Connect(Options(Constant(Milliseconds(10))).AddObserver(observer));
  CallUnary(channel);
  CallUnary(channel);
  Server slow({Stall(), Answer()});
  CallUnary(slow.Connect(
      Options(Hedged({2, Milliseconds(1), {}})).AddObserver(observer)));

  const std::string labels = " grpc.method=echo.Echo/Unary grpc.target=store";
  EXPECT_THAT(
      reader->Histograms(),
      ElementsAre(Pair("grpc.client.call.hedges {hedge}" + labels, Pair(1, 1)),
                  Pair("grpc.client.call.retries {retry}" + labels, Pair(1, 2)),
                  Pair("grpc.client.call.retry_delay s" + labels,
                       Pair(2, testing::Ge(0.02)))));
}

}  // namespace
}  // namespace grpc_retry::test
