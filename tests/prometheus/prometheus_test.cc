// The metrics, as a real Prometheus reads them.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "interceptor/src/options/settings.h"
#include "interceptor/src/options/tallies.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

class Prometheus : public testing::Test {
 protected:
  void SetUp() override {
    const char* const programs = std::getenv("GRPC_RETRY_PROMETHEUS");
    if (programs == nullptr) GTEST_SKIP() << "GRPC_RETRY_PROMETHEUS is not set";
    programs_ = programs;
  }

  // Replaces the file whole, as it may be being served.
  std::string Publish() const {
    std::string path = folder_.path() + "/metrics";
    std::filesystem::rename(folder_.Write("next", PrometheusText(*counters_)),
                            path);
    return path;
  }

  std::string programs_;  // The folder that has prometheus and promtool.
  const TemporaryFolder folder_;
  const std::shared_ptr<Counters> counters_ = std::make_shared<Counters>();
};

// The lines of the manual's block of queries, but for its comments.
Texts QueriesInTheManual() {
  std::ifstream manual("docs/observing.md");
  Texts queries;
  bool inside = false;
  for (std::string line; std::getline(manual, line);) {
    if (absl::StartsWith(line, "```")) {
      inside = line == "```promql";
    } else if (inside && !absl::StartsWith(line, "#")) {
      queries.push_back(line);
    }
  }
  return queries;
}

TEST_F(Prometheus, AcceptsAnyMethodName) {
  Server server({Fail(), Answer()});
  const ChannelPtr channel = server.Connect(
      RecommendedOptions().SetIdempotent().AddObserver(counters_));
  CallUnary(channel);
  internal::Audience audience;
  audience.Add(counters_);
  for (const char* name :
       {"/a.B/say \"hi\"", "/a.B/one\ntwo", "/a.B/\\", "/a.B/\xff"}) {
    audience.tallies.at(0)->AddPlainSuccess(name);
  }
  const Output output = RunShell(
      absl::StrCat(programs_, "/promtool check metrics 2>&1 <", Publish()));
  EXPECT_EQ(output.exit_code, 0);
  EXPECT_EQ(output.text, "");
  EXPECT_THAT(
      PrometheusText(*counters_),
      AllOf(HasSubstr(R"("a.B/say \"hi\"")"), HasSubstr(R"("a.B/one\ntwo")")));
}

TEST_F(Prometheus, FiresTheManualsAlertsInAnOutageAndNotBefore) {
  const ReservedPort exporter;
  const ReservedPort api;
  const Texts host_and_port = absl::StrSplit(exporter.address(), ':');
  const Process files(
      {"/usr/bin/python3", "-m", "http.server", "-b", host_and_port[0], "-d",
       folder_.path(), host_and_port[1]},
      folder_.path() + "/files.log");
  const std::string config = folder_.Write(
      "config.yml",
      absl::StrCat(
          "{global: {scrape_interval: 200ms}, scrape_configs: [{job_name: a,"
          " static_configs: [{targets: ['",
          exporter.address(), "']}]}]}"));
  const Process prometheus(
      {programs_ + "/prometheus", "--config.file=" + config,
       "--storage.tsdb.path=" + folder_.path() + "/data",
       "--web.listen-address=" + api.address()},
      folder_.path() + "/prometheus.log");

  std::atomic<bool> down{false};
  Server server({[&](Exchange& exchange) {
    return down ? Fail()(exchange) : Answer()(exchange);
  }});
  CircuitBreaker breaker;
  breaker.window = Milliseconds(500);
  LiveOptions live =
      LiveOptions::Watch(folder_.Write("retry.json", "{}")).value();
  live.Replace(
      Options(MaxTries(5)).SetCircuitBreaker(breaker).AddObserver(counters_));
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  const auto answers = [&](const std::string& query) {
    for (int i = 0; i < 10; ++i) CallUnary(channel);
    Publish();
    return absl::StrContains(
        RunShell(absl::StrCat(programs_, "/promtool query instant http://",
                              api.address(), " '", query, "' 2>&1"))
            .text,
        "=>");
  };

  const Texts alerts = QueriesInTheManual();
  ASSERT_EQ(alerts.size(), 4u);
  Await([&] { return answers("rate(grpc_retry_calls_total[1m]) > 0"); },
        "a scrape");
  for (const std::string& alert : alerts) EXPECT_FALSE(answers(alert)) << alert;
  down = true;
  folder_.Write("retry.json", "{");
  for (const std::string& alert : alerts)
    Await([&] { return answers(alert); }, alert);
}

}  // namespace
}  // namespace grpc_retry::test
