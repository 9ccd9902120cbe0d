// What a user's hooks can say about a status, a reply and the next attempt.
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

using Check = std::function<Advice(echo::Note& reply, echo::Note& next)>;

Handler Reply(const std::string& text) {
  return [text](Exchange& exchange) {
    exchange.ReadAll();
    exchange.Write(text);
    return grpc::Status::OK;
  };
}

Advice RetryIfBusy(echo::Note& reply, echo::Note& /*next*/) {
  return reply.text() == "busy";
}

Rule Checking(const Check& check, const Policy& policy = MaxTries(3)) {
  Rule rule(policy);
  rule.check_reply = CheckReply<echo::Note, echo::Note>(check);
  return rule;
}

Options Advising(const Advice& advice) {
  return RecommendedOptions().Amend("", "", [advice](Rule& rule) {
    rule.policy = MaxTries(3);
    rule.retry_if = [advice](const grpc::Status&, const Trailers&) {
      return advice;
    };
  });
}

FOR_EACH_STYLE(CheckedReply, Cases::kAll);

TEST_P(CheckedReply, ThatPassesIsAsOnABareChannel) {
  Server server({Answer()});
  EXPECT_EQ(Call(Connect(server, Checking(RetryIfBusy))).reply, "hi");
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(CheckedReply, ThatIsRejectedIsRetriedAndLeavesNoTrace) {
  const CallScope scope(context_);
  Server server({Reply("busy"), Reply("")});
  const Result result = Call(Connect(server, Checking(RetryIfBusy)));
  EXPECT_TRUE(result.status.ok());
  EXPECT_EQ(result.reply, "");
  EXPECT_THAT(ValuesOf(context_.GetServerInitialMetadata(), "from"),
              ElementsAre("2"));
  EXPECT_TRUE(scope.record().attempts.at(0).rejected);
  EXPECT_FALSE(scope.record().attempts.at(1).rejected);
}

TEST_P(CheckedReply, IsTheCallersWithOkWhenThePolicySaysStop) {
  const CallScope scope(context_);
  Server server({Reply("busy")});
  const Result result = Call(Connect(server, Checking(RetryIfBusy)));
  EXPECT_TRUE(result.status.ok());
  EXPECT_EQ(result.reply, "busy");
  EXPECT_EQ(server.attempts(), 3);
  EXPECT_EQ(ReasonIn(scope), StopReason::kOutOfTries);
}

TEST_P(CheckedReply, IsNotTheCallersOnceALaterAttemptHasFailed) {
  Server server({Reply("busy"), Fail(grpc::INTERNAL)});
  const Result result = Call(Connect(server, Checking(RetryIfBusy)));
  EXPECT_EQ(result.code(), grpc::INTERNAL);
  EXPECT_EQ(result.reply, "");
}

TEST_P(CheckedReply, MayEditTheRequestAndGatherTheRepliesOfEachCall) {
  Server server({Answer()});
  const ChannelPtr channel = Connect(
      server, Checking([done = std::string()](echo::Note& reply,
                                              echo::Note& next) mutable {
        reply.set_text(done += reply.text() + ";");
        next.mutable_text()->erase(0, 1);
        return !next.text().empty();
      }));
  for (int call = 0; call < 2; ++call) {
    grpc::ClientContext context;
    EXPECT_EQ(CallUnary(style(), channel, context, "abc").reply, "abc;bc;c;");
  }
}

TEST_P(CheckedReply, ThatIsRejectedWinsNoHedge) {
  std::promise<void> rejected;
  Server server({[&](Exchange& exchange) {
                   rejected.get_future().wait();
                   return Reply("slow")(exchange);
                 },
                 Reply("busy")});
  Rule rule = Checking(
      [&](echo::Note& reply, echo::Note&) {
        if (reply.text() == "busy") rejected.set_value();
        return reply.text() == "busy";
      },
      MaxTries(2));
  rule.hedging = {2, Milliseconds(1), {}};
  EXPECT_EQ(Call(Connect(server, rule)).reply, "slow");
}

TEST(RejectedReply, IsTheCallersIfTheKillSwitchEndsItsDelay) {
  Server server({Reply("busy")});
  const NotedDelay delay;
  LiveOptions live(Options(Checking(RetryIfBusy, delay.policy())));
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  auto call = InBackground([&] { return CallUnary(channel); });
  delay.AwaitStart();
  live.SetRetriesEnabled(false);
  EXPECT_EQ(call.get().reply, "busy");
}

TEST(RejectedReply, SpendsTheBudgetAndIsCounted) {
  Server server({Reply("busy")});
  const auto counters = std::make_shared<Counters>();
  const ChannelPtr channel =
      server.Connect(Options(Checking(RetryIfBusy, MaxTries(100)))
                         .SetBudget(Budget::Tokens(6, 0.1))
                         .AddObserver(counters));
  EXPECT_EQ(RecordOfCall(channel).summary->stop_reason,
            StopReason::kOutOfBudget);
  EXPECT_EQ(server.attempts(), 3);
  EXPECT_THAT(
      PrometheusText(*counters),
      HasSubstr(R"(rejected_replies_total{grpc_method="echo.Echo/Unary"} 3)"));
}

TEST(RejectedReply, OfAnUndeclaredMethodIsSentAgainOnlyIfItWasRefused) {
  for (const auto& [advice, attempts] :
       {std::pair(Advice::Retry(), 1), {Advice::Refused(), 2}}) {
    Server server({Reply("busy"), Answer()});
    const Check check = [advice = advice](echo::Note& reply, echo::Note&) {
      return reply.text() == "busy" ? advice : Advice::Stop();
    };
    EXPECT_TRUE(
        CallUnary(server.Connect(RecommendedOptions().Amend(
                      "", "", [&](Rule& rule) { rule = Checking(check); })))
            .status.ok());
    EXPECT_EQ(server.attempts(), attempts);
  }
}

TEST(Advice, RefusedMakesAnyMethodSafeAndRetryDoesNot) {
  for (const auto& [advice, attempts] : {std::pair(Advice::Stop(), 1),
                                         {Advice::Retry(), 1},
                                         {Advice::Refused(), 3}}) {
    Server server({Fail(grpc::ABORTED)});
    grpc::ClientContext context;
    CallUnary(server.Connect(Advising(advice)), context);
    EXPECT_EQ(server.attempts(), attempts);
    EXPECT_EQ(SummaryOf(context).value().may_have_run, attempts == 1);
  }
}

TEST(Advice, ChoosesTheDelayButYieldsToAServersRefusal) {
  Server server({Fail(), PushBack("-1"), Answer()});
  const CallRecord record = RecordOfCall(
      server.Connect(Advising(Advice::Refused().After(Milliseconds(3)))));
  EXPECT_THAT(DelaysIn(record), ElementsAre(Milliseconds(3)));
  EXPECT_EQ(record.summary->stop_reason, StopReason::kServerRefused);
}

FOR_EACH_STYLE(BeforeRetry, Cases::kRetried);

TEST_P(BeforeRetry, CanEchoATrailerAndGiveUpWithAStatus) {
  const CallScope scope(context_);
  Server server({Fail()});
  Rule rule(MaxTries(9));
  rule.before_retry = [](std::unique_ptr<NextAttempt> next) {
    next->SetMetadata("cookie", ValuesOf(next->last_trailers(), "from").at(0));
    if (next->number() == 3) next->GiveUp({grpc::UNAUTHENTICATED, "no token"});
  };
  EXPECT_EQ(Call(Connect(server, rule)).status.error_message(), "no token");
  EXPECT_THAT(server.visits().at(1).Header("cookie"), ElementsAre("1"));
  EXPECT_EQ(server.attempts(), 2);
  EXPECT_EQ(ReasonIn(scope), StopReason::kGivenUp);
}

TEST(PolicyByCode, GivesEachCodeItsOwnBackoffAndTries) {
  Server server(
      {Fail(grpc::ABORTED), Fail(), Fail(grpc::ABORTED), Fail(), Fail()});
  Rule rule(ByCode({{absl::StatusCode::kAborted, Backoff(Milliseconds(1), 2)},
                    {absl::StatusCode::kUnavailable,
                     MaxTries(Backoff(Milliseconds(5), 2), 3)}},
                   Never()));
  rule.codes.Add(grpc::ABORTED);
  EXPECT_THAT(DelaysIn(RecordOfCall(server.Connect(rule))),
              ElementsAre(Milliseconds(1), Milliseconds(5), Milliseconds(2),
                          Milliseconds(10)));
}

FOR_EACH_STYLE(SentAttemptTimeout, Cases::kTcp);

TEST_P(SentAttemptTimeout, IsTheServersDeadlineAndIsStillRetried) {
  Server server({Stall(), Answer()});
  Rule rule(MaxTries(1000));
  rule.attempt_timeout = Milliseconds(200);
  rule.send_attempt_timeout = true;
  SetTimeout(context_, Hours(1));
  EXPECT_EQ(Call(Connect(server, rule)).reply, "hi");
  for (const Visit& visit : server.visits()) {
    EXPECT_LT(visit.deadline, absl::Now() + Minutes(1));
  }
}

TEST(ServerThatTimesOutEarly, IsRetriedOnlyIfItWasSentTheAttemptTimeout) {
  for (const bool sent : {false, true}) {
    Server server({Fail(grpc::DEADLINE_EXCEEDED), Answer()});
    Rule rule(MaxTries(2));
    rule.attempt_timeout = Hours(1);
    rule.send_attempt_timeout = sent;
    EXPECT_EQ(CallUnary(server.Connect(rule)).code(),
              sent ? grpc::OK : grpc::DEADLINE_EXCEEDED);
  }
}

}  // namespace
}  // namespace grpc_retry::test
