// Release 1 promised that its programs keep working, and that its configs keep
// loading. This file is such a program, with such configs: a change that needs
// an edit here breaks a promise. tests/opentelemetry uses the one header that
// is missing, and tests/consumer the build targets.
#include <sstream>

#include "absl/strings/str_join.h"
#include "google/protobuf/descriptor.pb.h"
#include "grpc_retry/budget.h"
#include "grpc_retry/call_scope.h"
#include "grpc_retry/channel.h"
#include "grpc_retry/clock.h"
#include "grpc_retry/counters.h"
#include "grpc_retry/grpc_retry.h"
#include "grpc_retry/live_options.h"
#include "grpc_retry/observer.h"
#include "grpc_retry/options.h"
#include "grpc_retry/policy.h"
#include "grpc_retry/resume.h"
#include "grpc_retry/retry.h"
#include "grpc_retry/rule.h"
#include "grpc_retry/shared_policy.h"
#include "grpc_retry/testkit.h"
#include "grpc_retry/testkit/mock_retrier.h"
#include "grpc_retry/testkit/scripted_server.h"
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace release_1 {
namespace {

constexpr char kMethod[] = "/echo.Echo/Unary";

template <typename T>
std::string Printed(const T& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

auto Within(double low, double high) {
  return testing::AllOf(testing::Ge(Seconds(low)), testing::Le(Seconds(high)));
}

std::vector<absl::Duration> FirstThree(const Policy& policy) {
  testkit::SeededRandom random(1);
  return testkit::Delays(policy, 3, random);
}

// A user's implementation of each interface, with only release 1's methods.

struct OwnPolicy final : Policy::Interface {
  Decision Decide(const Failure& failure) const override {
    if (failure.attempts > 2) return Decision::Stop(StopReason::kOutOfTries);
    return Decision::RetryAfter(Seconds(failure.step + 1));
  }
  void Observe(Outcome outcome) const override { outcomes.push_back(outcome); }
  mutable std::vector<Outcome> outcomes;
};

struct OwnClock final : Clock {
  absl::Time Now() override { return now; }
  void Sleep(absl::Duration delay, const Cancellation&) override {
    now += delay;
  }
  absl::Time now = absl::UnixEpoch();
};

struct OwnRetrier final : Retrier {
  RetryReport Run(Function function) const override {
    const Cancellation cancellation;
    return {function(AttemptContext{7, absl::InfiniteFuture(), cancellation}),
            7, StopReason::kPermanent};
  }
};

struct OwnObserver final : Observer {
  void OnAttemptEnd(absl::string_view method,
                    const AttemptRecord& attempt) override {
    events.push_back(absl::StrCat(method, " attempt ", attempt.number));
  }
  void OnCallEnd(absl::string_view method, const CallSummary& call) override {
    events.push_back(
        absl::StrCat(method, " ", StopReasonName(call.stop_reason)));
  }
  Texts events;
};

struct OwnAttempt final : NextAttempt {
  explicit OwnAttempt(Texts& changes) : changes(changes) {}
  int number() const override { return 2; }
  const grpc::Status& last_status() const override {
    return grpc::Status::CANCELLED;
  }
  void SetMetadata(const std::string& key, const std::string& value) override {
    changes.push_back(key + "=" + value);
  }
  void SetCredentials(std::shared_ptr<grpc::CallCredentials>) override {
    changes.emplace_back("credentials");
  }
  Texts& changes;
};

TEST(Release1, StopReasonsKeepTheirNames) {
  Texts names;
  for (const StopReason reason :
       {StopReason::kSucceeded, StopReason::kPermanent, StopReason::kCancelled,
        StopReason::kCommitted, StopReason::kBufferFull,
        StopReason::kAtMostOnce, StopReason::kServerRefused,
        StopReason::kServerDelayTooLong, StopReason::kOutOfTries,
        StopReason::kOutOfTime, StopReason::kDeadline,
        StopReason::kOutOfBudget}) {
    names.emplace_back(StopReasonName(reason));
    EXPECT_EQ(Printed(reason), names.back());
  }
  EXPECT_EQ(absl::StrJoin(names, " "),
            "succeeded permanent cancelled committed buffer_full at_most_once "
            "server_refused server_delay_too_long out_of_tries out_of_time "
            "deadline out_of_budget");
}

TEST(Release1, AggregatesKeepTheOrderOfTheirFields) {
  const Hedging hedging{3, Seconds(1), 0.5};
  EXPECT_EQ(
      std::tuple(hedging.max_attempts, hedging.delay, hedging.max_extra_load),
      std::tuple(3, Seconds(1), std::optional(0.5)));

  const absl::Status error = absl::AbortedError("a");
  testkit::SeededRandom random(1);
  Failure failure{2, 1, Seconds(3), Seconds(4), error, random};
  EXPECT_EQ(std::tuple(failure.attempts, failure.step, failure.elapsed,
                       failure.previous_delay, failure.status),
            std::tuple(2, 1, Seconds(3), Seconds(4), error));
  EXPECT_EQ(failure.random(), testkit::SeededRandom(1)());

  const AttemptRecord attempt{2,          true,       grpc::Status::CANCELLED,
                              Seconds(1), Seconds(2), Seconds(3)};
  EXPECT_EQ(std::tuple(attempt.number, attempt.hedge, attempt.status.ok(),
                       attempt.start, attempt.duration, attempt.delay),
            std::tuple(2, true, false, Seconds(1), Seconds(2),
                       std::optional(Seconds(3))));

  const CallSummary call{grpc::Status::CANCELLED,
                         StopReason::kCancelled,
                         3,
                         2,
                         true,
                         Seconds(5),
                         Seconds(4)};
  EXPECT_EQ(
      std::tuple(call.status.ok(), call.stop_reason, call.attempts, call.hedges,
                 call.hedge_won, call.duration, call.time_in_backoff),
      std::tuple(false, StopReason::kCancelled, 3, 2, true, Seconds(5),
                 Seconds(4)));

  const CallRecord record{{attempt}, call};
  EXPECT_THAT(Printed(record),
              AllOf(HasSubstr(Printed(record.attempts.at(0))),
                    HasSubstr(Printed(record.summary.value()))));

  const MethodCounts counts{
      1, 2, 3, 4, 5, Seconds(6), {{StopReason::kDeadline, 7}}};
  EXPECT_THAT((std::vector{counts.calls, counts.attempts, counts.retries,
                           counts.hedges, counts.hedges_won,
                           absl::ToInt64Seconds(counts.time_in_backoff),
                           counts.stop_reasons.at(StopReason::kDeadline)}),
              ElementsAre(1, 2, 3, 4, 5, 6, 7));

  const RetryReport report{error, 2, StopReason::kOutOfTime};
  EXPECT_EQ(std::tuple(report.status, report.attempts, report.stop_reason),
            std::tuple(error, 2, StopReason::kOutOfTime));

  const RetryEvent event{error, Seconds(1), 2};
  EXPECT_EQ(std::tuple(event.error, event.delay, event.attempt),
            std::tuple(error, Seconds(1), 2));
  EXPECT_THAT(Printed(event), HasSubstr("attempt 2"));
}

TEST(Release1, PoliciesKeepTheirDelays) {
  const Policy ten = Constant(Seconds(10));
  EXPECT_THAT(testkit::Delays(DefaultPolicy(), 9),
              ElementsAre(Within(0, 0.1), Within(0, 0.2), Within(0, 0.4),
                          Within(0, 0.8)));
  EXPECT_THAT(FirstThree(Never()), IsEmpty());
  EXPECT_THAT(FirstThree(Backoff(Seconds(1), Seconds(3), 2)),
              ElementsAre(Seconds(1), Seconds(2), Seconds(3)));
  EXPECT_EQ(FirstThree(Backoff(Seconds(1), 3)).at(2), Seconds(9));
  EXPECT_THAT(FirstThree(Decorrelated(Seconds(1), Seconds(2))),
              Each(Within(1, 2)));
  EXPECT_THAT(FirstThree(Jitter(ten, 0.1)), Each(Within(9, 10)));
  EXPECT_THAT(FirstThree(FullJitter(ten)), Each(Within(0, 10)));
  EXPECT_THAT(FirstThree(EqualJitter(ten)), Each(Within(5, 10)));
  EXPECT_THAT(FirstThree(SpreadJitter(ten, 0.1)), Each(Within(9, 11)));
  EXPECT_THAT(FirstThree(AddedJitter(ten, Seconds(1))), Each(Within(10, 11)));
  EXPECT_THAT(FirstThree(MaxTries(ten, 2)), ElementsAre(Seconds(10)));
  EXPECT_THAT(FirstThree(MaxTries(2)), ElementsAre(Seconds(0)));
  EXPECT_THAT(FirstThree(MaxElapsed(ten, Seconds(15))),
              ElementsAre(Seconds(10)));
  EXPECT_THAT(FirstThree(AdaptiveBackoff(Seconds(1), Seconds(3))),
              ElementsAre(Seconds(1), Seconds(2), Seconds(3)));

  ErrorCountBackoff errors(1, Seconds(1), Seconds(64),
                           ErrorCountBackoff::kReset);
  testkit::SeededRandom random(1);
  errors.Increment();
  errors.policy().Observe(Outcome::kRetryable);
  EXPECT_EQ(errors.DelayFor(errors.count()), Seconds(4));
  errors.Decrement();
  EXPECT_EQ(errors.DelayFor(errors.count(), random), Seconds(0));

  const absl::Status error = absl::AbortedError("");
  const Decision decision = ten.Decide({1, 0, {}, {}, error, random})
                                .WithDelay(Seconds(2))
                                .WithTimeLimit(Seconds(3));
  EXPECT_EQ(decision.stop_reason(), std::nullopt);
  EXPECT_EQ(decision.delay(), Seconds(2));
  EXPECT_EQ(decision.time_limit(), Seconds(3));
}

TEST(Release1, LoopsRunAUsersPolicyOnAUsersClock) {
  const auto own = std::make_shared<OwnPolicy>();
  const Policy policy(own);
  OwnClock clock;
  testkit::SeededRandom random(1);
  const WaitOptions waiting{clock.now + Hours(1), Cancellation(), &clock,
                            absl::BitGenRef(random)};
  int retries = 0;
  const RetryOptions options{
      waiting, {absl::StatusCode::kAborted}, nullptr, [&](const RetryEvent&) {
        ++retries;
      }};
  EXPECT_TRUE(options.random && options.clock == &clock && options.on_retry &&
              !options.retry_if && options.codes.size() == 1);

  RetryReport report;
  const absl::StatusOr<int> result = Retry(
      policy,
      [&](const AttemptContext& context) -> absl::StatusOr<int> {
        EXPECT_EQ(context.deadline, options.deadline);
        EXPECT_FALSE(context.cancellation.cancelled());
        if (context.attempt < 3) return absl::AbortedError("");
        return 42;
      },
      options, &report);
  EXPECT_EQ(result.value_or(0), 42);
  EXPECT_EQ(report.attempts, 3);
  EXPECT_EQ(retries, 2);
  EXPECT_EQ(clock.now, absl::FromUnixSeconds(3));

  const auto refuse = [](const char* text) {
    return Permanent(absl::AbortedError(text));
  };
  EXPECT_EQ(WithRetry(policy, refuse, options)("no"), absl::AbortedError("no"));
  EXPECT_THAT(own->outcomes,
              ElementsAre(Outcome::kRetryable, Outcome::kRetryable,
                          Outcome::kSuccess, Outcome::kPermanent));

  EXPECT_EQ(Wait(policy, 2, waiting).delay(), Seconds(2));
  Cursor cursor(policy, waiting);
  EXPECT_EQ(cursor.Next().delay(), Seconds(1));
  cursor.Reset();
  EXPECT_EQ(cursor.Next(absl::AbortedError("")).delay(), Seconds(1));

  waiting.cancellation.Cancel();
  EXPECT_TRUE(waiting.cancellation.WaitFor(Hours(1)));
  Clock::System().Sleep(Hours(1), waiting.cancellation);
  EXPECT_NEAR(absl::ToDoubleHours(Clock::System().Now() - absl::Now()), 0, 1);
}

TEST(Release1, RetriersAreInterchangeable) {
  const absl::Status error = absl::AbortedError("");
  const auto run = [&](const Retrier& retrier) {
    RetryReport report =
        retrier.Run([&](const AttemptContext&) { return absl::Status(error); });
    EXPECT_EQ(report.status, error);
    return report;
  };
  EXPECT_EQ(run(OwnRetrier()).attempts, 7);
  EXPECT_EQ(run(*NewRetrier(MaxTries(3))).attempts, 3);
  EXPECT_EQ(run(*testkit::NewOnceRetrier()).attempts, 1);
  EXPECT_EQ(run(*testkit::NewOutOfTriesRetrier(error)).stop_reason,
            StopReason::kOutOfTries);
  EXPECT_EQ(run(*testkit::NewOutOfTimeRetrier(error)).stop_reason,
            StopReason::kOutOfTime);
  testkit::MockRetrier mock;
  EXPECT_CALL(mock, Run);
  EXPECT_EQ(run(mock).attempts, 1);

  testkit::FakeClock clock(absl::FromUnixSeconds(1));
  clock.Advance(Seconds(2));
  clock.Sleep(Seconds(3), Cancellation());
  EXPECT_EQ(clock.Now(), absl::FromUnixSeconds(6));
}

TEST(Release1, RuleWithEveryFieldSendsTheAttemptHeaders) {
  Rule rule = MaxTries(2);
  rule.codes = Codes::Default();
  EXPECT_FALSE(rule.codes.Contains(grpc::RESOURCE_EXHAUSTED));
  EXPECT_TRUE(rule.codes.ContainsWithDelay(grpc::RESOURCE_EXHAUSTED));
  rule.codes = {grpc::ABORTED};
  rule.codes.Add(grpc::INTERNAL);
  rule.retry_if = [](const grpc::Status&, const Trailers& trailers) {
    return trailers.count("from") > 0;
  };
  rule.max_server_delay = rule.timeout = rule.attempt_timeout =
      rule.wait_for_connection = Hours(1);
  rule.hedging = Hedged({2, Hours(1), std::nullopt}).hedging;
  rule.at_most_once = rule.idempotency_key = true;
  rule.resume = std::nullopt;
  rule.before_retry = [](std::unique_ptr<NextAttempt> next) {
    next->SetMetadata(
        "hook",
        absl::StrCat(next->number(),
                     next->last_status().ok() ? "" : " after a failure"));
    next->SetCredentials(nullptr);
  };
  Texts changes;
  rule.before_retry(std::make_unique<OwnAttempt>(changes));
  EXPECT_THAT(changes, ElementsAre("hook=2 after a failure", "credentials"));

  Server server({PushBack("1", grpc::NOT_FOUND), Answer()});
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  EXPECT_EQ(CallUnary(CreateChannel(server.address(),
                                    grpc::InsecureChannelCredentials(), rule,
                                    arguments))
                .reply,
            "hi");
  const Visit retry = server.visits().at(1);
  EXPECT_THAT(retry.Header("x-retry-attempt"), ElementsAre("1"));
  EXPECT_THAT(retry.Header("grpc-previous-rpc-attempts"), ElementsAre("1"));
  EXPECT_THAT(retry.Header("idempotency-key"), testing::SizeIs(1));
  EXPECT_THAT(retry.Header("hook"), ElementsAre("2 after a failure"));
}

TEST(Release1, ResumeHookGivesEachVerdict) {
  Server server({[](Exchange& exchange) {
    const int64_t next = exchange.Read().value().number();
    for (const char* text : {"repeat", "heartbeat", "data"})
      exchange.Write(text);
    return next == 0 ? grpc::Status(grpc::UNAVAILABLE, "") : grpc::Status::OK;
  }});
  const ResumeHook hook = Resume<echo::Note, echo::Note>(
      [](const echo::Note& note, echo::Note& next) {
        next.set_number(1);
        if (note.text() == "repeat") return Verdict::kDrop;
        return note.text() == "data" ? Verdict::kDeliver
                                     : Verdict::kDropAsProgress;
      });
  Rule rule(MaxTries(2));
  rule.resume = hook;
  grpc::ClientContext context;
  EXPECT_THAT(RunStream(Kind::kDownload, Api::kBlocking, server.Connect(rule),
                        context, {"go"})
                  .replies,
              ElementsAre("data", "data"));
}

TEST(Release1, ChannelTakesOptionsAndTellsItsObservers) {
  testkit::ScriptedServer server;
  testkit::ScriptedServer::Script script = server.On(kMethod);
  script.Fail(grpc::UNAVAILABLE)
      .Fail(grpc::Status(grpc::UNAVAILABLE, ""), 1)
      .PushBack(grpc::UNAVAILABLE, Milliseconds(1))
      .Answer(MakeNote("a"))
      .Stall();
  const auto own = std::make_shared<OwnObserver>();
  const auto counters = std::make_shared<Counters>();
  int lines = 0;
  Options options = RecommendedOptions();
  options.SetChannelRule(Never())
      .SetServiceRule("echo.Echo", Never())
      .SetMethodRule("echo.Echo", "Unary", MaxTries(4))
      .SetBudget(Budget::Ratio(0.1, 10))
      .SetBudget(Budget::Tokens(10, 0.1).Shared())
      .SetReplayLimits(1000, 2000)
      .AddObserver(own)
      .AddObserver(counters)
      .AddObserver(NewLoggingObserver([&](absl::string_view) { ++lines; }));
  EXPECT_NE(NewLoggingObserver(), nullptr);
  LiveOptions live{Options()};
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  live.Replace(options);

  grpc::ClientContext context;
  const CallScope scope(context);
  EXPECT_EQ(CallUnary(channel, context).reply, "a");
  EXPECT_EQ(server.attempts(kMethod), 4);
  EXPECT_EQ(scope.record().attempts.size(), 4U);
  EXPECT_EQ(counters->Snapshot().at(kMethod).retries, 3);
  EXPECT_EQ(own->events.at(0), "/echo.Echo/Unary attempt 1");
  EXPECT_EQ(own->events.at(4), "/echo.Echo/Unary succeeded");
  EXPECT_GT(lines, 0);
}

TEST(Release1, FactoriesTakeLoadedOptionsAndYieldToAScope) {
  const TemporaryFolder folder;
  const std::string path = folder.Write("a.json", R"({"methodConfig": [
      {"name": [{}], "retryPolicy": {"maxAttempts": 2, "constantBackoff": "0s",
                                     "retryableStatusCodes": [14]}}]})");
  LiveOptions live(ParseConfig("{}").value());
  EXPECT_EQ(live.Reload(path), absl::OkStatus());
  EXPECT_THAT(live.Get().warnings(), IsEmpty());
  Server server({Fail()});
  const auto connect = [&](auto factory) {
    Factories factories;
    factories.push_back(std::move(factory));
    return server.ConnectThrough(Route::kTcp, std::move(factories));
  };
  CallUnary(connect(NewInterceptorFactory(live)));
  EXPECT_EQ(server.attempts(), 2);
  const ChannelPtr channel =
      connect(NewInterceptorFactory(LoadConfig(path).value()));
  CallUnary(channel);
  EXPECT_EQ(server.attempts(), 4);
  grpc::ClientContext context;
  const CallScope scope(context, MaxTries(3));
  CallUnary(channel, context);
  EXPECT_EQ(server.attempts(), 7);
}

// Two configs, since some fields exclude each other. Together they have every
// field of grpc_retry.v1.ServiceConfig.
constexpr char kMostFields[] = R"({
  "methodConfig": [
    {"name": [{"service": "a.B", "method": "Exponential"}],
     "timeout": "100s", "idempotencyKey": true, "waitForReady": true,
     "maxRequestMessageBytes": 1234, "maxResponseMessageBytes": 5678,
     "retryPolicy": {"maxAttempts": 4, "initialBackoff": "1s",
       "maxBackoff": "5s", "backoffMultiplier": 3, "jitter": {"spread": 0.01},
       "retryableStatusCodes": ["UNAVAILABLE"], "perAttemptRecvTimeout": "6s",
       "waitForConnection": "7s", "maxServerDelay": "8s", "atMostOnce": true}},
    {"name": [{"service": "a.B", "method": "Constant"}],
     "retryPolicy": {"constantBackoff": "10s", "jitter": {"reduce": 0.1},
       "maxElapsed": "25s", "retryableStatusCodes": ["CANCELLED", "UNKNOWN",
         "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
         "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
         "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE",
         "DATA_LOSS", "UNAUTHENTICATED"]}},
    {"name": [{"service": "a.B", "method": "Decorrelated"}],
     "retryPolicy": {"maxAttempts": 3, "retryableStatusCodes": [14],
       "decorrelatedBackoff": {"base": "2s", "max": "3s"}}},
    {"name": [{"service": "a.B", "method": "Adaptive"}],
     "retryPolicy": {"maxAttempts": 4, "retryableStatusCodes": [14],
       "adaptiveBackoff": {"initial": "1s", "max": "3s"},
       "jitter": {"add": "0.1s"}}},
    {"name": [{"service": "a.B", "method": "ErrorCount"}],
     "retryPolicy": {"maxAttempts": 4, "retryableStatusCodes": [14],
       "errorCountBackoff":
         {"factor": 1.25, "base": "1s", "max": "6s", "recoveryStep": 2}}},
    {"name": [{"service": "a.B", "method": "Hedged"}],
     "hedgingPolicy": {"maxAttempts": 3, "hedgingDelay": "1s",
       "nonFatalStatusCodes": ["ABORTED"], "perAttemptRecvTimeout": "2s",
       "waitForConnection": "3s", "maxServerDelay": "4s"}},
    {"name": [{"service": "a.B", "method": "Tuned"}],
     "hedgingPolicy": {"maxAttempts": 2, "maxExtraLoad": 0.25}},
    {"name": [{"service": "echo.Echo"}],
     "retryPolicy": {"maxAttempts": 9, "constantBackoff": "0.001s",
       "retryableStatusCodes": ["UNAVAILABLE"]}}],
  "retryThrottling": {"maxTokens": 6, "tokenRatio": 2},
  "replayLimits": {"perCallBytes": 1000, "perChannelBytes": 9000},
  "loadBalancingConfig": [{"round_robin": {}}]
})";
constexpr char kOtherFields[] = R"({
  "methodConfig": [{"name": [{}],
    "retryPolicy": {"maxAttempts": 9, "constantBackoff": "0.001s",
      "retryableStatusCodes": ["UNAVAILABLE"]}}],
  "retryBudget": {"maxExtraLoad": 2, "floorPerSecond": 0.3},
  "replayLimits": {"perChannelBytes": 1000},
  "loadBalancingPolicy": "round_robin",
  "healthCheckConfig": {"serviceName": "a.Health"}
})";

TEST(Release1, ConfigsLoadWithNoWarning) {
  EXPECT_THAT(Parsed(kMostFields).warnings(), IsEmpty());
  EXPECT_THAT(Parsed(kOtherFields).warnings(), IsEmpty());
}

TEST(Release1, RetryPoliciesKeepTheirMeaning) {
  const Options options = Parsed(kMostFields);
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

TEST(Release1, HedgingPoliciesKeepTheirMeaning) {
  const Options options = Parsed(kMostFields);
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

TEST(Release1, BudgetsKeepTheirMeaning) {
  const auto attempts = [](const ChannelPtr& channel) {
    return RecordOfCall(channel).summary.value().attempts;
  };
  Server server({Fail(), Fail(), Fail(), Answer(), Fail()});
  const ChannelPtr throttled = server.Connect(Parsed(kMostFields));
  EXPECT_EQ(attempts(throttled), 3);  // From 6 tokens to 3.
  EXPECT_EQ(attempts(throttled), 1);  // Up to 5.
  EXPECT_EQ(attempts(throttled), 2);
  // Two retries for the one call, and 1.5 for five seconds.
  EXPECT_EQ(
      attempts(server.ConnectOver(Route::kInProcess, Parsed(kOtherFields))), 4);
}

TEST(Release1, ReplayLimitsKeepTheirMeaning) {
  for (const char* config : {kMostFields, kOtherFields}) {
    for (const size_t bytes : {900, 1100}) {
      Server server({Fail(), Answer()});
      grpc::ClientContext context;
      RunStream(Kind::kUpload, Api::kBlocking,
                server.ConnectOver(Route::kInProcess, Parsed(config)), context,
                {std::string(bytes, 'x')});
      EXPECT_EQ(server.attempts(), bytes < 1000 ? 2 : 1);
    }
  }
}

TEST(Release1, GrpcGetsItsFields) {
  Server server({Answer()});
  const auto passed_on = [&](const char* config) {
    const ChannelPtr channel = server.Connect(Parsed(config));
    EXPECT_EQ(CallUnary(channel).reply, "hi");
    EXPECT_EQ(channel->GetLoadBalancingPolicyName(), "round_robin");
    return channel->GetServiceConfigJSON();
  };
  using testing::ContainsRegex;
  EXPECT_THAT(passed_on(kMostFields),
              AllOf(ContainsRegex("waitForReady\": *true"),
                    ContainsRegex("maxRequestMessageBytes\": *1234"),
                    ContainsRegex("maxResponseMessageBytes\": *5678")));
  EXPECT_THAT(passed_on(kOtherFields),
              ContainsRegex("serviceName\": *\"a.Health"));
}

TEST(Release1, CommandKeepsItsFlagsAndExitCodes) {
  const TemporaryFolder folder;
  google::protobuf::FileDescriptorSet descriptors;
  echo::Note::descriptor()->file()->CopyTo(descriptors.add_file());
  const std::string set = folder.Write("set", descriptors.SerializeAsString());
  const std::string most = folder.Write("most", kMostFields);
  const std::string other = folder.Write("other", kOtherFields);
  const auto run = [](const Texts& words) {
    return RunShell(absl::StrCat(GRPC_RETRY_COMMAND " ",
                                 absl::StrJoin(words, " "), " 2>&1"));
  };
  EXPECT_EQ(run({"--help"}).exit_code, 0);
  EXPECT_EQ(run({"-h"}).exit_code, 0);
  EXPECT_EQ(run({"check --strict", most, other}).exit_code, 0);
  // The service a.B is not in the set, which is a warning.
  EXPECT_EQ(run({"check --descriptor-set", set, most}).exit_code, 0);
  EXPECT_EQ(run({"check --strict --descriptor-set", set, most}).exit_code, 1);
  EXPECT_EQ(run({"check --s --d", set, most}).exit_code, 1);
  EXPECT_EQ(run({"explain", most, kMethod}).exit_code, 0);
  EXPECT_THAT(run({"explain --json", most, "/a.B/Tuned"}).text,
              AllOf(testing::StartsWith("{"), HasSubstr("maxExtraLoad")));
  EXPECT_EQ(run({"explain", most}).exit_code, 2);
}

}  // namespace
}  // namespace release_1
}  // namespace grpc_retry::test
