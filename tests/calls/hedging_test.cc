#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(AnyHedge, Cases::kAll);
FOR_EACH_STYLE(Hedge, Cases::kRetried);
FOR_EACH_STREAM(HedgedDownload, Cases::kAll, Kind::kDownload);
FOR_EACH_STREAM(Unhedged, Cases::kAll, Kind::kUpload, Kind::kChat);

Rule HedgeAfter(absl::Duration delay, int attempts) {
  return Hedged({attempts, delay, std::nullopt});
}

// Attempts that start together may arrive in any order, so this goes by the
// attempt's own header. The last handler repeats.
std::vector<Handler> ByNumber(std::vector<Handler> handlers) {
  return {[handlers = std::move(handlers)](Exchange& exchange) {
    const Texts earlier =
        ValuesOf(exchange.context().client_metadata(), "x-retry-attempt");
    const size_t index = earlier.empty() ? 0 : std::stoul(earlier[0]);
    return handlers[std::min(index, handlers.size() - 1)](exchange);
  }};
}

// Runs `handler` once `ready` holds.
Handler When(const std::function<bool()>& ready, const Handler& handler) {
  return [=](Exchange& exchange) {
    Await(ready, "the other attempts");
    return handler(exchange);
  };
}

TEST_P(AnyHedge, FirstAnswerWinsAndTheRestAreCancelled) {
  std::atomic<int> stalled{0};
  const Handler stall = [&](Exchange& exchange) {
    ++stalled;
    return Stall()(exchange);
  };
  Server server(
      ByNumber({stall, stall, When([&] { return stalled == 2; }, Answer())}));
  EXPECT_EQ(Call(Connect(server, HedgeAfter(Milliseconds(5), 3))).reply, "hi");
  server.AwaitIdle();
  EXPECT_EQ(server.attempts(), 3);
}

TEST_P(Hedge, RecordCountsHedgesAndSaysThatOneWon) {
  const CallScope scope(context_);
  Server server(ByNumber({Stall(), Stall(), Answer()}));
  EXPECT_EQ(Call(Connect(server, HedgeAfter(Milliseconds(5), 3))).reply, "hi");
  server.AwaitIdle();
  const CallSummary call = *scope.record().summary;
  EXPECT_EQ(call.attempts, 3);
  EXPECT_EQ(call.hedges, 2);
  EXPECT_TRUE(call.hedge_won);
}

TEST_P(AnyHedge, FastAnswerSendsNoHedge) {
  Server server({Answer()});
  EXPECT_EQ(Call(Connect(server, HedgeAfter(Hours(1), 3))).reply, "hi");
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(Hedge, NonFatalFailureSendsTheNextAtOnce) {
  Server server({Fail(), Fail(), Answer()});
  EXPECT_EQ(Call(Connect(server, HedgeAfter(Hours(1), 3))).reply, "hi");
}

TEST_P(AnyHedge, FatalFailureCancelsTheRest) {
  Server server(ByNumber({Stall(), Fail(grpc::NOT_FOUND)}));
  EXPECT_EQ(Call(Connect(server, HedgeAfter(Milliseconds(1), 2))).code(),
            grpc::NOT_FOUND);
  server.AwaitIdle();
}

TEST_P(Hedge, EarlierAttemptMayStillAnswerAfterTheLastFails) {
  const CallScope scope(context_);
  Server server(ByNumber(
      {When([&] { return watcher_->attempts == 1; }, Answer()), Fail()}));
  EXPECT_EQ(
      Call(Connect(server, Watched(HedgeAfter(Milliseconds(1), 2)))).reply,
      "hi");
  EXPECT_FALSE(scope.record().summary->hedge_won);
}

TEST_P(Hedge, WhenAllFailTheCallEnds) {
  Server server({Fail()});
  EXPECT_EQ(Call(Connect(server, HedgeAfter(absl::ZeroDuration(), 4))).code(),
            grpc::UNAVAILABLE);
  EXPECT_EQ(server.attempts(), 4);
}

TEST_P(Hedge, PushbackIsObeyed) {
  const CallScope scope(context_);
  Server server({PushBack("3"), PushBack("-1"), Answer()});
  EXPECT_EQ(Call(Connect(server, HedgeAfter(Hours(1), 9))).code(),
            grpc::UNAVAILABLE);
  EXPECT_THAT(DelaysIn(scope.record()), ElementsAre(Milliseconds(3)));
}

TEST_P(Hedge, ThrottledHedgeNeverLeavesTheCallWaiting) {
  const CallScope scope(context_);
  const Handler slow = [](Exchange& exchange) {
    absl::SleepFor(Milliseconds(20));
    return Fail()(exchange);
  };
  Server server({slow});
  EXPECT_EQ(Call(Connect(server, Options(HedgeAfter(Milliseconds(1), 9))
                                     .SetBudget(Budget::Ratio(0, 0))))
                .code(),
            grpc::UNAVAILABLE);
  EXPECT_EQ(server.attempts(), 1);
  EXPECT_EQ(ReasonIn(scope), StopReason::kOutOfBudget);
}

// The first attempt fails once its hedge has arrived. The hedge fails once
// `ready` holds, and the third attempt answers.
std::vector<Handler> HedgeFailsWhen(const std::function<bool()>& ready) {
  const auto hedged = std::make_shared<std::atomic<bool>>(false);
  const Handler hedge = [=](Exchange& exchange) {
    *hedged = true;
    return When(ready, Fail())(exchange);
  };
  return ByNumber(
      {When([=] { return hedged->load(); }, Fail()), hedge, Answer()});
}

TEST(PendingRetry, RunsThoughAHedgeFailsWithTheBudgetEmpty) {
  const auto watcher = std::make_shared<Watcher>();
  Server server(HedgeFailsWhen([&] { return watcher->attempts > 0; }));
  Rule rule(MaxTries(Constant(Milliseconds(600)), 9));
  rule.hedging = Hedging{2, absl::ZeroDuration(), std::nullopt};
  // The budget pays for the hedge and one retry.
  EXPECT_EQ(CallUnary(server.Connect(Options(rule)
                                         .SetBudget(Budget::Ratio(0, 0.5))
                                         .AddObserver(watcher)))
                .reply,
            "hi");
  EXPECT_EQ(server.attempts(), 3);
}

TEST(PendingRetry, IsHookedAndChargedOnceThoughAHedgeFails) {
  std::vector<int> hooked;
  std::unique_ptr<NextAttempt> retry;
  std::atomic<bool> held{false};
  Rule rule(MaxTries(9));
  rule.hedging = Hedging{2, absl::ZeroDuration(), std::nullopt};
  rule.before_retry = [&](std::unique_ptr<NextAttempt> next) {
    hooked.push_back(next->number());
    if (next->number() != 3 || held) return;
    retry = std::move(next);
    held = true;
  };
  Server server(HedgeFailsWhen([&] { return held.load(); }));
  const auto watcher = std::make_shared<Watcher>();
  // The budget pays for the hedge, the retry, and one attempt more.
  const Budget budget = Budget::Ratio(0, 0.7).Shared();
  const ChannelPtr channel =
      server.Connect(Options(rule).SetBudget(budget).AddObserver(watcher));
  auto call = InBackground([&] { return CallUnary(channel); });
  watcher->AwaitAttempts(2);
  retry.reset();
  EXPECT_EQ(call.get().reply, "hi");
  EXPECT_THAT(hooked, ElementsAre(2, 3));

  Server other({Fail(), Answer()});
  EXPECT_EQ(
      CallUnary(other.Connect(Options(MaxTries(2)).SetBudget(budget))).reply,
      "hi");
}

TEST_P(AnyHedge, CancelEndsEveryAttempt) {
  Server server({Stall()});
  auto call = Start(Connect(server, HedgeAfter(absl::ZeroDuration(), 3)));
  server.AwaitAttempts(3);
  context_.TryCancel();
  EXPECT_EQ(call.get().code(), grpc::CANCELLED);
  server.AwaitIdle();
  EXPECT_EQ(server.attempts(), 3);
}

TEST_P(AnyHedge, DeadlineEndsEveryAttempt) {
  Server server({Stall()});
  SetTimeout(context_, Milliseconds(50));
  EXPECT_EQ(Call(Connect(server, HedgeAfter(Milliseconds(1), 3))).code(),
            grpc::DEADLINE_EXCEEDED);
}

TEST_P(HedgedDownload, MessagesComeFromTheWinnerOnly) {
  const Handler labelled = [](Exchange& exchange) {
    exchange.ReadAll();
    for (int i = 0; i < 100; ++i)
      exchange.Write(std::to_string(exchange.number()));
    return grpc::Status::OK;
  };
  Server server({labelled});
  const Transcript seen =
      Call(Connect(server, HedgeAfter(absl::ZeroDuration(), 4)), {"go"});
  EXPECT_EQ(seen.status.error_code(), grpc::OK);
  EXPECT_EQ(
      seen.replies,
      Texts(100, ValuesOf(context_.GetServerInitialMetadata(), "from").at(0)));
}

TEST_P(HedgedDownload, HedgeOvertakesAStalledAttempt) {
  if (api() == Api::kGeneric) {
    // To gRPC every generic stream is bidirectional, so it is not hedged.
    Server server({Answer()});
    Call(Connect(server, HedgeAfter(absl::ZeroDuration(), 2)), {"go"});
    EXPECT_EQ(server.attempts(), 1);
    return;
  }
  Server server(ByNumber({Stall(), Answer()}));
  EXPECT_THAT(
      Call(Connect(server, HedgeAfter(Milliseconds(1), 2)), {"go"}).replies,
      ElementsAre("go"));
  server.AwaitIdle();
}

TEST_P(Unhedged, RunsOnceWithAWarning) {
  Server server({Answer()});
  testing::internal::CaptureStderr();
  const Transcript seen =
      Call(Connect(server, HedgeAfter(absl::ZeroDuration(), 3)), {"a"});
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("unhedged"));
  EXPECT_THAT(seen.replies, ElementsAre("a"));
  EXPECT_EQ(server.attempts(), 1);
}

TEST(HedgedRule, FollowsMaxAttemptsThatIsRaisedLater) {
  for (const absl::Duration delay : {absl::ZeroDuration(), Hours(1)}) {
    Server server({Fail()});
    Rule rule = HedgeAfter(delay, 2);
    rule.hedging->max_attempts = 4;
    CallUnary(server.Connect(rule));
    EXPECT_EQ(server.attempts(), 4) << delay;
  }
}

TEST(AdaptiveHedge, LearnsADelayAndThenOvertakesAStall) {
  const Handler handler = [](Exchange& exchange) {
    const Trailers& headers = exchange.context().client_metadata();
    const bool stall =
        headers.count("stall") > headers.count("x-retry-attempt");
    return (stall ? Stall() : Answer())(exchange);
  };
  Server server({handler});
  const ChannelPtr channel = server.Connect(Hedged({2, {}, 0.1}));
  for (int i = 0; i < 50; ++i) CallUnary(channel);
  EXPECT_EQ(server.attempts(), 50);
  grpc::ClientContext context;
  context.AddMetadata("stall", "yes");
  EXPECT_EQ(CallUnary(channel, context).reply, "hi");
}

}  // namespace
}  // namespace grpc_retry::test
