#include "absl/strings/str_split.h"
#include "interceptor/src/options/tallies.h"
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

TEST(Counters, TellHedgesFromRetries) {
  const auto counters = std::make_shared<Counters>();
  Server slow({[](Exchange& exchange) {
    const bool is_hedge =
        exchange.context().client_metadata().count("x-retry-attempt") > 0;
    return is_hedge ? Answer()(exchange) : Stall()(exchange);
  }});
  CallUnary(slow.Connect(
      Options(Hedged({2, Milliseconds(1), {}})).AddObserver(counters)));
  Server flaky({Fail(), Answer()});
  CallUnary(flaky.Connect(Options(MaxTries(2)).AddObserver(counters)));
  const MethodCounts counts = counters->Snapshot().at("/echo.Echo/Unary");
  EXPECT_EQ(counts.retries, 1);
  EXPECT_EQ(counts.hedges, 1);
  EXPECT_EQ(counts.hedges_won, 1);
}

TEST(Counters, BoundTheNumberOfNames) {
  internal::Tallies tallies;
  for (int i = 0; i < 5000; ++i) tallies.AddCall(std::to_string(i), {});
  const auto snapshot = tallies.Snapshot();
  EXPECT_EQ(snapshot.size(), 1001u);
  EXPECT_EQ(snapshot.at("other").calls, 4000);
}

TEST(PrometheusText, HasASeriesForEveryReasonBeforeItOccurs) {
  const auto counters = std::make_shared<Counters>();
  Server server({Answer()});
  CallUnary(server.Connect(Options(MaxTries(2)).AddObserver(counters)));
  const std::string text = PrometheusText(*counters);
  for (const absl::string_view reason : absl::StrSplit(
           "succeeded permanent cancelled committed buffer_full at_most_once "
           "server_refused server_delay_too_long out_of_tries out_of_time "
           "deadline out_of_budget no_thread circuit_open too_many_held "
           "throttled retries_disabled retried_by_grpc not_idempotent no_rule "
           "no_policy",
           ' ')) {
    EXPECT_THAT(
        text, HasSubstr(absl::StrCat(R"(Unary",stop_reason=")", reason, "\"} ",
                                     reason == "succeeded" ? 1 : 0, "\n")));
  }
}

}  // namespace
}  // namespace grpc_retry::test
