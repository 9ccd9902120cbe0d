// Every style of stub against every way that a unary call can go.
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(AnyUnary, Cases::kAll);
FOR_EACH_STYLE(Unary, Cases::kRetried);
FOR_EACH_STYLE(TcpUnary, Cases::kTcp);

TEST_P(AnyUnary, SuccessTakesOneAttempt) {
  Server server({Answer()});
  const Result result = Call(Connect(server, MaxTries(3)));
  EXPECT_EQ(result.code(), grpc::OK);
  EXPECT_EQ(result.reply, "hi");
  EXPECT_NE(result.headers_ok, false);
  EXPECT_EQ(server.attempts(), 1);
  EXPECT_THAT(server.visits()[0].Header("x-retry-attempt"), IsEmpty());
}

TEST_P(Unary, SuccessAfterFailuresShowsOnlyTheLastAttempt) {
  Server server({Fail(), Fail(), Answer()});
  const Result result = Call(Connect(server, MaxTries(3)));
  EXPECT_EQ(result.code(), grpc::OK);
  EXPECT_EQ(result.status.error_message(), "");
  EXPECT_EQ(result.status.error_details(), "");
  EXPECT_EQ(result.reply, "hi");
  EXPECT_THAT(ValuesOf(context_.GetServerInitialMetadata(), "from"),
              ElementsAre("3"));
  EXPECT_THAT(ValuesOf(context_.GetServerTrailingMetadata(), "from"),
              ElementsAre("3"));
  EXPECT_EQ(context_.debug_error_string(), "");
  EXPECT_THAT(server.visits(),
              Each(testing::Field(&Visit::messages, ElementsAre("hi"))));
}

TEST_P(Unary, ExhaustionGivesTheLastAttemptsStatusUnchanged) {
  Server server({Fail()});
  const Result result = Call(Connect(server, MaxTries(7)));
  EXPECT_EQ(result.code(), grpc::UNAVAILABLE);
  EXPECT_EQ(result.status.error_message(), "failure 7");
  EXPECT_EQ(result.status.error_details(), "details 7");
  EXPECT_THAT(ValuesOf(context_.GetServerTrailingMetadata(), "from"),
              ElementsAre("7"));
  EXPECT_THAT(context_.debug_error_string(), HasSubstr("failure 7"));
  EXPECT_EQ(server.attempts(), 7);
}

TEST_P(Unary, PermanentCodeEndsTheCall) {
  Server server({Fail(), Fail(grpc::INVALID_ARGUMENT), Answer()});
  EXPECT_EQ(Call(Connect(server, MaxTries(5))).code(), grpc::INVALID_ARGUMENT);
  EXPECT_EQ(server.attempts(), 2);
}

TEST_P(Unary, HeadersCommitOnlyACallThatWasHandedThem) {
  const CallScope scope(context_);
  Server server({FailAfterHeaders(), Answer()});
  const Result result = Call(Connect(server, MaxTries(3)));
  EXPECT_EQ(result.code(),
            AsksForHeaders(style()) ? grpc::UNAVAILABLE : grpc::OK);
  EXPECT_THAT(ValuesOf(context_.GetServerInitialMetadata(), "from"),
              ElementsAre(AsksForHeaders(style()) ? "1" : "2"));
  EXPECT_EQ(ReasonIn(scope), AsksForHeaders(style()) ? StopReason::kCommitted
                                                     : StopReason::kSucceeded);
}

TEST_P(AnyUnary, TrailersCommitOnlyWhereABareChannelTakesThemForHeaders) {
  Server server({Fail(), Answer()});
  const grpc::Status status = Call(Connect(server, MaxTries(2))).status;
  EXPECT_EQ(server.attempts(), status.ok() ? 2 : 1);
  if (status.ok()) return;
  EXPECT_EQ(status.error_message(), "failure 1");
  EXPECT_TRUE(AsksForHeaders(style()));
  EXPECT_TRUE(TrailersCanPassForHeaders(route()));
}

TEST_P(Unary, MessageCommitsTheCall) {
  for (const int failures : {0, 1}) {
    Server server({[&](Exchange& exchange) {
      if (exchange.number() > failures) exchange.Write("partial");
      return Fail()(exchange);
    }});
    grpc::ClientContext context;
    const CallScope scope(context);
    EXPECT_EQ(CallUnary(style(), Connect(server, MaxTries(5)), context).code(),
              grpc::UNAVAILABLE);
    EXPECT_EQ(server.attempts(), failures + 1);
    EXPECT_EQ(ReasonIn(scope), StopReason::kCommitted);
  }
}

TEST_P(TcpUnary, RefusedConnectionIsRetried) {
  const CallScope scope(context_);
  Server server({Answer()});
  server.Stop();
  const Result result = Call(Connect(server, MaxTries(4)));
  EXPECT_EQ(result.code(), grpc::UNAVAILABLE);
  EXPECT_THAT(result.status.error_message(), HasSubstr("onnect"));
  EXPECT_EQ(scope.record().summary->attempts, 4);
}

TEST_P(Unary, FailureLooksAsItDoesOnABareChannel) {
  const Handler no_reply = [](Exchange&) { return grpc::Status::OK; };
  for (const Handler& last :
       {Fail(grpc::NOT_FOUND), FailAfterHeaders(), no_reply}) {
    Server server({last, Fail(), last});
    grpc::ClientContext bare_context;
    grpc::ClientContext context;
    const Result bare = CallUnary(style(), ConnectBare(server), bare_context);
    const Result ours =
        CallUnary(style(), Connect(server, MaxTries(2)), context);
    EXPECT_EQ(ours.code(), bare.code());
    EXPECT_EQ(ours.headers_ok, bare.headers_ok);
  }
}

TEST_P(TcpUnary, LargeRequestIsRetried) {
  Server server({Fail(), Fail(), Fail(grpc::NOT_FOUND)});
  const std::string text(10 << 20, 'x');
  EXPECT_EQ(Call(Connect(server, MaxTries(3)), text).code(), grpc::NOT_FOUND);
  EXPECT_TRUE(server.visits().at(2).messages.at(0) == text);
}

TEST_P(Unary, EmptyMessagesAreMessages) {
  Server server({Fail(), Answer()});
  EXPECT_EQ(Call(Connect(server, MaxTries(2)), "").code(), grpc::OK);
  EXPECT_THAT(server.visits().at(1).messages, ElementsAre(""));
}

TEST_P(Unary, DelaysAreThePolicys) {
  const CallScope scope(context_);
  Server server({Fail()});
  Call(Connect(server,
               MaxTries(Backoff(Milliseconds(1), Milliseconds(5), 2), 5)));
  const CallRecord record = scope.record();
  EXPECT_THAT(DelaysIn(record), ElementsAre(Milliseconds(1), Milliseconds(2),
                                            Milliseconds(4), Milliseconds(5)));
  EXPECT_GE(record.summary->time_in_backoff, Milliseconds(11));
}

TEST_P(AnyUnary, CancelBeforeTheCallEndsIt) {
  Server server({Fail()});
  context_.TryCancel();
  EXPECT_EQ(Call(Connect(server, LongDelay())).code(), grpc::CANCELLED);
  EXPECT_EQ(server.attempts(), 0);
}

TEST_P(Unary, CancelDuringAnyAttemptReachesTheServer) {
  for (const int failures : {0, 1}) {
    Server server({failures == 0 ? Stall() : Fail(), Stall()});
    Rule rule(MaxTries(9));
    rule.codes.Add(grpc::CANCELLED);
    const ChannelPtr channel = Connect(server, rule);
    grpc::ClientContext context;
    auto call =
        InBackground([&] { return CallUnary(style(), channel, context); });
    server.AwaitAttempts(failures + 1);
    context.TryCancel();
    EXPECT_EQ(call.get().code(), grpc::CANCELLED);
    server.AwaitIdle();
    EXPECT_EQ(server.attempts(), failures + 1);
  }
}

TEST_P(Unary, CancelDuringADelayEndsIt) {
  Server server({Fail()});
  const NotedDelay delay;
  auto call = Start(Connect(server, delay.policy()));
  delay.AwaitStart();
  context_.TryCancel();
  EXPECT_EQ(call.get().code(), grpc::CANCELLED);
  EXPECT_EQ(server.attempts(), 1);
  EXPECT_THAT(context_.GetServerTrailingMetadata(), IsEmpty());
}

TEST_P(AnyUnary, DeadlineInThePastEndsTheCall) {
  const CallScope scope(context_);
  Server server({Stall()});
  SetTimeout(context_, Seconds(-1));
  EXPECT_EQ(Call(Connect(server, MaxTries(9))).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(scope.record().summary->attempts, 1);
}

TEST_P(AnyUnary, OwnDeadlineIsNotRetriedThoughItsCodeIsRetryable) {
  Server server({Stall()});
  Rule rule(MaxTries(9));
  rule.codes.Add(grpc::DEADLINE_EXCEEDED);
  SetTimeout(context_, Milliseconds(50));
  EXPECT_EQ(Call(Connect(server, rule)).code(), grpc::DEADLINE_EXCEEDED);
  // A busy server may end an attempt before its deadline, with time to retry.
  const std::vector<Visit> visits = server.visits();
  for (size_t retry = 1; retry < visits.size(); ++retry) {
    EXPECT_LT(visits[retry - 1].deadline,
              absl::FromChrono(context_.deadline()));
  }
}

TEST_P(TcpUnary, DeadlineThatCutsARetryLeavesTheServersStatusInTheRecord) {
  const CallScope scope(context_);
  Server server({Fail(), Stall()});
  SetTimeout(context_, Seconds(2));
  EXPECT_EQ(Call(Connect(server, MaxTries(9))).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(scope.record().attempts.at(0).status.error_message(), "failure 1");
  EXPECT_EQ(ReasonIn(scope), StopReason::kDeadline);
}

TEST_P(Unary, DelayThatWouldOutlastTheDeadlineEndsTheCallNow) {
  Server server({Fail()});
  SetTimeout(context_, Minutes(59));
  EXPECT_EQ(Call(Connect(server, LongDelay())).status.error_message(),
            "failure 1");
}

TEST_P(Unary, DeadlineMayBeOnGrpcsMonotonicClock) {
  Server server({Fail(), Answer()});
  context_.set_deadline(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                     gpr_time_from_hours(1, GPR_TIMESPAN)));
  EXPECT_EQ(Call(Connect(server, MaxTries(2))).reply, "hi");
  EXPECT_LT(server.visits().at(1).deadline, absl::Now() + Hours(2));
}

TEST_P(Unary, RuleTimeoutIsEveryAttemptsDeadline) {
  Server server({Fail(), Answer()});
  Rule rule(MaxTries(2));
  rule.timeout = Hours(1);
  SetTimeout(context_, Hours(5));
  EXPECT_EQ(Call(Connect(server, rule)).reply, "hi");
  for (const Visit& visit : server.visits()) {
    EXPECT_NEAR(absl::ToDoubleHours(visit.deadline - absl::Now()), 1, 0.1);
  }
}

TEST_P(AnyUnary, RuleTimeoutNeverLengthensTheCallersDeadline) {
  Server server({Answer()});
  Rule rule(MaxTries(2));
  rule.timeout = Hours(5);
  SetTimeout(context_, Hours(1));
  EXPECT_EQ(Call(Connect(server, rule)).reply, "hi");
  EXPECT_NEAR(absl::ToDoubleHours(server.visits()[0].deadline - absl::Now()), 1,
              0.1);
}

TEST_P(AnyUnary, RuleTimeoutEndsTheCall) {
  Server server({Stall()});
  Rule rule(MaxTries(9));
  rule.timeout = Milliseconds(50);
  EXPECT_EQ(Call(Connect(server, rule)).code(), grpc::DEADLINE_EXCEEDED);
}

TEST_P(AnyUnary, RuleTimeoutDoesNotEndTheCallEarly) {
  Server server({Stall()});
  // Over a connection, a busy server may end a call some milliseconds before
  // the timeout that it was sent, on a bare channel too.
  if (route() != Route::kInProcess) server.Stop();
  Rule rule(MaxTries(9));
  rule.timeout = Milliseconds(50);
  const ChannelPtr channel = Connect(server, rule);
  context_.set_wait_for_ready(true);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(Call(channel).code(), grpc::DEADLINE_EXCEEDED);
  // gRPC's own clock counts whole milliseconds.
  EXPECT_GE(absl::FromChrono(std::chrono::steady_clock::now() - start),
            Milliseconds(48));
}

TEST_P(AnyUnary, CallUnderARuleTimeoutCanBeCancelled) {
  Server server({Stall()});
  Rule rule(MaxTries(9));
  rule.timeout = Hours(1);
  auto call = Start(Connect(server, rule));
  server.AwaitAttempts(1);
  context_.TryCancel();
  EXPECT_EQ(call.get().code(), grpc::CANCELLED);
  server.AwaitIdle();
}

TEST_P(Unary, RecordSaysWhyTheCallStopped) {
  const auto reason = [](const Handler& handler, const Rule& rule,
                         absl::Duration timeout = Minutes(59)) {
    Server server({handler});
    grpc::ClientContext context;
    const CallScope scope(context);
    SetTimeout(context, timeout);
    const grpc::StatusCode code =
        CallUnary(style(), Connect(server, rule), context).code();
    // A busy server may end an attempt before its deadline, with time to retry.
    if (code != grpc::DEADLINE_EXCEEDED) {
      EXPECT_EQ(scope.record().summary.value().attempts, 1);
    }
    return ReasonIn(scope);
  };
  Rule rule(MaxTries(9));
  rule.codes.Add(grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(reason(Answer(), rule), StopReason::kSucceeded);
  EXPECT_EQ(reason(Fail(grpc::NOT_FOUND), rule), StopReason::kPermanent);
  EXPECT_EQ(reason(Fail(), MaxTries(1)), StopReason::kOutOfTries);
  EXPECT_EQ(reason(Fail(), LongDelay()), StopReason::kDeadline);
  EXPECT_EQ(reason(Stall(), rule, Milliseconds(50)), StopReason::kDeadline);
  rule.timeout = Milliseconds(50);
  EXPECT_EQ(reason(Stall(), rule), StopReason::kDeadline);
}

TEST_P(Unary, RecordNamesACancelWheneverItComes) {
  enum class Moment { kBeforeTheCall, kInAnAttempt, kInARetry, kInADelay };
  for (const Moment moment : {Moment::kBeforeTheCall, Moment::kInAnAttempt,
                              Moment::kInARetry, Moment::kInADelay}) {
    Server server({moment == Moment::kInAnAttempt ? Stall() : Fail(), Stall()});
    const NotedDelay delay;
    const ChannelPtr channel = Connect(
        server, moment == Moment::kInADelay ? delay.policy() : MaxTries(9));
    grpc::ClientContext context;
    const CallScope scope(context);
    if (moment == Moment::kBeforeTheCall) context.TryCancel();
    auto call =
        InBackground([&] { return CallUnary(style(), channel, context); });
    if (moment == Moment::kInAnAttempt) server.AwaitAttempts(1);
    if (moment == Moment::kInARetry) server.AwaitAttempts(2);
    if (moment == Moment::kInADelay) delay.AwaitStart();
    if (moment != Moment::kBeforeTheCall) context.TryCancel();
    call.get();
    EXPECT_EQ(ReasonIn(scope), StopReason::kCancelled)
        << static_cast<int>(moment);
  }
}

}  // namespace
}  // namespace grpc_retry::test
