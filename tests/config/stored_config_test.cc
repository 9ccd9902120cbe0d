// A config in the format grpc_retry.v1 must keep loading whole, and keep its
// meaning. Some keys exclude each other, so it takes several files in v1/ to
// use them all. Add a file for a new key, and never edit one.
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

constexpr char kMostKeys[] = "most_keys.json";
constexpr char kOtherKeys[] = "other_keys.json";
constexpr char kChannelKeys[] = "channel_keys.json";

Options Stored(const std::string& name) {
  absl::StatusOr<Options> options = LoadConfig("tests/config/v1/" + name);
  Require(options.ok(), options.status().ToString());
  return *options;
}

auto Within(double low, double high) {
  return testing::AllOf(testing::Ge(Seconds(low)), testing::Le(Seconds(high)));
}

TEST(FormatV1, ConfigsLoadWithNoWarning) {
  EXPECT_THAT(Stored(kMostKeys).warnings(), IsEmpty());
  EXPECT_THAT(Stored(kOtherKeys).warnings(), IsEmpty());
  EXPECT_THAT(Stored(kChannelKeys).warnings(), IsEmpty());
}

TEST(FormatV1, RetryPoliciesKeepTheirMeaning) {
  const Options options = Stored(kMostKeys);
  const auto rule_of = [&](const std::string& method) {
    return *RuleIn(options, "/a.B/" + method);
  };
  const auto delays = [&](const std::string& method) {
    return testkit::Delays(rule_of(method).policy, 99);
  };
  const Rule rule = rule_of("Exponential");
  EXPECT_THAT((std::vector{rule.timeout, rule.attempt_timeout,
                           rule.wait_for_connection, rule.max_server_delay}),
              ElementsAre(Seconds(100), Seconds(6), Seconds(7), Seconds(8)));
  EXPECT_TRUE(rule.idempotency_key && rule.at_most_once && !rule.hedging);
  for (int number = 1; number <= 16; ++number) {
    const auto code = static_cast<grpc::StatusCode>(number);
    EXPECT_EQ(rule.codes.Contains(code), code == grpc::UNAVAILABLE);
    EXPECT_TRUE(rule_of("Constant").codes.Contains(code)) << number;
  }
  EXPECT_THAT(
      delays("Exponential"),
      ElementsAre(Within(0.98, 1.02), Within(2.96, 3.04), Within(4.94, 5.06)));
  EXPECT_THAT(delays("Constant"), ElementsAre(Within(9, 10), Within(9, 10)));
  EXPECT_THAT(delays("Decorrelated"), ElementsAre(Within(2, 3), Within(2, 3)));
  EXPECT_THAT(delays("Adaptive"),
              ElementsAre(Within(1, 1.1), Within(2, 2.1), Within(3, 3.1)));
  EXPECT_THAT(delays("ErrorCount"),
              ElementsAre(Within(1.6, 2), Within(3.2, 4), Seconds(6)));
  // A success takes the count from 3 to 1, and the next failure to 2.
  rule_of("ErrorCount").policy.Observe(Outcome::kSuccess);
  EXPECT_THAT(delays("ErrorCount").at(0), Within(3.2, 4));
  EXPECT_EQ(RuleIn(options, "/a.B/Other"), nullptr);
}

TEST(FormatV1, HedgingPoliciesKeepTheirMeaning) {
  const Options options = Stored(kMostKeys);
  const Rule& rule = *RuleIn(options, "/a.B/Hedged");
  EXPECT_EQ(rule.hedging.value().max_attempts, 3);
  EXPECT_THAT((std::vector{rule.hedging.value().delay, rule.attempt_timeout,
                           rule.wait_for_connection, rule.max_server_delay}),
              ElementsAre(Seconds(1), Seconds(2), Seconds(3), Seconds(4)));
  EXPECT_TRUE(rule.codes.Contains(grpc::ABORTED));
  EXPECT_FALSE(rule.codes.Contains(grpc::UNAVAILABLE));
  EXPECT_EQ(RuleIn(options, "/a.B/Tuned")->hedging.value().max_extra_load,
            0.25);
}

TEST(FormatV1, BudgetsKeepTheirMeaning) {
  const auto attempts = [](const ChannelPtr& channel) {
    return RecordOfCall(channel).summary.value().attempts;
  };
  Server server({Fail(), Fail(), Fail(), Answer(), Fail()});
  const ChannelPtr throttled = server.Connect(Stored(kMostKeys));
  EXPECT_EQ(attempts(throttled), 3);  // From 6 tokens to 3.
  EXPECT_EQ(attempts(throttled), 1);  // Up to 5.
  EXPECT_EQ(attempts(throttled), 2);
  // Two retries for the one call, and 1.5 for five seconds.
  EXPECT_EQ(attempts(server.ConnectOver(Route::kInProcess, Stored(kOtherKeys))),
            4);
}

TEST(FormatV1, ReplayLimitsKeepTheirMeaning) {
  for (const char* config : {kMostKeys, kOtherKeys}) {
    for (const size_t bytes : {900, 1100}) {
      Server server({Fail(), Answer()});
      grpc::ClientContext context;
      RunStream(Kind::kUpload, Api::kBlocking,
                server.ConnectOver(Route::kInProcess, Stored(config)), context,
                {std::string(bytes, 'x')});
      EXPECT_EQ(server.attempts(), bytes < 1000 ? 2 : 1);
    }
  }
}

TEST(FormatV1, GrpcGetsItsFields) {
  Server server({Answer()});
  const auto passed_on = [&](const char* config) {
    const ChannelPtr channel = server.Connect(Stored(config));
    EXPECT_EQ(CallUnary(channel).reply, "hi");
    EXPECT_EQ(channel->GetLoadBalancingPolicyName(), "round_robin");
    return channel->GetServiceConfigJSON();
  };
  using testing::ContainsRegex;
  EXPECT_THAT(passed_on(kMostKeys),
              AllOf(ContainsRegex("waitForReady\": *true"),
                    ContainsRegex("maxRequestMessageBytes\": *1234"),
                    ContainsRegex("maxResponseMessageBytes\": *5678")));
  EXPECT_THAT(passed_on(kOtherKeys),
              ContainsRegex("serviceName\": *\"a.Health"));
}

TEST(FormatV1, ChannelsKeysKeepTheirMeaning) {
  const Options options = Stored(kChannelKeys);
  const internal::Settings& settings = internal::Settings::Of(options);
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/x.Y/Z")), 5u);
  EXPECT_EQ(RuleIn(options)->idle_timeout, Seconds(90));
  EXPECT_FALSE(settings.retry_transport_failures);
  EXPECT_FALSE(settings.protections.steering);
  EXPECT_TRUE(settings.use_idempotency_level);
  const CircuitBreaker breaker = settings.protections.breaker.value();
  EXPECT_EQ(std::tuple(breaker.failure_ratio, breaker.minimum_attempts,
                       breaker.window, breaker.open_for, breaker.hold_for,
                       breaker.max_held_calls),
            std::tuple(0.25, 3, Seconds(4), Seconds(5), Seconds(6), 7));
  const AdaptiveThrottling throttling = settings.protections.throttling.value();
  EXPECT_EQ(throttling.attempts_per_accept, 1.5);
  EXPECT_EQ(throttling.window, Seconds(8));
}

TEST(FormatV1, IdempotentKeepsItsMeaning) {
  const Options options = Stored("idempotent.json");
  EXPECT_THAT(options.warnings(), IsEmpty());
  EXPECT_EQ(RepeatabilityIn(options), Repeatability::kRepeatable);
  EXPECT_EQ(RepeatabilityIn(options, "/x.Y/Z"), Repeatability::kUndeclared);
}

}  // namespace
}  // namespace grpc_retry::test
