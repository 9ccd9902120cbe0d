// Other interceptors, threads and lifetimes: the hazards of reissuing a call.
#include <filesystem>
#include <functional>
#include <future>
#include <mutex>

#include "grpc_retry/counters.h"
#include "grpcpp/generic/generic_stub.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(Chain, Cases::kRetried);
FOR_EACH_STREAM(StreamChain, Cases::kTcp, Kind::kDownload, Kind::kUpload);

template <typename... Makers>
ChannelPtr ConnectThrough(Route route, const Server& server, Makers... each) {
  return server.ConnectThrough(route, InOrder(std::move(each)...));
}

std::unique_ptr<Factory> AddsHeader(const std::string& key) {
  return Spy([key](Ops& ops) {
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_INITIAL_METADATA)) {
      ops.GetSendInitialMetadata()->emplace(key, "once");
    }
  });
}

std::unique_ptr<Factory> LogsStatuses(std::vector<grpc::StatusCode>& codes) {
  return Spy([&codes](Ops& ops) {
    if (ops.QueryInterceptionHookPoint(Hook::POST_RECV_STATUS)) {
      codes.push_back(ops.GetRecvStatus()->error_code());
    }
  });
}

TEST_P(Chain, EarlierOnesSeeTheCallAndLaterOnesEachAttempt) {
  Server server({Fail(), Fail(), Answer()});
  std::vector<grpc::StatusCode> before, after;
  Call(ConnectThrough(route(), server, LogsStatuses(before),
                      NewInterceptorFactory(MaxTries(3)), LogsStatuses(after)));
  EXPECT_THAT(before, ElementsAre(grpc::OK));
  EXPECT_THAT(after,
              ElementsAre(grpc::UNAVAILABLE, grpc::UNAVAILABLE, grpc::OK));
}

TEST_P(Chain, HeadersOfOtherInterceptorsAreNotDoubled) {
  Server server({Fail(), Fail(), Answer()});
  Call(ConnectThrough(route(), server, AddsHeader("before"),
                      NewInterceptorFactory(MaxTries(3)), AddsHeader("after")));
  ASSERT_EQ(server.attempts(), 3);
  for (const Visit& visit : server.visits()) {
    EXPECT_THAT(visit.Header("before"), ElementsAre("once"));
    EXPECT_THAT(visit.Header("after"), ElementsAre("once"));
  }
}

TEST_P(Chain, FactoriesThatReturnNullDoNotMakeItInterceptItself) {
  for (const bool wrapped : {false, true}) {
    Server server({Fail()});
    std::unique_ptr<Factory> ours = NewInterceptorFactory(MaxTries(3));
    if (wrapped) ours = Wrapping(std::move(ours));
    grpc::ClientContext context;
    CallUnary(style(),
              ConnectThrough(route(), server, Absent(), Absent(),
                             AddsHeader("before"), std::move(ours),
                             AddsHeader("after")),
              context);
    ASSERT_EQ(server.attempts(), 3);
    EXPECT_THAT(server.visits()[2].Header("before"), ElementsAre("once"));
    EXPECT_THAT(server.visits()[2].Header("after"), ElementsAre("once"));
  }
}

TEST(Interceptors, EarlierOnesSeeTypedMessagesAndLaterOnesBytes) {
  Server server({Fail(), Answer()});
  Texts typed, bytes;
  auto before = Spy([&](Ops& ops) {
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_MESSAGE)) {
      typed.push_back(
          static_cast<const echo::Note*>(ops.GetSendMessage())->text());
    }
    if (ops.QueryInterceptionHookPoint(Hook::POST_RECV_MESSAGE)) {
      typed.push_back(static_cast<echo::Note*>(ops.GetRecvMessage())->text());
    }
  });
  auto after = Spy([&](Ops& ops) {
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_MESSAGE)) {
      bytes.push_back(Parse(*ops.GetSerializedSendMessage()).text());
    }
  });
  CallUnary(ConnectThrough(Route::kTcp, server, std::move(before),
                           NewInterceptorFactory(MaxTries(2)),
                           std::move(after)));
  EXPECT_THAT(typed, ElementsAre("hi", "hi"));
  EXPECT_THAT(bytes, ElementsAre("hi", "hi"));
}

TEST_P(Chain, TwoRetryingInterceptorsNest) {
  Server server({Fail()});
  Call(ConnectThrough(route(), server, NewInterceptorFactory(MaxTries(2)),
                      NewInterceptorFactory(MaxTries(3))));
  EXPECT_EQ(server.attempts(), 6);
}

TEST_P(Chain, SecondOfOursMayRetryBehindOneThatIsTimed) {
  Server server({Fail(), Answer()});
  Rule timed(Never());
  timed.attempt_timeout = Hours(1);
  EXPECT_EQ(Call(ConnectThrough(route(), server, NewInterceptorFactory(timed),
                                NewInterceptorFactory(MaxTries(2))))
                .reply,
            "hi");
}

// On a channel that has yet to connect, the first of ours sends the headers of
// an undeclared method before its request.
TEST_P(Chain, SecondOfOursWaitsForARequestThatFollowsItsHeaders) {
  Server server({Fail(), Answer()});
  EXPECT_EQ(Call(ConnectThrough(route(), server,
                                NewInterceptorFactory(RecommendedOptions()),
                                NewInterceptorFactory(MaxTries(2))))
                .reply,
            "hi");
}

TEST_P(StreamChain, SecondOfOursWaitsForARequestThatFollowsItsHeaders) {
  Server server({Fail(), Answer()});
  const ChannelPtr channel = ConnectThrough(
      route(), server, NewInterceptorFactory(RecommendedOptions()),
      NewInterceptorFactory(MaxTries(2)));
  EXPECT_THAT(Call(channel, {"hi"}).replies, ElementsAre("hi"));
}

// It answers every retry itself, with no message. Its status counts the
// requests that it had seen by then.
std::unique_ptr<Factory> DeniesRetries() {
  const auto requests = std::make_shared<std::atomic<int>>(0);
  return Intercepting([requests](ClientRpcInfo&, Ops& ops) {
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_MESSAGE)) ++*requests;
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_INITIAL_METADATA) &&
        ops.GetSendInitialMetadata()->count("x-retry-attempt") > 0) {
      return ops.Hijack();
    }
    if (ops.QueryInterceptionHookPoint(Hook::PRE_RECV_STATUS)) {
      *ops.GetRecvStatus() = {grpc::PERMISSION_DENIED,
                              std::to_string(*requests)};
    }
    ops.Proceed();
  });
}

TEST_P(Chain, LaterOneMayAnswerARetrysRequestWithOnlyAStatus) {
  for (const Options& options : {Options(MaxTries(2)), RecommendedOptions()}) {
    Server server({PushBack("0")});
    grpc::ClientContext context;
    const ChannelPtr channel = ConnectThrough(
        route(), server, NewInterceptorFactory(options), DeniesRetries());
    const Result result = CallUnary(style(), channel, context);
    EXPECT_EQ(result.code(), grpc::PERMISSION_DENIED);
    EXPECT_EQ(result.status.error_message(), "2");
  }
}

TEST(Interceptors, EmptyReplyToARetryIsNotTakenForAHijackersSilence) {
  Server server({Fail(), Answer()});
  grpc::ClientContext context;
  EXPECT_THAT(RunStream(Kind::kDownload, Api::kBlocking,
                        server.Connect(MaxTries(2)), context, {""})
                  .replies,
              ElementsAre(""));
}

TEST_P(StreamChain, LaterOneMayAnswerARetryWithOnlyAStatus) {
  Server server({Fail()});
  const ChannelPtr channel = ConnectThrough(
      route(), server, NewInterceptorFactory(MaxTries(2)), DeniesRetries());
  EXPECT_EQ(Call(channel, {"hi"}).status.error_code(), grpc::PERMISSION_DENIED);
}

TEST(Interceptors, LaterOneMayAnswerAReactorsStatusBeforeItsRead) {
  // It echoes the one write into the read, as a mock might.
  Ops* read = nullptr;
  auto mock = Intercepting([&](ClientRpcInfo&, Ops& ops) {
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_INITIAL_METADATA)) {
      return ops.Hijack();
    }
    if (ops.QueryInterceptionHookPoint(Hook::PRE_RECV_MESSAGE)) {
      read = &ops;
      return;
    }
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_MESSAGE)) {
      *static_cast<echo::Note*>(read->GetRecvMessage()) =
          *static_cast<const echo::Note*>(ops.GetSendMessage());
      read->Proceed();
    }
    ops.Proceed();
  });
  struct Reactor final : grpc::ClientBidiReactor<echo::Note, echo::Note> {
    void OnReadInitialMetadataDone(bool) override { StartWrite(&request); }
    void OnDone(const grpc::Status& status) override {
      std::promise(std::move(done)).set_value(status.error_code());
    }
    const echo::Note request = MakeNote("echo");
    echo::Note reply;
    std::promise<grpc::StatusCode> done;
  } reactor;
  Server server({Fail()});
  const ChannelPtr channel = ConnectThrough(
      Route::kTcp, server, NewInterceptorFactory(MaxTries(2)), std::move(mock));
  grpc::ClientContext context;
  std::future<grpc::StatusCode> done = reactor.done.get_future();
  echo::Echo::Stub(channel).async()->Chat(&context, &reactor);
  reactor.StartRead(&reactor.reply);
  reactor.StartCall();
  EXPECT_EQ(done.get(), grpc::OK);
  EXPECT_EQ(reactor.reply.text(), "echo");
}

TEST_P(Chain, UserCodeMayCancelItsOwnCall) {
  Server server({Fail()});
  Rule rule(LongDelay());
  rule.retry_if = [&](const grpc::Status&, const Trailers&) {
    context_.TryCancel();
    return true;
  };
  EXPECT_EQ(Call(Connect(server, rule)).code(), grpc::CANCELLED);
}

// TryCancel holds the context's mutex for as long as the earlier one keeps it.
TEST_P(Chain, RetryAnswersWhileAnEarlierOneHoldsUpACancel) {
  Server server({Fail(), Answer()});
  std::promise<void> entered;
  std::promise<void> answered;
  auto holds_up = Spy([&](Ops& ops) {
    if (!ops.QueryInterceptionHookPoint(Hook::PRE_SEND_CANCEL)) return;
    entered.set_value();
    answered.get_future().wait();
  });
  std::future<void> cancel;
  Rule rule(MaxTries(2));
  rule.retry_if = [&](const grpc::Status&, const Trailers&) {
    cancel = std::async(std::launch::async, [&] { context_.TryCancel(); });
    entered.get_future().wait();
    return true;
  };
  const ChannelPtr channel = ConnectThrough(
      route(), server, std::move(holds_up), NewInterceptorFactory(rule));
  EXPECT_EQ(Call(channel).reply, "hi");
  answered.set_value();
  cancel.get();
}

TEST_P(Chain, CancelThatWaitsForAnEarlierOneEndsACallUnderATimeout) {
  Server server({Stall()});
  std::promise<void> entered;
  std::promise<void> sent;
  std::future<void> cancel;
  auto holds_up = Intercepting([&](ClientRpcInfo&, Ops& ops) {
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_CANCEL)) {
      entered.set_value();
      return sent.get_future().wait();
    }
    if (!ops.QueryInterceptionHookPoint(Hook::PRE_SEND_INITIAL_METADATA)) {
      return ops.Proceed();
    }
    cancel = std::async(std::launch::async, [&] { context_.TryCancel(); });
    entered.get_future().wait();
    ops.Proceed();
    sent.set_value();
  });
  Rule rule(MaxTries(2));
  rule.timeout = Hours(1);
  SetTimeout(context_, Hours(2));
  const ChannelPtr channel = ConnectThrough(
      route(), server, std::move(holds_up), NewInterceptorFactory(rule));
  EXPECT_EQ(Call(channel).code(), grpc::CANCELLED);
  cancel.get();
}

TEST_P(Chain, TimeoutEndsACallWhoseCancelAnEarlierOneHoldsUp) {
  Server server({Stall()});
  std::promise<void> entered;
  std::promise<void> ended;
  std::future<void> cancel;
  auto holds_up = Spy([&](Ops& ops) {
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_CANCEL)) {
      entered.set_value();
      ended.get_future().wait();
    } else if (ops.QueryInterceptionHookPoint(
                   Hook::PRE_SEND_INITIAL_METADATA)) {
      cancel = std::async(std::launch::async, [&] { context_.TryCancel(); });
      entered.get_future().wait();
    }
  });
  Rule rule(MaxTries(2));
  rule.timeout = Milliseconds(50);
  SetTimeout(context_, Hours(2));
  const ChannelPtr channel = ConnectThrough(
      route(), server, std::move(holds_up), NewInterceptorFactory(rule));
  EXPECT_EQ(Call(channel).code(), grpc::DEADLINE_EXCEEDED);
  ended.set_value();
  cancel.get();
}

TEST(Lifetimes, CallOutlivesItsStubAndChannel) {
  Server server({Fail(), Fail(), Answer()});
  for (int i = 0; i < 50; ++i) {
    Queue queue;
    grpc::ClientContext context;
    Rule rule(MaxTries(3));
    rule.attempt_timeout = Hours(1);
    const auto call = echo::Echo::Stub(server.Connect(rule))
                          .AsyncUnary(&context, MakeNote("hi"), queue.get());
    echo::Note reply;
    grpc::Status status;
    call->Finish(&reply, &status, &queue);
    queue.Next();
    EXPECT_EQ(reply.text(), "hi");
  }
}

TEST(Lifetimes, CallbackMayDestroyItsContext) {
  Server server({Fail(), Answer()});
  const ChannelPtr channel = server.Connect(MaxTries(2));
  auto* context = new grpc::ClientContext;
  const echo::Note request = MakeNote("hi");
  echo::Note reply;
  std::atomic<bool> done{false};
  echo::Echo::Stub(channel).async()->Unary(context, &request, &reply,
                                           [&](const grpc::Status&) {
                                             delete context;
                                             done = true;
                                           });
  Await([&] { return done.load(); }, "the callback");
  EXPECT_EQ(reply.text(), "hi");
}

// A callback that blocks is rude, but works on a bare channel.
TEST(Lifetimes, CallbackMayMakeABlockingCallThatIsRetried) {
  Server server({Fail(), Answer(), Fail(), Answer()});
  const ChannelPtr channel = server.Connect(MaxTries(2));
  grpc::ClientContext context;
  const echo::Note request;
  echo::Note reply;
  std::promise<Result> inner;
  echo::Echo::Stub(channel).async()->Unary(
      &context, &request, &reply,
      [&](const grpc::Status&) { inner.set_value(CallUnary(channel)); });
  EXPECT_EQ(inner.get_future().get().reply, "hi");
}

TEST(Threads, BlockingCallerMakesItsOwnRetries) {
  Server server({Fail(), Fail(), Answer()});
  std::vector<std::thread::id> threads;
  Rule rule(Constant(Milliseconds(1)));
  rule.before_retry = [&](std::unique_ptr<NextAttempt>) {
    threads.push_back(std::this_thread::get_id());
  };
  EXPECT_EQ(CallUnary(server.Connect(rule)).reply, "hi");
  EXPECT_THAT(threads, testing::AllOf(testing::SizeIs(2),
                                      Each(std::this_thread::get_id())));
}

TEST(Threads, CallsInBackoffHoldNone) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"),
                         {});
  };
  struct Pending {
    grpc::ClientContext context;
    echo::Note reply;
  };
  Server server({Fail()});
  server.Stop();
  const auto watcher = std::make_shared<Watcher>();
  echo::Echo::Stub stub(
      server.Connect(Options(LongDelay()).AddObserver(watcher)));
  const echo::Note request;
  std::vector<Pending> calls(1000);
  std::atomic<int> cancelled{0};
  const auto before = threads();
  for (Pending& call : calls) {
    stub.async()->Unary(&call.context, &request, &call.reply,
                        [&](const grpc::Status& status) {
                          cancelled += status.error_code() == grpc::CANCELLED;
                        });
  }
  watcher->AwaitAttempts(1000);
  EXPECT_LT(threads(), before + 100);  // gRPC's own pools may grow.
  for (Pending& call : calls) call.context.TryCancel();
  Await([&] { return cancelled == 1000; }, "the cancels");
}

TEST(Interceptors, EarlierOnesSeeAStreamsMetadataOnce) {
  Server server({Answer()});
  for (const Api api : kApis) {
    std::atomic<int> shown{0};
    auto spy = Spy([&](Ops& ops) {
      if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_INITIAL_METADATA))
        ++shown;
    });
    const ChannelPtr channel =
        ConnectThrough(Route::kTcp, server, std::move(spy),
                       NewInterceptorFactory(MaxTries(2)));
    grpc::ClientContext context;
    RunStream(Kind::kUpload, api, channel, context, {"a", "b", "c"});
    EXPECT_EQ(shown, 1) << api;
  }
}

TEST_P(Chain, LaterOneMayBlockOnACallThatIsRetried) {
  Server tokens({Answer(), Fail(), Answer()});
  const ChannelPtr token_channel = Connect(tokens, MaxTries(2));
  auto fetch = Spy([&](Ops& ops) {
    if (!ops.QueryInterceptionHookPoint(Hook::PRE_SEND_INITIAL_METADATA))
      return;
    EXPECT_TRUE(CallUnary(token_channel).status.ok());
  });
  Server server({Fail(), Answer()});
  EXPECT_EQ(
      Call(ConnectThrough(route(), server, NewInterceptorFactory(MaxTries(2)),
                          std::move(fetch)))
          .reply,
      "hi");
  EXPECT_EQ(tokens.attempts(), 3);
}

TEST(Threads, CallOnALoopSeesItsChannelConnectThoughAnotherWaitedFirst) {
  Server tokens({Answer()});
  tokens.Stop();
  Rule patient(Never());
  patient.wait_for_connection = Hours(1);
  Server server({Fail(), Answer()});
  std::promise<void> blocked;
  ChannelPtr token_channel;
  auto fetch = Spy([&](Ops& ops) {
    if (!ops.QueryInterceptionHookPoint(Hook::PRE_SEND_INITIAL_METADATA) ||
        ops.GetSendInitialMetadata()->count("x-retry-attempt") == 0) {
      return;
    }
    blocked.set_value();
    EXPECT_EQ(CallUnary(token_channel).reply, "hi");
  });
  const ChannelPtr channel =
      ConnectThrough(Route::kTcp, server, NewInterceptorFactory(MaxTries(2)),
                     std::move(fetch));
  // Every eighth channel has the same loop.
  for (int i = 0; i < 8; ++i) token_channel = tokens.Connect(patient);
  auto first = InBackground([&] { return CallUnary(token_channel); });
  Await([&] { return token_channel->GetState(false) != GRPC_CHANNEL_IDLE; },
        "a wait");
  auto retried = InBackground([&] { return CallUnary(channel); });
  blocked.get_future().wait();
  tokens.Start();
  EXPECT_EQ(retried.get().reply, "hi");
  EXPECT_EQ(first.get().reply, "hi");
}

TEST(GenericStub, RequestWithNoBytesIsRetried) {
  Server server({Fail(), Answer()});
  Queue queue;
  grpc::ClientContext context;
  const auto call =
      grpc::GenericStub(server.Connect(MaxTries(2)))
          .PrepareUnaryCall(&context, "/echo.Echo/Unary", {}, queue.get());
  call->StartCall();
  grpc::ByteBuffer reply;
  grpc::Status status;
  call->Finish(&reply, &status, &queue);
  queue.Next();
  EXPECT_TRUE(status.ok());
  EXPECT_THAT(server.visits().at(1).messages, IsEmpty());
}

TEST(GenericStub, MethodNameOfAnyLengthOutlivesTheCallersString) {
  Server server({Answer()});
  Rule rule(MaxTries(3));
  rule.codes = {grpc::UNIMPLEMENTED};
  const auto counters = std::make_shared<Counters>();
  grpc::GenericStub stub(server.Connect(Options(rule).AddObserver(counters)));
  for (const size_t length : {4, 80, 81, 400}) {
    const std::string method = "/a/" + std::string(length - 3, 'b');
    std::string callers = method;
    Queue queue;
    grpc::ClientContext context;
    const auto call = stub.PrepareUnaryCall(
        &context, callers, Serialize(MakeNote("hi")), queue.get());
    callers.assign(length, '?');
    call->StartCall();
    grpc::ByteBuffer reply;
    grpc::Status status;
    call->Finish(&reply, &status, &queue);
    queue.Next();
    EXPECT_EQ(status.error_code(), grpc::UNIMPLEMENTED);
    EXPECT_EQ(counters->Snapshot()[method].attempts, 3) << length;
  }
}

}  // namespace
}  // namespace grpc_retry::test
