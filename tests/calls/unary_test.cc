// Every style of stub against every way that a unary call can go.
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(Unary);

TEST_P(Unary, SuccessTakesOneAttempt) {
  Server server({Answer()});
  const Result result = Call(server.Connect(MaxTries(3)));
  EXPECT_EQ(result.code(), grpc::OK);
  EXPECT_EQ(result.reply, "hi");
  EXPECT_NE(result.headers_ok, false);
  EXPECT_EQ(server.attempts(), 1);
  EXPECT_THAT(server.visits()[0].Header("x-retry-attempt"), IsEmpty());
  EXPECT_EQ(ReasonIn(scope_), StopReason::kSucceeded);
}

TEST_P(Unary, SuccessAfterFailuresShowsOnlyTheLastAttempt) {
  Server server({Fail(), Fail(), Answer()});
  const Result result = Call(server.Connect(MaxTries(3)));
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
  const Result result = Call(server.Connect(MaxTries(7)));
  EXPECT_EQ(result.code(), grpc::UNAVAILABLE);
  EXPECT_EQ(result.status.error_message(), "failure 7");
  EXPECT_EQ(result.status.error_details(), "details 7");
  EXPECT_THAT(ValuesOf(context_.GetServerTrailingMetadata(), "from"),
              ElementsAre("7"));
  EXPECT_THAT(context_.debug_error_string(), HasSubstr("failure 7"));
  EXPECT_EQ(server.attempts(), 7);
  EXPECT_EQ(ReasonIn(scope_), StopReason::kOutOfTries);
}

TEST_P(Unary, PermanentCodeEndsTheCall) {
  Server server({Fail(), Fail(grpc::INVALID_ARGUMENT), Answer()});
  EXPECT_EQ(Call(server.Connect(MaxTries(5))).code(), grpc::INVALID_ARGUMENT);
  EXPECT_EQ(server.attempts(), 2);
  EXPECT_EQ(ReasonIn(scope_), StopReason::kPermanent);
}

TEST_P(Unary, HeadersCommitOnlyACallThatWasHandedThem) {
  Server server({FailAfterHeaders(), Answer()});
  const Result result = Call(server.Connect(MaxTries(3)));
  EXPECT_EQ(result.code(), AsksForHeaders() ? grpc::UNAVAILABLE : grpc::OK);
  EXPECT_THAT(ValuesOf(context_.GetServerInitialMetadata(), "from"),
              ElementsAre(AsksForHeaders() ? "1" : "2"));
  EXPECT_EQ(ReasonIn(scope_),
            AsksForHeaders() ? StopReason::kCommitted : StopReason::kSucceeded);
}

TEST_P(Unary, MessageCommitsTheCall) {
  for (const int failures : {0, 1}) {
    Server server({[&](Exchange& exchange) {
      if (exchange.number() > failures) exchange.Write("partial");
      return Fail()(exchange);
    }});
    grpc::ClientContext context;
    const CallScope scope(context);
    EXPECT_EQ(
        CallUnary(GetParam(), server.Connect(MaxTries(5)), context).code(),
        grpc::UNAVAILABLE);
    EXPECT_EQ(server.attempts(), failures + 1);
    EXPECT_EQ(ReasonIn(scope), StopReason::kCommitted);
  }
}

TEST_P(Unary, RefusedConnectionIsRetried) {
  Server server({Answer()});
  server.Stop();
  const Result result = Call(server.Connect(MaxTries(4)));
  EXPECT_EQ(result.code(), grpc::UNAVAILABLE);
  EXPECT_THAT(result.status.error_message(), HasSubstr("onnect"));
  EXPECT_EQ(scope_.record().summary->attempts, 4);
}

TEST_P(Unary, FailureLooksAsItDoesOnABareChannel) {
  const Handler no_reply = [](Exchange&) { return grpc::Status::OK; };
  for (const Handler& last :
       {Fail(grpc::NOT_FOUND), FailAfterHeaders(), no_reply}) {
    Server server({last, Fail(), last});
    grpc::ClientContext bare_context;
    grpc::ClientContext context;
    const Result bare =
        CallUnary(GetParam(), server.ConnectBare(), bare_context);
    const Result ours =
        CallUnary(GetParam(), server.Connect(MaxTries(2)), context);
    EXPECT_EQ(ours.code(), bare.code());
    EXPECT_EQ(ours.headers_ok, bare.headers_ok);
  }
}

TEST_P(Unary, LargeRequestIsRetried) {
  Server server({Fail(), Fail(), Fail(grpc::NOT_FOUND)});
  const std::string text(10 << 20, 'x');
  EXPECT_EQ(Call(server.Connect(MaxTries(3)), text).code(), grpc::NOT_FOUND);
  EXPECT_TRUE(server.visits().at(2).messages.at(0) == text);
}

TEST_P(Unary, EmptyMessagesAreMessages) {
  Server server({Fail(), Answer()});
  EXPECT_EQ(Call(server.Connect(MaxTries(2)), "").code(), grpc::OK);
  EXPECT_THAT(server.visits().at(1).messages, ElementsAre(""));
}

TEST_P(Unary, DelaysAreThePolicys) {
  Server server({Fail()});
  Call(server.Connect(
      MaxTries(Backoff(Milliseconds(1), Milliseconds(5), 2), 5)));
  const CallRecord record = scope_.record();
  EXPECT_THAT(DelaysIn(record), ElementsAre(Milliseconds(1), Milliseconds(2),
                                            Milliseconds(4), Milliseconds(5)));
  EXPECT_GE(record.summary->time_in_backoff, Milliseconds(11));
}

TEST_P(Unary, CancelBeforeTheCallEndsIt) {
  Server server({Fail()});
  context_.TryCancel();
  EXPECT_EQ(Call(server.Connect(LongDelay())).code(), grpc::CANCELLED);
  EXPECT_EQ(server.attempts(), 0);
  EXPECT_EQ(ReasonIn(scope_), StopReason::kCancelled);
}

TEST_P(Unary, CancelDuringAnyAttemptReachesTheServer) {
  for (const int failures : {0, 1}) {
    Server server({failures == 0 ? Stall() : Fail(), Stall()});
    Rule rule(MaxTries(9));
    rule.codes.Add(grpc::CANCELLED);
    const ChannelPtr channel = server.Connect(rule);
    grpc::ClientContext context;
    const CallScope scope(context);
    auto call =
        InBackground([&] { return CallUnary(GetParam(), channel, context); });
    server.AwaitAttempts(failures + 1);
    context.TryCancel();
    EXPECT_EQ(call.get().code(), grpc::CANCELLED);
    server.AwaitIdle();
    EXPECT_EQ(server.attempts(), failures + 1);
    EXPECT_EQ(ReasonIn(scope), StopReason::kCancelled);
  }
}

TEST_P(Unary, CancelDuringADelayEndsIt) {
  Server server({Fail()});
  auto call = Start(server.Connect(Watched(LongDelay())));
  watcher_->AwaitAttempts(1);
  context_.TryCancel();
  EXPECT_EQ(call.get().code(), grpc::CANCELLED);
  EXPECT_EQ(server.attempts(), 1);
  EXPECT_EQ(ReasonIn(scope_), StopReason::kCancelled);
  EXPECT_THAT(context_.GetServerTrailingMetadata(), IsEmpty());
}

TEST_P(Unary, DeadlineInThePastEndsTheCall) {
  Server server({Stall()});
  SetTimeout(context_, Seconds(-1));
  EXPECT_EQ(Call(server.Connect(MaxTries(9))).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(scope_.record().summary->attempts, 1);
}

TEST_P(Unary, OwnDeadlineIsNotRetriedThoughItsCodeIsRetryable) {
  Server server({Stall()});
  Rule rule(MaxTries(9));
  rule.codes.Add(grpc::DEADLINE_EXCEEDED);
  SetTimeout(context_, Milliseconds(50));
  EXPECT_EQ(Call(server.Connect(rule)).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(scope_.record().summary->attempts, 1);
  EXPECT_EQ(ReasonIn(scope_), StopReason::kDeadline);
}

TEST_P(Unary, DeadlineThatCutsARetryLeavesTheServersStatusInTheRecord) {
  Server server({Fail(), Stall()});
  SetTimeout(context_, Seconds(2));
  EXPECT_EQ(Call(server.Connect(MaxTries(9))).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(scope_.record().attempts.at(0).status.error_message(), "failure 1");
  EXPECT_EQ(ReasonIn(scope_), StopReason::kDeadline);
}

TEST_P(Unary, DelayThatWouldOutlastTheDeadlineEndsTheCallNow) {
  Server server({Fail()});
  SetTimeout(context_, Minutes(59));
  EXPECT_EQ(Call(server.Connect(LongDelay())).status.error_message(),
            "failure 1");
  EXPECT_EQ(ReasonIn(scope_), StopReason::kDeadline);
}

TEST_P(Unary, DeadlineMayBeOnGrpcsMonotonicClock) {
  Server server({Fail(), Answer()});
  context_.set_deadline(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                     gpr_time_from_hours(1, GPR_TIMESPAN)));
  EXPECT_EQ(Call(server.Connect(MaxTries(2))).reply, "hi");
  EXPECT_LT(server.visits().at(1).deadline, absl::Now() + Hours(2));
}

TEST_P(Unary, RuleTimeoutIsEveryAttemptsDeadline) {
  Server server({Fail(), Answer()});
  Rule rule(MaxTries(2));
  rule.timeout = Hours(1);
  SetTimeout(context_, Hours(5));
  EXPECT_EQ(Call(server.Connect(rule)).reply, "hi");
  for (const Visit& visit : server.visits()) {
    EXPECT_NEAR(absl::ToDoubleHours(visit.deadline - absl::Now()), 1, 0.1);
  }
}

TEST_P(Unary, RuleTimeoutNeverLengthensTheCallersDeadline) {
  Server server({Answer()});
  Rule rule(MaxTries(2));
  rule.timeout = Hours(5);
  SetTimeout(context_, Hours(1));
  EXPECT_EQ(Call(server.Connect(rule)).reply, "hi");
  EXPECT_NEAR(absl::ToDoubleHours(server.visits()[0].deadline - absl::Now()), 1,
              0.1);
}

TEST_P(Unary, RuleTimeoutEndsTheCall) {
  Server server({Stall()});
  Rule rule(MaxTries(9));
  rule.timeout = Milliseconds(50);
  const absl::Time start = absl::Now();
  EXPECT_EQ(Call(server.Connect(rule)).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_GE(absl::Now() - start, Milliseconds(48));
  EXPECT_EQ(ReasonIn(scope_), StopReason::kDeadline);
}

TEST_P(Unary, CallUnderARuleTimeoutCanBeCancelled) {
  Server server({Stall()});
  Rule rule(MaxTries(9));
  rule.timeout = Hours(1);
  auto call = Start(server.Connect(rule));
  server.AwaitAttempts(1);
  context_.TryCancel();
  EXPECT_EQ(call.get().code(), grpc::CANCELLED);
  server.AwaitIdle();
}

}  // namespace
}  // namespace grpc_retry::test
