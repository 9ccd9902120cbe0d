#include "grpc_retry/opentelemetry.h"

#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "grpc_retry/testkit/fake_time.h"
#include "opentelemetry/sdk/metrics/export/metric_producer.h"
#include "opentelemetry/sdk/metrics/meter_provider.h"
#include "opentelemetry/sdk/metrics/metric_reader.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

namespace sdk = opentelemetry::sdk::metrics;
using opentelemetry::nostd::get;
using opentelemetry::nostd::visit;

class Reader final : public sdk::MetricReader {
 public:
  // Each point's value or sum, by its instrument's name and its labels.
  std::map<std::string, double> Points() {
    std::map<std::string, double> all;
    Collect([&](sdk::ResourceMetrics& metrics) {
      for (const auto& metric : metrics.scope_metric_data_.at(0).metric_data_) {
        for (const auto& point : metric.point_data_attr_) {
          std::string key = metric.instrument_descriptor.name_;
          for (const auto& [name, value] : point.attributes) {
            absl::StrAppend(&key, " ", name, "=", get<std::string>(value));
          }
          all[key] = visit([](auto value) { return 1.0 * value; },
                           ValueOf(point.point_data));
        }
      }
      return true;
    });
    return all;
  }

 private:
  static sdk::ValueType ValueOf(const sdk::PointType& point) {
    using opentelemetry::nostd::get_if;
    if (const auto* sum = get_if<sdk::SumPointData>(&point)) return sum->value_;
    if (const auto* last = get_if<sdk::LastValuePointData>(&point)) {
      return last->value_;
    }
    return get<sdk::HistogramPointData>(point).sum_;
  }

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

TEST(OpenTelemetry, RecordsRetriesHedgesAndDelay) {
  sdk::MeterProvider provider;
  const auto reader = std::make_shared<Reader>();
  provider.AddMetricReader(reader);
  const auto observer = NewOpenTelemetryObserver(provider);

  Server flaky({Fail(), Fail(), Answer()});
  const ChannelPtr channel =
      flaky.Connect(Options(Constant(Milliseconds(10))).AddObserver(observer));
  CallUnary(channel);
  CallUnary(channel);
  Server slow({Stall(), Answer()});
  const ChannelPtr hedging =
      slow.Connect(Options(Hedged({2, Hours(1), {}})).AddObserver(observer));
  std::thread caller([&] { CallUnary(hedging); });
  slow.AwaitAttempts(1);
  testkit::AdvanceTime(Hours(1));
  caller.join();

  const std::string labels = " grpc.method=echo.Echo/Unary grpc.target=dns:///";
  const auto points = reader->Points();
  EXPECT_EQ(points.at("grpc.client.call.hedges" + labels + slow.address()), 1);
  EXPECT_EQ(points.at("grpc.client.call.retries" + labels + flaky.address()),
            2);
  EXPECT_GE(
      points.at("grpc.client.call.retry_delay" + labels + flaky.address()),
      0.02);
  EXPECT_EQ(points.at("grpc_retry.hedges_won" + labels + slow.address()), 1);
}

TEST(OpenTelemetry, RecordsReasonsAndGaugesUnderGrpcsOwnLabels) {
  sdk::MeterProvider provider;
  const auto reader = std::make_shared<Reader>();
  provider.AddMetricReader(reader);
  const auto observer = NewOpenTelemetryObserver(provider);
  Server server({Fail()});
  const ChannelPtr channel = server.Connect(Options(MaxTries(2))
                                                .SetBudget(Budget::Tokens(8, 1))
                                                .AddObserver(observer));
  CallUnary(channel);
  observer->OnCallEnd("/made.Up/Name", {});

  const std::string target = " grpc.target=dns:///" + server.address();
  const std::string method = " grpc.method=echo.Echo/Unary";
  EXPECT_THAT(
      reader->Points(),
      testing::IsSupersetOf(std::map<std::string, double>{
          {"grpc_retry.calls" + method + target + " stop_reason=out_of_tries",
           1},
          {"grpc_retry.calls grpc.method=other grpc.target= "
           "stop_reason=succeeded",
           1},
          {"grpc_retry.attempts" + method + " grpc.status=UNAVAILABLE" +
               target + " kind=retry",
           1},
          {"grpc_retry.channels" + target + " health=healthy", 1},
          {"grpc_retry.budget_left_ratio" + target, 0.5}}));
}

TEST(OpenTelemetry, CountsACodeThatGrpcDoesNotDefineAsUnknown) {
  sdk::MeterProvider provider;
  const auto reader = std::make_shared<Reader>();
  provider.AddMetricReader(reader);
  const auto observer = NewOpenTelemetryObserver(provider);
  AttemptRecord attempt;
  attempt.status = {static_cast<grpc::StatusCode>(17), ""};
  observer->OnAttemptEnd("/echo.Echo/Unary", attempt);
  EXPECT_THAT(reader->Points(),
              testing::Contains(testing::Pair(
                  "grpc_retry.attempts grpc.method=echo.Echo/Unary "
                  "grpc.status=UNKNOWN grpc.target= kind=first",
                  1)));
}

TEST(OpenTelemetry, GaugesOfAChannelThatIsGoneReturnToRest) {
  sdk::MeterProvider provider;
  const auto reader = std::make_shared<Reader>();
  provider.AddMetricReader(reader);
  const auto observer = NewOpenTelemetryObserver(provider);
  NewOpenTelemetryObserver(provider);  // This one goes at once.
  Server server({Answer()});
  ChannelPtr channel = server.Connect(MaxTries(2));
  CallUnary(channel);
  const std::string healthy = "grpc_retry.channels grpc.target=dns:///" +
                              server.address() + " health=healthy";
  EXPECT_EQ(reader->Points().at(healthy), 1);
  channel.reset();
  EXPECT_EQ(reader->Points().at(healthy), 0);
}

}  // namespace
}  // namespace grpc_retry::test
