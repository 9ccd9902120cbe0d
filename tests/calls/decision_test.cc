// Which failures are retried, after what delay, and under which rule.
#include "google/protobuf/any.pb.h"
#include "google/protobuf/unknown_field_set.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

int AttemptsOf(const ChannelPtr& channel) {
  return RecordOfCall(channel).summary.value().attempts;
}

StopReason ReasonOf(const ChannelPtr& channel) {
  return RecordOfCall(channel).summary.value().stop_reason;
}

// Fails with a google.rpc.Status that holds a RetryInfo, written by field
// number so that it does not depend on our own schema.
Handler FailWithRetryInfo(grpc::StatusCode code, int64_t seconds, int nanos) {
  google::protobuf::UnknownFieldSet delay, info, status;
  delay.AddVarint(1, seconds);
  delay.AddVarint(2, nanos);
  const auto bytes = [](const google::protobuf::UnknownFieldSet& fields) {
    std::string out;
    Require(fields.SerializeToString(&out), "serializing");
    return out;
  };
  info.AddLengthDelimited(1, bytes(delay));
  google::protobuf::Any detail;
  detail.set_type_url("type.googleapis.com/google.rpc.ErrorInfo");
  status.AddVarint(1, code);
  status.AddLengthDelimited(3, detail.SerializeAsString());
  detail.set_type_url("type.googleapis.com/google.rpc.RetryInfo");
  detail.set_value(bytes(info));
  status.AddLengthDelimited(3, detail.SerializeAsString());
  return [code, details = bytes(status)](Exchange&) {
    return grpc::Status(code, "busy", details);
  };
}

auto JustAbove(absl::Duration least) {
  return testing::AllOf(testing::Ge(least), testing::Le(least * 1.25));
}

TEST(Classification, OnlyUnavailableIsRetriedByDefault) {
  for (int code = 1; code <= 16; ++code) {
    Server server({Fail(static_cast<grpc::StatusCode>(code))});
    EXPECT_EQ(AttemptsOf(server.Connect(MaxTries(2))), code == 14 ? 2 : 1)
        << code;
  }
}

TEST(Classification, ResourceExhaustedIsRetriedWithAServersDelay) {
  Server server({PushBack("1", grpc::RESOURCE_EXHAUSTED),
                 FailWithRetryInfo(grpc::RESOURCE_EXHAUSTED, 0, 2'000'000),
                 Answer()});
  EXPECT_THAT(DelaysIn(RecordOfCall(server.Connect(LongDelay()))),
              ElementsAre(Milliseconds(1), JustAbove(Milliseconds(2))));
}

TEST(Classification, OversizedMessageTakesOneAttempt) {
  Server server({Answer()});
  for (const char* limit : {GRPC_ARG_MAX_SEND_MESSAGE_LENGTH,
                            GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH}) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(limit, 2);
    const CallSummary call =
        *RecordOfCall(server.Connect(MaxTries(3), arguments)).summary;
    EXPECT_EQ(call.status.error_code(), grpc::RESOURCE_EXHAUSTED);
    EXPECT_EQ(call.attempts, 1);
  }
}

TEST(Classification, ListedCodesReplaceTheDefault) {
  Server server({Fail(grpc::ABORTED), Fail(), Answer()});
  Rule rule(MaxTries(5));
  rule.codes = {grpc::ABORTED};
  EXPECT_EQ(CallUnary(server.Connect(rule)).status.error_message(),
            "failure 2");
}

TEST(Classification, PredicateSeesTrailersAndOverridesTheCodes) {
  Server server({Fail(grpc::NOT_FOUND), Fail(grpc::NOT_FOUND), Fail()});
  Rule rule(MaxTries(9));
  rule.retry_if = [](const grpc::Status& status, const Trailers& trailers) {
    return status.error_message() == "failure 1" ||
           ValuesOf(trailers, "from") == Texts{"2"};
  };
  EXPECT_EQ(CallUnary(server.Connect(rule)).status.error_message(),
            "failure 3");
}

TEST(Counting, MaxTriesCountsTheFirstAndNeverMakesUpASuccess) {
  Server server({Fail()});
  for (const auto& [tries, attempts] :
       {std::pair{3, 3}, {1, 1}, {0, 1}, {-1, 1}}) {
    const int before = server.attempts();
    EXPECT_EQ(CallUnary(server.Connect(MaxTries(tries))).code(),
              grpc::UNAVAILABLE);
    EXPECT_EQ(server.attempts() - before, attempts);
  }
}

TEST(Counting, ManyAttemptsKeepAFlatStackAndABoundedRecord) {
  Server server({Fail()});
  server.Stop();
  std::vector<uintptr_t> frames;
  Rule rule(MaxTries(100'000));
  rule.retry_if = [&](const grpc::Status&, const Trailers&) {
    frames.push_back(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
    return true;
  };
  const CallRecord record = RecordOfCall(server.Connect(rule));
  EXPECT_EQ(record.summary->attempts, 100'000);
  EXPECT_EQ(frames[2], frames.back());
  ASSERT_EQ(record.attempts.size(), 32u);
  EXPECT_EQ(record.attempts[7].number, 8);
  EXPECT_EQ(record.attempts[8].number, 99'977);
}

TEST(ServerDelay, PushbackOfZeroRetriesAtOnce) {
  Server server({PushBack("0"), Answer()});
  EXPECT_EQ(CallUnary(server.Connect(LongDelay())).code(), grpc::OK);
}

TEST(ServerDelay, NegativeOrUnreadablePushbackStops) {
  for (const char* text : {"-1", "", "1.5", "soon"}) {
    Server server({PushBack(text), Answer()});
    const CallSummary call = *RecordOfCall(server.Connect(MaxTries(3))).summary;
    EXPECT_EQ(call.status.error_message(), "failure 1") << text;
    EXPECT_EQ(call.stop_reason, StopReason::kServerRefused) << text;
  }
}

TEST(ServerDelay, AboveTheLimitStopsWithNoEarlyRetry) {
  for (const char* text : {"1800000", "99999999999"}) {
    Server server({PushBack(text), Answer()});
    EXPECT_EQ(ReasonOf(server.Connect(MaxTries(3))),
              StopReason::kServerDelayTooLong);
    EXPECT_EQ(server.attempts(), 1);
  }
}

TEST(ServerDelay, IsExactForFourRetriesAndThenThePolicysIsAFloor) {
  constexpr absl::Duration kNone = absl::ZeroDuration();
  for (const Handler& handler :
       {PushBack("0"), FailWithRetryInfo(grpc::UNAVAILABLE, 0, 0)}) {
    Server server({handler});
    EXPECT_THAT(DelaysIn(RecordOfCall(
                    server.Connect(MaxTries(Backoff(Milliseconds(1), 2), 8)))),
                ElementsAre(kNone, kNone, kNone, kNone, Milliseconds(1),
                            Milliseconds(2), Milliseconds(4)));
  }
}

TEST(ServerDelay, AboveThePolicysFloorIsStillObeyed) {
  Server server({PushBack("2")});
  EXPECT_THAT(DelaysIn(RecordOfCall(server.Connect(MaxTries(8)))),
              Each(Milliseconds(2)));
}

TEST(ServerDelay, RetryInfoIsAMinimumThatGrowsAndDiffersBetweenCalls) {
  Server server({FailWithRetryInfo(grpc::UNAVAILABLE, 0, 4'000'000)});
  const ChannelPtr channel = server.Connect(MaxTries(4));
  const auto delays = DelaysIn(RecordOfCall(channel));
  EXPECT_THAT(delays, ElementsAre(JustAbove(Milliseconds(4)),
                                  JustAbove(Milliseconds(6)),
                                  JustAbove(Milliseconds(9))));
  EXPECT_NE(DelaysIn(RecordOfCall(channel)), delays);
}

TEST(ServerDelay, RetryInfoDoesNotResendAnAtMostOnceWrite) {
  Server server({FailWithRetryInfo(grpc::UNAVAILABLE, 0, 1)});
  Rule write(MaxTries(3));
  write.at_most_once = true;
  EXPECT_EQ(ReasonOf(server.Connect(write)), StopReason::kAtMostOnce);
  EXPECT_EQ(server.attempts(), 1);
}

TEST(ServerDelay, NegativeRetryInfoStops) {
  Server server({FailWithRetryInfo(grpc::UNAVAILABLE, -1, 0)});
  EXPECT_EQ(ReasonOf(server.Connect(MaxTries(3))), StopReason::kServerRefused);
}

TEST(ServerDelay, PushbackComesBeforeRetryInfo) {
  const Handler both = [](Exchange& exchange) {
    exchange.context().AddTrailingMetadata("grpc-retry-pushback-ms", "3");
    return FailWithRetryInfo(grpc::UNAVAILABLE, 200, 0)(exchange);
  };
  Server server({both, Answer()});
  EXPECT_THAT(DelaysIn(RecordOfCall(server.Connect(MaxTries(3)))),
              ElementsAre(Milliseconds(3)));
}

TEST(ServerDelay, RestartsTheBackoffButNotTheCount) {
  Server server({Fail(), Fail(), PushBack("7"), Fail()});
  const ChannelPtr channel =
      server.Connect(MaxTries(Backoff(Milliseconds(1), 2), 6));
  EXPECT_THAT(DelaysIn(RecordOfCall(channel)),
              ElementsAre(Milliseconds(1), Milliseconds(2), Milliseconds(7),
                          Milliseconds(1), Milliseconds(2)));
}

TEST(ServerDelay, CannotPassThePolicysTimeLimit) {
  Server server({PushBack("120000")});
  EXPECT_EQ(ReasonOf(server.Connect(MaxElapsed(MaxTries(3), Minutes(1)))),
            StopReason::kOutOfTime);
}

TEST(Rules, MostSpecificWinsWhole) {
  Server server({Fail()});
  Rule other_codes(MaxTries(9));
  other_codes.codes = {grpc::ABORTED};
  Options options(MaxTries(2));
  options.SetServiceRule("echo.Echoes", MaxTries(8));
  options.SetMethodRule("echo.Echo", "Chat", MaxTries(8));
  EXPECT_EQ(AttemptsOf(server.Connect(options)), 2);
  options.SetServiceRule("echo.Echo", MaxTries(3));
  EXPECT_EQ(AttemptsOf(server.Connect(options)), 3);
  options.SetMethodRule("echo.Echo", "Unary", other_codes);
  EXPECT_EQ(AttemptsOf(server.Connect(options)), 1);
}

TEST(Rules, MethodWithNoRuleIsLeftAlone) {
  Server server({Fail()});
  const auto watcher = std::make_shared<Watcher>();
  CallUnary(server.Connect(Options()
                               .SetMethodRule("echo.Echo", "Chat", MaxTries(3))
                               .AddObserver(watcher)));
  EXPECT_EQ(server.attempts(), 1);
  EXPECT_EQ(watcher->calls, 0);
}

TEST(Rules, ScopeOverridesOneCallEvenWithNoRule) {
  for (const Options& options : {Options(), Options(MaxTries(9))}) {
    Server server({Fail()});
    const ChannelPtr channel = server.Connect(options);
    grpc::ClientContext context;
    const CallScope scope(context, MaxTries(4));
    CallUnary(channel);
    const int others = server.attempts();
    EXPECT_NE(others, 4);
    CallUnary(channel, context);
    EXPECT_EQ(server.attempts() - others, 4);
  }
}

TEST(Rules, ScopeMayEndBeforeItsCall) {
  Server server({Fail(), Stall()});
  const ChannelPtr channel = server.Connect(Options());
  grpc::ClientContext context;
  auto scope = std::make_unique<CallScope>(context, MaxTries(2));
  auto call = InBackground([&] { return CallUnary(channel, context); });
  server.AwaitAttempts(2);
  EXPECT_FALSE(scope->record().summary);
  scope.reset();
  context.TryCancel();
  EXPECT_EQ(call.get().code(), grpc::CANCELLED);
}

TEST(Rules, ScopeDoesNotReachANewContextAtTheSameAddress) {
  Server plain({Answer()});
  std::optional<grpc::ClientContext> context(std::in_place);
  const CallScope scope(*context, MaxTries(5));
  CallUnary(plain.ConnectBare(), *context);

  Server server({Fail()});
  Rule write(MaxTries(9));
  write.at_most_once = true;
  CallUnary(server.Connect(write), context.emplace());
  EXPECT_EQ(server.attempts(), 1);
  EXPECT_THAT(scope.record().attempts, IsEmpty());
}

TEST(Rules, SharedPolicySeesSuccessesAndFailuresOfEveryCall) {
  Server server({Fail(), Fail(), Fail(), Answer()});
  const ErrorCountBackoff errors(1, absl::Microseconds(1), Seconds(1), 1);
  const ChannelPtr channel = server.Connect(MaxTries(errors.policy(), 3));
  CallUnary(channel);
  EXPECT_EQ(errors.count(), 3);
  CallUnary(channel);
  EXPECT_EQ(errors.count(), 2);
}

TEST(TokenBudget, RetryNeedsMoreThanHalfTheTokens) {
  Server server({Fail()});
  const ChannelPtr channel =
      server.Connect(Options(MaxTries(99)).SetBudget(Budget::Tokens(10, 1)));
  EXPECT_EQ(AttemptsOf(channel), 5);
  EXPECT_EQ(ReasonOf(channel), StopReason::kOutOfBudget);
}

TEST(TokenBudget, BelongsToOneChannelUnlessShared) {
  Server server({Fail()});
  Options options(MaxTries(99));
  options.SetBudget(Budget::Tokens(10, 1));
  EXPECT_EQ(AttemptsOf(server.Connect(options)), 5);
  EXPECT_EQ(AttemptsOf(server.Connect(options)), 5);
  options.SetBudget(Budget::Tokens(10, 1).Shared());
  EXPECT_EQ(AttemptsOf(server.Connect(options)), 5);
  EXPECT_EQ(AttemptsOf(server.Connect(options)), 1);
}

TEST(TokenBudget, RefusalTakesATokenAndAPermanentFailureDoesNot) {
  Server server(
      {Fail(grpc::NOT_FOUND), PushBack("-1", grpc::NOT_FOUND), Fail()});
  const ChannelPtr channel =
      server.Connect(Options(MaxTries(99)).SetBudget(Budget::Tokens(10, 1)));
  CallUnary(channel);
  CallUnary(channel);
  EXPECT_EQ(AttemptsOf(channel), 4);
}

TEST(TokenBudget, IgnoresRecordedCallsThatHaveNoRule) {
  Server server({Fail()});
  const ChannelPtr channel =
      server.Connect(Options().SetBudget(Budget::Tokens(10, 1)));
  for (int i = 0; i < 10; ++i) EXPECT_EQ(AttemptsOf(channel), 1);
  grpc::ClientContext context;
  const CallScope scope(context, MaxTries(99));
  CallUnary(channel, context);
  EXPECT_EQ(scope.record().summary.value().attempts, 5);
}

TEST(LiveRules, CallsInFlightKeepTheirs) {
  LiveOptions live(MaxTries(3));
  Server server({[&](Exchange& exchange) {
    live.Replace(MaxTries(6));
    return Fail()(exchange);
  }});
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  EXPECT_EQ(AttemptsOf(channel), 3);
  EXPECT_EQ(AttemptsOf(channel), 6);
}

TEST(LiveRules, TenThousandChannelsFollowAReplacement) {
  LiveOptions live{Options()};
  // With no credentials a channel needs no connection, and fails every call.
  std::vector<ChannelPtr> channels(10'000);
  for (ChannelPtr& channel : channels)
    channel = CreateChannel("", nullptr, live);
  const auto watcher = std::make_shared<Watcher>();
  live.Replace(Options(Never()).AddObserver(watcher));
  for (const ChannelPtr& channel : channels) CallUnary(channel);
  EXPECT_EQ(watcher->calls, 10'000);
}

}  // namespace
}  // namespace grpc_retry::test
