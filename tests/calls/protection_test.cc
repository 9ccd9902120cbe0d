// Attempt timeouts, waiting for the connection, safe writes, and the hook.
#include <algorithm>
#include <thread>

#include "absl/strings/str_split.h"
#include "grpcpp/alarm.h"
#include "grpcpp/create_channel_posix.h"
#include "interceptor/src/transport/background.h"
#include "interceptor/src/transport/connection_state.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(Guarded, Cases::kRetried);
FOR_EACH_STYLE(Connecting, Cases::kTcp);
FOR_EACH_STREAM(GuardedStream, Cases::kTcp, Kind::kDownload, Kind::kChat);

Rule TimingAttempts(absl::Duration timeout, int tries) {
  Rule rule(MaxTries(tries));
  rule.attempt_timeout = timeout;
  return rule;
}

Rule Waiting(absl::Duration wait, int tries) {
  Rule rule(MaxTries(tries));
  rule.wait_for_connection = wait;
  return rule;
}

TEST_P(Guarded, TimedOutAttemptIsCancelledAndRetriedWhateverTheCodes) {
  const CallScope scope(context_);
  Server server({Stall(), Answer()});
  Rule rule = TimingAttempts(Milliseconds(200), 1000);
  rule.codes = {};
  EXPECT_EQ(Call(Connect(server, rule)).reply, "hi");
  EXPECT_EQ(scope.record().attempts.at(0).status.error_code(),
            grpc::DEADLINE_EXCEEDED);
  server.AwaitIdle();
}

TEST_P(Guarded, RunningOutOfTimedAttemptsGivesDeadlineExceeded) {
  const CallScope scope(context_);
  Server server({Stall()});
  EXPECT_EQ(Call(Connect(server, TimingAttempts(Milliseconds(5), 3))).code(),
            grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(scope.record().summary->attempts, 3);
}

TEST_P(Guarded, TimeoutCoversAReplyWhoseStatusNeverComes) {
  Server server({[](Exchange& exchange) {
    exchange.ReadAll();
    exchange.Write("early");
    return exchange.AwaitCancel();
  }});
  const Rule rule = TimingAttempts(Milliseconds(100), 1);
  for (const Options& options :
       {Options(rule), RecommendedOptions().Amend("", "", [&](Rule& each) {
          each.attempt_timeout = rule.attempt_timeout;
          each.policy = rule.policy;
        })}) {
    grpc::ClientContext context;
    EXPECT_EQ(CallUnary(style(), Connect(server, options), context).code(),
              grpc::DEADLINE_EXCEEDED);
  }
}

TEST(AttemptTimeout, ReplyThatRacesItCompletesOnce) {
  Server server({[](Exchange& exchange) {
    absl::SleepFor(absl::Microseconds(exchange.number() * 37 % 2000));
    return Answer()(exchange);
  }});
  const auto watcher = std::make_shared<Watcher>();
  const ChannelPtr channel = server.Connect(
      Options(TimingAttempts(Milliseconds(2), 1)).AddObserver(watcher));
  for (size_t i = 0; i < 2000; ++i) {
    grpc::ClientContext context;
    const Result result =
        CallUnary(kStyles[i % kStyles.size()], channel, context);
    ASSERT_THAT(result.code(),
                testing::AnyOf(grpc::OK, grpc::DEADLINE_EXCEEDED));
    ASSERT_EQ(result.reply, result.status.ok() ? "hi" : "");
  }
  EXPECT_EQ(watcher->calls, 2000);
}

TEST_P(GuardedStream, AttemptTimeoutRunsOnlyUntilTheFirstMessage) {
  Server server({Stall(), [](Exchange& exchange) {
                   exchange.ReadAll();
                   exchange.Write("first");
                   absl::SleepFor(Milliseconds(300));
                   exchange.Write("second");
                   return grpc::Status::OK;
                 }});
  EXPECT_THAT(
      Call(Connect(server, TimingAttempts(Milliseconds(200), 1000)), {"a"})
          .replies,
      ElementsAre("first", "second"));
}

TEST_P(Connecting, NoAttemptIsSpentWhileTheChannelCannotConnect) {
  const CallScope scope(context_);
  Server server({Answer()});
  server.Stop();
  const ChannelPtr channel = Connect(server, Waiting(Hours(1), 1));
  auto call = Start(channel);
  Await(
      [&] {
        return channel->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE;
      },
      "the connection to fail");
  server.Start();
  EXPECT_EQ(call.get().reply, "hi");
  EXPECT_EQ(scope.record().summary->attempts, 1);
}

TEST_P(Connecting, ServerThatNeverComesBackGivesTheConnectionsError) {
  Server server({Answer()});
  server.Stop();
  const Result result = Call(Connect(server, Waiting(Milliseconds(30), 3)));
  EXPECT_EQ(result.code(), grpc::UNAVAILABLE);
  EXPECT_THAT(result.status.error_message(), HasSubstr("refused"));
}

TEST_P(Connecting, WaitForTheConnectionEndsBeforeTheDeadline) {
  Server server({Answer()});
  server.Stop();
  const ChannelPtr channel = Connect(server, Waiting(Hours(1), 1));
  // The wait leaves its attempt at most 100 ms, which a busy machine can use
  // up. A wait that runs to the deadline fails every round.
  Result result;
  for (int round = 0; round < 20; ++round) {
    grpc::ClientContext context;
    SetTimeout(context, Milliseconds(400));
    result = CallUnary(style(), channel, context);
    if (result.code() != grpc::DEADLINE_EXCEEDED) break;
  }
  EXPECT_EQ(result.code(), grpc::UNAVAILABLE);
  EXPECT_THAT(result.status.error_message(), HasSubstr("refused"));
}

TEST_P(Connecting, CancelEndsAWaitForTheConnection) {
  const CallScope scope(context_);
  Server server({Answer()});
  server.Stop();
  const ChannelPtr channel = Connect(server, Waiting(Hours(1), 3));
  auto call = Start(channel);
  Await([&] { return channel->GetState(false) != GRPC_CHANNEL_IDLE; },
        "a wait");
  context_.TryCancel();
  EXPECT_EQ(call.get().code(), grpc::CANCELLED);
  EXPECT_EQ(scope.record().summary->attempts, 0);
}

TEST_P(Connecting, WriteWhoseReplyIsDroppedIsAppliedOnce) {
  Server server({Stall(), Answer()});
  Rule rule = Waiting(Hours(1), 9);
  rule.at_most_once = true;
  auto call = Start(Connect(server, rule));
  Await(
      [&] {
        return server.attempts() == 1 && !server.visits()[0].messages.empty();
      },
      "the write");
  server.Stop();
  server.Start();
  EXPECT_FALSE(call.get().status.ok());
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(Connecting, CallerThatTurnsWaitForReadyOffIsNeverHeld) {
  Server server({Answer()});
  server.Stop();
  context_.set_wait_for_ready(false);
  EXPECT_THAT(Call(server.Connect(Waiting(Hours(1), 3))).status.error_message(),
              HasSubstr("refused"));
}

// Its hook starts the server, so only an attempt after the first can connect.
Rule WriteThatOutlastsARefusal(Server& stopped) {
  Rule rule(Constant(Milliseconds(20)));
  rule.at_most_once = true;
  rule.before_retry = [&stopped](std::unique_ptr<NextAttempt> next) {
    if (next->number() == 2) stopped.Start();
  };
  return rule;
}

grpc::ChannelArguments PromptReconnects() {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  return arguments;
}

TEST_P(Connecting, AtMostOnceWriteThatWasRefusedAConnectionIsSentOnce) {
  Server server({Fail(), Answer()});
  server.Stop();
  EXPECT_EQ(Call(server.Connect(WriteThatOutlastsARefusal(server),
                                PromptReconnects()))
                .status.error_message(),
            "failure 1");
  ASSERT_EQ(server.attempts(), 1);
  EXPECT_THAT(server.visits()[0].messages, ElementsAre("hi"));
}

TEST_P(GuardedStream, AtMostOnceThatWasRefusedAConnectionIsSentOnce) {
  Server server({Answer()});
  server.Stop();
  EXPECT_THAT(Call(server.Connect(WriteThatOutlastsARefusal(server),
                                  PromptReconnects()),
                   {"a"})
                  .replies,
              ElementsAre("a"));
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(Guarded, AtMostOnceSendsAgainOnlyWhenTheServerAsks) {
  const CallScope scope(context_);
  Server server({PushBack("0"), Fail(), Answer()});
  Rule rule(MaxTries(9));
  rule.at_most_once = true;
  EXPECT_EQ(Call(Connect(server, rule)).status.error_message(), "failure 2");
  EXPECT_EQ(ReasonIn(scope), StopReason::kAtMostOnce);
}

TEST_P(Guarded, AtMostOnceBeatsAttemptTimeoutsAndHedging) {
  const CallScope scope(context_);
  Server server({Stall()});
  Rule rule = Hedged({9, absl::ZeroDuration(), std::nullopt});
  rule.attempt_timeout = Milliseconds(20);
  rule.at_most_once = true;
  // An attempt that times out while connecting was never sent, so others may
  // follow it. The first that is sent is the last.
  rule.policy = Constant(absl::ZeroDuration());
  EXPECT_EQ(Call(Connect(server, rule)).code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(ReasonIn(scope), StopReason::kAtMostOnce);
  EXPECT_EQ(scope.record().summary->hedges, 0);
  server.Stop();
  const std::vector<Visit> visits = server.visits();
  EXPECT_LE(
      std::count_if(visits.begin(), visits.end(),
                    [](const Visit& visit) { return !visit.messages.empty(); }),
      1);
}

TEST_P(Guarded, IdempotencyKeyIsOnePerCall) {
  Server server({Fail()});
  Rule rule(MaxTries(2));
  rule.idempotency_key = true;
  const ChannelPtr channel = Connect(server, rule);
  Call(channel);
  CallUnary(channel);
  grpc::ClientContext own;
  own.AddMetadata("idempotency-key", "mine");
  CallUnary(style(), channel, own);
  const auto key = [&](int i) {
    return server.visits().at(i).Header("idempotency-key");
  };
  EXPECT_THAT(key(0), ElementsAre(testing::SizeIs(32)));
  EXPECT_EQ(key(1), key(0));
  EXPECT_NE(key(2), key(0));
  EXPECT_THAT(key(5), ElementsAre("mine"));
}

TEST_P(Guarded, AttemptAfterTheHookHasOnlyTheNewToken) {
  Server server({Fail(grpc::UNAUTHENTICATED), Answer()});
  std::thread fetcher;
  Rule rule(MaxTries(2));
  rule.codes = {grpc::UNAUTHENTICATED};
  rule.before_retry = [&](std::unique_ptr<NextAttempt> next) {
    EXPECT_EQ(next->number(), 2);
    EXPECT_EQ(next->last_status().error_code(), grpc::UNAUTHENTICATED);
    fetcher = std::thread(
        [next = std::move(next)] { next->SetMetadata("token", "new"); });
  };
  context_.AddMetadata("token", "old");
  EXPECT_EQ(Call(Connect(server, rule)).reply, "hi");
  fetcher.join();
  EXPECT_THAT(server.visits()[1].Header("token"), ElementsAre("new"));
}

TEST_P(Guarded, HookCannotHoldACallPastItsCancel) {
  Server server({Fail()});
  std::unique_ptr<NextAttempt> held;
  Rule rule(MaxTries(2));
  rule.before_retry = [&](std::unique_ptr<NextAttempt> next) {
    held = std::move(next);
    context_.TryCancel();
  };
  EXPECT_EQ(Call(Connect(server, rule)).code(), grpc::CANCELLED);
  held.reset();
  EXPECT_EQ(server.attempts(), 1);
}

TEST_P(Guarded, HookCannotHoldACallPastItsDeadline) {
  std::unique_ptr<NextAttempt> held;
  Rule rule(MaxTries(2));
  rule.before_retry = [&](auto next) { held = std::move(next); };
  // On a busy machine the first attempt may use up the time, and the call then
  // ends before the hook is asked. The next round has longer.
  for (absl::Duration timeout = Milliseconds(200);; timeout *= 2) {
    Server server({Fail()});
    grpc::ClientContext context;
    const CallScope scope(context);
    SetTimeout(context, timeout);
    const Result result = CallUnary(style(), Connect(server, rule), context);
    ASSERT_EQ(ReasonIn(scope), StopReason::kDeadline);
    if (held == nullptr) continue;
    EXPECT_EQ(result.code(), grpc::DEADLINE_EXCEEDED);
    held.reset();
    EXPECT_EQ(server.attempts(), 1);
    return;
  }
}

TEST(Preset, RidesOutARestart) {
  Server server({Fail(), Answer()});
  server.Stop();
  const ChannelPtr channel =
      server.Connect(RecommendedOptions().SetIdempotent());
  auto call = InBackground([&] { return RecordOfCall(channel); });
  Await([&] { return channel->GetState(false) != GRPC_CHANNEL_IDLE; },
        "a wait");
  server.Start();
  const CallSummary summary = *call.get().summary;
  EXPECT_TRUE(summary.status.ok());
  EXPECT_EQ(summary.attempts, 2);
}

// Each round races a call with gRPC's update of the channel.
TEST(ConnectionState, CallSucceedsFromTheMomentThatItReadsReady) {
  Server server({Answer()});
  for (int round = 0; round < 200; ++round) {
    server.Stop();
    const ChannelPtr channel = server.ConnectBare();
    ASSERT_EQ(CallUnary(channel).code(), grpc::UNAVAILABLE);
    internal::ConnectionState state;
    ASSERT_EQ(state.Read(*channel), GRPC_CHANNEL_TRANSIENT_FAILURE);
    server.Start();
    auto connecting = InBackground([&] {
      grpc::experimental::ChannelResetConnectionBackoff(channel.get());
      return channel->WaitForConnected(
          absl::ToChronoTime(absl::Now() + Minutes(1)));
    });
    // A short sleep lets this thread preempt the one that makes the update.
    while (state.Read(*channel) != GRPC_CHANNEL_READY) {
      absl::SleepFor(absl::Microseconds(1));
    }
    ASSERT_EQ(CallUnary(channel).status.error_message(), "");
  }
}

TEST(DrainQueue, WaitsForAnEventOnlyUntilTheLimit) {
  const auto drain = [](absl::Duration event_in, absl::Duration limit) {
    auto queue = std::make_unique<grpc::CompletionQueue>();
    grpc::Alarm alarm;
    alarm.Set(queue.get(), absl::ToChronoTime(absl::Now() + event_in), &alarm);
    return internal::DrainQueue(std::move(queue), limit);
  };
  EXPECT_TRUE(drain(absl::Milliseconds(1), Hours(1)));
  EXPECT_FALSE(drain(Hours(1), absl::Milliseconds(1)));
}

// Channels that never connect, and so have no connection to wait for.
class Connectionless : public testing::Test {
 protected:
  static void ExpectSilenceAndNoWait(
      const std::function<ChannelPtr(const Options&)>& connect,
      grpc::StatusCode code) {
    Rule patient(DefaultPolicy());
    patient.wait_for_connection = Hours(1);
    for (const Options& options :
         {RecommendedOptions().SetIdempotent(),
          RecommendedOptions().SetChannelRule(patient)}) {
      const ChannelPtr channel = connect(options);
      grpc::ClientContext context;
      testing::internal::CaptureStderr();
      auto call = InBackground([&] { return CallUnary(channel, context); });
      if (call.wait_for(std::chrono::minutes(1)) != std::future_status::ready) {
        context.TryCancel();
      }
      const Result result = call.get();
      const std::string log = testing::internal::GetCapturedStderr();
      // gRPC logs the close of an earlier connection at a time of its choosing,
      // and Abseil puts a notice before a process's first line.
      for (const auto line : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
        ASSERT_THAT(std::string(line),
                    testing::ContainsRegex("Got goaway|InitializeLog"));
      }
      EXPECT_EQ(result.code(), code);
    }
  }

  Server server_{{Fail(), Answer(), Fail(), Answer()}};
};

TEST_F(Connectionless, InProcessChannelIsSilentAndDoesNotWait) {
  ExpectSilenceAndNoWait(
      [&](const Options& options) {
        return server_.ConnectOver(Route::kInProcess, options);
      },
      grpc::OK);
}

TEST_F(Connectionless, DescriptorChannelIsSilentAndDoesNotWait) {
  ExpectSilenceAndNoWait(
      [&](const Options& options) {
        Factories factories;
        factories.push_back(NewInterceptorFactory(options));
        return grpc::experimental::
            CreateCustomInsecureChannelWithInterceptorsFromFd(
                "localhost", server_.OpenDescriptor(), {},
                std::move(factories));
      },
      grpc::OK);
}

TEST_F(Connectionless, LameChannelIsSilentAndDoesNotWait) {
  ExpectSilenceAndNoWait(
      [&](const Options& options) {
        return CreateChannel(server_.address(), nullptr, options);
      },
      CallUnary(grpc::CreateChannel(server_.address(), nullptr)).code());
}

}  // namespace
}  // namespace grpc_retry::test
