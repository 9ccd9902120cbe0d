// What other interceptors, traces and metrics see of a call.
#include <mutex>
#include <thread>

#include "google/protobuf/wrappers.pb.h"
#include "grpcpp/generic/generic_stub.h"
#include "interceptor/src/bridge/grpc_internals.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

FOR_EACH_STYLE(SeenUnary, Cases::kTcp);
FOR_EACH_STREAM(SeenStream, Cases::kTcp, Kind::kDownload, Kind::kUpload,
                Kind::kChat);

bool Starts(Ops& ops) {
  return ops.QueryInterceptionHookPoint(Hook::PRE_SEND_INITIAL_METADATA);
}

// What an interceptor was shown. Thread-safe.
class Witness {
 public:
  struct Start {
    const grpc::ClientContext* context;
    std::thread::id thread;
    std::string method;
    std::string suffix_for_stats;
    ClientRpcInfo::Type type;
  };

  // Its interceptors take every message for a Note, if they are given one.
  std::unique_ptr<Factory> NewFactory() {
    return Intercepting([this](ClientRpcInfo& info, Ops& ops) {
      Note(info, ops);
      ops.Proceed();
    });
  }

  std::vector<Start> starts;
  Texts sent;
  Texts received;
  std::vector<grpc::StatusCode> statuses;

 private:
  void Note(ClientRpcInfo& info, Ops& ops) {
    const std::lock_guard lock(mu_);
    if (Starts(ops)) {
      const char* const suffix = info.suffix_for_stats();
      starts.push_back({info.client_context(), std::this_thread::get_id(),
                        info.method(), suffix != nullptr ? suffix : "",
                        info.type()});
    }
    if (ops.QueryInterceptionHookPoint(Hook::PRE_SEND_MESSAGE)) {
      const auto* note = static_cast<const echo::Note*>(ops.GetSendMessage());
      sent.push_back(note != nullptr
                         ? note->text()
                         : Parse(*ops.GetSerializedSendMessage()).text());
    }
    if (ops.QueryInterceptionHookPoint(Hook::POST_RECV_MESSAGE)) {
      if (const auto* note = static_cast<echo::Note*>(ops.GetRecvMessage())) {
        received.push_back(note->text());
      }
    }
    if (ops.QueryInterceptionHookPoint(Hook::POST_RECV_STATUS)) {
      statuses.push_back(ops.GetRecvStatus()->error_code());
    }
  }

  std::mutex mu_;
};

class GlobalInterceptor {
 public:
  explicit GlobalInterceptor(std::unique_ptr<Factory> factory)
      : factory_(std::move(factory)) {
    grpc::experimental::RegisterGlobalClientInterceptorFactory(factory_.get());
  }
  ~GlobalInterceptor() {
    grpc::experimental::TestOnlyResetGlobalClientInterceptorFactory();
  }

 private:
  const std::unique_ptr<Factory> factory_;
};

// Makes the library act as on a gRPC whose layout allows only `reach`.
class LoweredReach {
 public:
  explicit LoweredReach(internal::Reach reach)
      : real_(std::exchange(internal::GrpcReach(), reach)) {}
  ~LoweredReach() { internal::GrpcReach() = real_; }

 private:
  const internal::Reach real_;
};

ChannelPtr Before(std::unique_ptr<Factory> later, const Server& server,
                  const Options& options) {
  return server.ConnectThrough(
      Route::kTcp, InOrder(NewInterceptorFactory(options), std::move(later)));
}

bool IsGeneric(Style style) {
  return style == Style::kGenericQueue || style == Style::kGenericCallback;
}

// It leaves out the method's name, which dangles for a generic stub.
std::unique_ptr<Factory> NotesStarts(std::vector<Witness::Start>& starts) {
  return Intercepting([&starts](ClientRpcInfo& info, Ops& ops) {
    if (Starts(ops)) {
      starts.push_back({info.client_context(), std::this_thread::get_id(), "",
                        "", info.type()});
    }
    ops.Proceed();
  });
}

Rule WithTimeout() {
  Rule rule(MaxTries(3));
  rule.timeout = Hours(1);
  return rule;
}

Rule WithAttemptTimeout() {
  Rule rule(MaxTries(3));
  rule.attempt_timeout = Hours(1);
  return rule;
}

TEST(Layout, AllowsEveryShortcutOnTheTestedVersions) {
  EXPECT_EQ(internal::GrpcReach(), internal::Reach::kTap);
}

TEST(Layout, ThatAllowsNothingLeavesCallsAlone) {
  const LoweredReach reach(internal::Reach::kNone);
  Server server({Fail(), Answer()});
  const ChannelPtr channel = server.Connect(MaxTries(2));
  EXPECT_EQ(CallUnary(channel).code(), grpc::UNAVAILABLE);
  EXPECT_EQ(CallUnary(channel).reply, "hi");
}

TEST_P(SeenUnary, IsRetriedOnALayoutThatAllowsNoTap) {
  const LoweredReach reach(internal::Reach::kHijack);
  Server server({Fail(), Answer()});
  EXPECT_EQ(Call(server.Connect(MaxTries(2))).reply, "hi");
}

TEST_P(SeenStream, IsRetriedOnALayoutThatAllowsNoTap) {
  const LoweredReach reach(internal::Reach::kHijack);
  Server server({Fail(), Answer()});
  EXPECT_THAT(Call(server.Connect(MaxTries(2)), {"a"}).replies,
              ElementsAre("a"));
}

TEST_P(SeenUnary, FirstAttemptIsTheCallersOwnUnlessAQueueCouldTimeItOut) {
  const bool queue = style() == Style::kQueue ||
                     style() == Style::kQueueHeadersFirst ||
                     style() == Style::kGenericQueue;
  for (const Rule& rule : {Rule(MaxTries(3)), WithTimeout(),
                           WithAttemptTimeout(), Hedged({2, Hours(1), {}})}) {
    Server server({Answer()});
    std::vector<Witness::Start> starts;
    grpc::ClientContext context;
    EXPECT_EQ(
        CallUnary(style(), Before(NotesStarts(starts), server, rule), context)
            .reply,
        "hi");
    const bool timed = rule.attempt_timeout == Hours(1) ||
                       (rule.hedging && style() == Style::kQueueHeadersFirst);
    ASSERT_EQ(starts.size(), 1u);
    EXPECT_EQ(starts[0].context == &context, !(timed && queue));
    EXPECT_EQ(starts[0].thread, std::this_thread::get_id());
  }
}

TEST_P(SeenStream, FirstAttemptIsTheCallersOwnUnlessItIsTimed) {
  for (const Rule& rule :
       {Rule(MaxTries(3)), WithTimeout(), WithAttemptTimeout()}) {
    Server server({Answer()});
    std::vector<Witness::Start> starts;
    grpc::ClientContext context;
    EXPECT_THAT(
        RunStream(kind(), api(), Before(NotesStarts(starts), server, rule),
                  context, {"a"})
            .replies,
        ElementsAre("a"));
    ASSERT_EQ(starts.size(), 1u);
    EXPECT_EQ(starts[0].context == &context, rule.attempt_timeout != Hours(1));
    EXPECT_EQ(starts[0].thread, std::this_thread::get_id());
  }
}

TEST_P(SeenStream, ServerSeesTheRulesTimeoutAndItEndsTheCall) {
  for (const absl::Duration own : {absl::InfiniteDuration(), Hours(5)}) {
    Server server({Fail(), Answer(), Stall()});
    Rule rule = WithTimeout();
    const auto run = [&] {
      grpc::ClientContext context;
      SetTimeout(context, own);
      return RunStream(kind(), api(), server.Connect(rule), context, {"a"});
    };
    EXPECT_THAT(run().replies, ElementsAre("a"));
    for (const Visit& visit : server.visits()) {
      EXPECT_NEAR(absl::ToDoubleHours(visit.deadline - absl::Now()), 1, 0.1);
    }
    rule.timeout = Milliseconds(20);
    EXPECT_EQ(run().status.error_code(), grpc::DEADLINE_EXCEEDED);
  }
}

TEST(RuleTimeout, EndsACallThatReachesNoServer) {
  const ReservedPort refusing;
  Rule rule(Never());
  rule.timeout = Milliseconds(20);
  for (const Style style : kStyles) {
    grpc::ClientContext context;
    context.set_wait_for_ready(true);
    EXPECT_EQ(CallUnary(style,
                        CreateChannel(refusing.address(),
                                      grpc::InsecureChannelCredentials(), rule),
                        context)
                  .code(),
              grpc::DEADLINE_EXCEEDED);
  }
}

TEST(RuleTimeout, OfAnyLengthReachesTheServer) {
  for (const absl::Duration timeout : {Minutes(9), Hours(28), Hours(20'000)}) {
    Server server({Answer()});
    Rule rule(Never());
    rule.timeout = timeout;
    EXPECT_EQ(CallUnary(server.Connect(rule)).reply, "hi");
    EXPECT_NEAR(absl::FDivDuration(server.visits().at(0).deadline - absl::Now(),
                                   timeout),
                1, 0.1);
  }
}

TEST_P(SeenStream, LaterInterceptorSeesAHealthyCallAsOnABareChannel) {
  if (api() == Api::kGeneric) return SUCCEED() << "It has no typed messages.";
  Server server({Answer()});
  Witness ours, bare;
  Call(Before(ours.NewFactory(), server, MaxTries(3)), {"a", "b"});
  grpc::ClientContext context;
  RunStream(kind(), api(),
            server.ConnectThrough(Route::kTcp, InOrder(bare.NewFactory())),
            context, {"a", "b"});
  EXPECT_EQ(ours.sent, bare.sent);
  EXPECT_EQ(ours.received, bare.received);
  EXPECT_EQ(ours.statuses, bare.statuses);
  EXPECT_THAT(bare.received, testing::SizeIs(1));
}

TEST_P(SeenStream, LaterInterceptorSeesEachAttemptAndNoBytesAsAMessage) {
  if (api() == Api::kGeneric) return SUCCEED() << "It has no typed messages.";
  Server server({Fail(), Fail(), Answer()});
  Witness later;
  EXPECT_THAT(
      Call(Before(later.NewFactory(), server, MaxTries(3)), {"a"}).replies,
      ElementsAre("a"));
  EXPECT_THAT(later.sent, ElementsAre("a", "a", "a"));
  EXPECT_THAT(later.received, IsEmpty());
  EXPECT_THAT(later.statuses,
              ElementsAre(grpc::UNAVAILABLE, grpc::UNAVAILABLE, grpc::OK));
  for (const Witness::Start& start : later.starts) {
    EXPECT_EQ(start.method, later.starts[0].method);
    EXPECT_EQ(start.type, later.starts[0].type);
  }
}

// gRPC can hang a call that has such a batch, if it fails as its deadline
// passes.
TEST_P(SeenUnary, NoRetrySendsAndReadsHeadersInABatchThatLacksTheStatus) {
  Server server({Fail(), Answer()});
  std::atomic<const Ops*> sender{nullptr};
  const auto check = [&](ClientRpcInfo& info, Ops& ops) {
    if (info.client_context() != &context_ && Starts(ops)) sender = &ops;
    if (sender == &ops) {
      EXPECT_EQ(
          ops.QueryInterceptionHookPoint(Hook::POST_RECV_INITIAL_METADATA),
          ops.QueryInterceptionHookPoint(Hook::POST_RECV_STATUS));
    }
    ops.Proceed();
  };
  EXPECT_EQ(Call(Before(Intercepting(check), server, MaxTries(2))).reply, "hi");
  EXPECT_NE(sender, nullptr);
}

TEST_P(SeenUnary, GlobalInterceptorSeesTheCallOnceAndTyped) {
  if (IsGeneric(style())) return SUCCEED() << "It has no typed messages.";
  Server server({Fail(), Fail(), Answer()});
  Witness witness;
  const GlobalInterceptor global(witness.NewFactory());
  EXPECT_EQ(
      Call(Before(NewInterceptorFactory(Never()), server, MaxTries(3))).reply,
      "hi");
  EXPECT_THAT(witness.sent, ElementsAre("hi"));
  EXPECT_THAT(witness.received, ElementsAre("hi"));
  EXPECT_THAT(witness.statuses, ElementsAre(grpc::OK));
}

TEST_P(SeenStream, GlobalInterceptorSeesTheCallOnceAndTyped) {
  if (api() == Api::kGeneric) return SUCCEED() << "It has no typed messages.";
  Server server({Fail(), Fail(), Answer()});
  Witness witness;
  const GlobalInterceptor global(witness.NewFactory());
  EXPECT_THAT(Call(server.Connect(MaxTries(3)), {"a"}).replies,
              ElementsAre("a"));
  EXPECT_THAT(witness.sent, ElementsAre("a"));
  EXPECT_THAT(witness.received, ElementsAre("a"));
  EXPECT_THAT(witness.statuses, ElementsAre(grpc::OK));
}

thread_local const char* current_span = nullptr;

// Names the thread's span as the parent, as a tracing library does.
std::unique_ptr<Factory> Tracer() {
  return Spy([](Ops& ops) {
    if (Starts(ops) && current_span != nullptr) {
      ops.GetSendInitialMetadata()->emplace("traceparent", current_span);
    }
  });
}

void ExpectEveryAttemptInTheSpan(const Server& server,
                                 const std::function<void()>& call) {
  current_span = "checkout";
  call();
  current_span = nullptr;
  ASSERT_EQ(server.attempts(), 3);
  for (const Visit& visit : server.visits()) {
    EXPECT_THAT(visit.Header("traceparent"), ElementsAre("checkout"));
  }
}

TEST_P(SeenUnary, EveryAttemptKeepsTheCallersParentSpan) {
  for (const Rule& rule : {Rule(MaxTries(3)), WithAttemptTimeout()}) {
    Server server({Fail(), Fail(), Answer()});
    grpc::ClientContext context;
    ExpectEveryAttemptInTheSpan(server, [&] {
      CallUnary(style(), Before(Tracer(), server, rule), context);
    });
  }
}

TEST_P(SeenStream, EveryAttemptKeepsTheCallersParentSpan) {
  for (const Rule& rule : {Rule(MaxTries(3)), WithAttemptTimeout()}) {
    Server server({Fail(), Fail(), Answer()});
    grpc::ClientContext context;
    ExpectEveryAttemptInTheSpan(server, [&] {
      RunStream(kind(), api(), Before(Tracer(), server, rule), context, {"a"});
    });
  }
}

TEST(Metrics, EveryAttemptHasTheMethodsNameAndSuffix) {
  Server server({Fail(), Fail(), Answer()});
  Witness later;
  grpc::ClientContext context;
  echo::Note reply;
  echo::Echo::Stub(Before(later.NewFactory(), server, MaxTries(3)),
                   grpc::StubOptions("batch"))
      .Unary(&context, MakeNote("hi"), &reply);
  ASSERT_EQ(later.starts.size(), 3u);
  for (const Witness::Start& start : later.starts) {
    EXPECT_EQ(start.method, "/echo.Echo/Unary");
    EXPECT_EQ(start.suffix_for_stats, "batch");
  }
}

TEST(Metrics, ChannelKeepsNothingForAnInventedMethod) {
  Server server({Answer()});
  server.Stop();
  grpc::GenericStub stub(server.Connect(MaxTries(2)));
  const auto heap_after = [&](const std::string& batch) {
    for (int i = 0; i < 200; ++i) {
      Queue queue;
      grpc::ClientContext context;
      const auto call = stub.PrepareUnaryCall(
          &context,
          "/a/" + batch + std::to_string(i) + std::string(50'000, 'x'),
          Serialize(MakeNote("")), queue.get());
      call->StartCall();
      grpc::ByteBuffer reply;
      grpc::Status status;
      call->Finish(&reply, &status, &queue);
      queue.Next();
    }
    return CurrentUsage().heap_bytes;
  };
  const int64_t before = heap_after("first");
  // Keeping the names would take 10 MB.
  EXPECT_LT(heap_after("second") - before, 5'000'000);
}

#if __has_include("grpcpp/impl/allowed_call_context_types.h")
TEST_P(SeenUnary, EveryAttemptHasTheValuesOfSetContext) {
  Server server({Fail(), Answer()});
  Texts labels;
  auto later = Intercepting([&](ClientRpcInfo& info, Ops& ops) {
    if (Starts(ops)) {
      labels.push_back(
          internal::TelemetryLabelOf(info.client_context()->c_call())
              .value_or("none"));
    }
    ops.Proceed();
  });
  context_.SetContext(grpc::TelemetryLabel{"checkout"});
  SetTimeout(context_, Hours(5));
  EXPECT_EQ(Call(Before(std::move(later), server, WithTimeout())).reply, "hi");
  EXPECT_THAT(labels, ElementsAre("checkout", "checkout"));
}
#endif

TEST(Lifetimes, QueueShutsDownAfterAStreamThatSteppedAside) {
  Server server({[](Exchange& exchange) {
    while (exchange.Write("more")) {
    }
    return grpc::Status::OK;
  }});
  grpc::ClientContext context;
  auto stream =
      Open(Kind::kDownload, Api::kQueue, server.Connect(MaxTries(2)), context);
  echo::Note note;
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(stream->Read(note));
  context.TryCancel();
  EXPECT_EQ(stream->Finish().code(), grpc::CANCELLED);
  stream.reset();  // This drains the queue to its end.
}

TEST_P(SeenStream, ReplyBeforeAFailedWriteStillArrives) {
  if (kind() == Kind::kDownload) return SUCCEED() << "It does not write.";
  Server server({[](Exchange& exchange) {
    exchange.Write("early");
    return grpc::Status::OK;
  }});
  const auto stream = Start(server.Connect(MaxTries(3)));
  while (stream->Write(MakeNote("a"))) {
  }
  Texts replies = stream->ReadAll();
  const Result result = stream->Finish();
  if (kind() == Kind::kUpload) replies.push_back(result.reply);
  EXPECT_THAT(replies, ElementsAre("early"));
  EXPECT_EQ(result.code(), grpc::OK);
  EXPECT_THAT(ValuesOf(context_.GetServerInitialMetadata(), "from"),
              ElementsAre("1"));
  EXPECT_EQ(server.attempts(), 1);
}

TEST(UnparsableMessage, FailsItsReadAndDoesNotStallTheStream) {
  // The server's bytes are not UTF-8, which this type's first field must be.
  using Typed = google::protobuf::StringValue;
  Server server({[](Exchange& exchange) {
    exchange.Write("\xff");
    return exchange.AwaitCancel();
  }});
  const ChannelPtr channel = server.Connect(MaxTries(3));
  grpc::ClientContext context;
  const std::unique_ptr<grpc::ClientReader<Typed>> stream(
      grpc::internal::ClientReaderFactory<Typed>::Create(
          channel.get(),
          {"/echo.Echo/Download", grpc::internal::RpcMethod::SERVER_STREAMING},
          &context, MakeNote("hi")));
  Typed message;
  EXPECT_FALSE(stream->Read(&message));
  context.TryCancel();
  EXPECT_EQ(stream->Finish().error_code(), grpc::CANCELLED);
  EXPECT_EQ(server.attempts(), 1);
}

}  // namespace
}  // namespace grpc_retry::test
