// Traces, with the real SDK and a server that continues them.
#include <dlfcn.h>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "grpc_retry/opentelemetry.h"
#include "grpc_retry/testkit/fake_time.h"
#include "interceptor/src/call/call_trace.h"
#include "opentelemetry/sdk/trace/processor.h"
#include "opentelemetry/sdk/trace/samplers/always_on.h"
#include "opentelemetry/sdk/trace/samplers/parent.h"
#include "opentelemetry/sdk/trace/span_data.h"
#include "opentelemetry/sdk/trace/tracer_provider.h"
#include "opentelemetry/trace/propagation/b3_propagator.h"
#include "opentelemetry/trace/propagation/http_trace_context.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

namespace nostd = opentelemetry::nostd;
namespace trace = opentelemetry::trace;
namespace spans = opentelemetry::sdk::trace;
using internal::otel::Propagator;
using spans::SpanData;

// The spans that have ended.
class Recorder final : public spans::SpanProcessor {
 public:
  std::vector<const SpanData*> Named(const std::string& name) const {
    const std::lock_guard lock(mu_);
    std::vector<const SpanData*> found;
    for (const auto& span : spans_) {
      if (name.empty() || span->GetName() == name) found.push_back(span.get());
    }
    return found;
  }

  // Such as "root(call(attempt attempt))", with children in order of start.
  std::string Tree(trace::SpanId parent = {}) const {
    std::vector<const SpanData*> all = Named("");
    absl::c_stable_sort(all, [](const SpanData* one, const SpanData* other) {
      return one->GetStartTime().time_since_epoch() <
             other->GetStartTime().time_since_epoch();
    });
    Texts parts;
    for (const SpanData* span : all) {
      if (span->GetParentSpanId() != parent) continue;
      const std::string children = Tree(span->GetSpanId());
      parts.push_back(std::string(span->GetName()) +
                      (children.empty() ? "" : "(" + children + ")"));
    }
    return absl::StrJoin(parts, " ");
  }

 private:
  std::unique_ptr<spans::Recordable> MakeRecordable() noexcept override {
    return std::make_unique<SpanData>();
  }
  void OnStart(spans::Recordable&,
               const trace::SpanContext&) noexcept override {}
  void OnEnd(std::unique_ptr<spans::Recordable>&& span) noexcept override {
    const std::lock_guard lock(mu_);
    spans_.emplace_back(static_cast<SpanData*>(span.release()));
  }
  bool ForceFlush(std::chrono::microseconds) noexcept override { return true; }
  bool Shutdown(std::chrono::microseconds) noexcept override { return true; }

  mutable std::mutex mu_;
  std::vector<std::unique_ptr<SpanData>> spans_;
};

template <typename T, typename Holder>
T ValueOf(const Holder& holder, const std::string& key) {
  return nostd::get<T>(holder.GetAttributes().at(key));
}

Texts EventsOf(const SpanData& span) {
  Texts names;
  for (const auto& event : span.GetEvents()) names.push_back(event.GetName());
  return names;
}

class Traces {
 protected:
  Options Traced(Options options) {
    return options.AddObserver(NewOpenTelemetryTracer(provider_, propagator_));
  }

  // `handler`, in a span under the one that the attempt's headers name.
  Handler Continuing(const Handler& handler) {
    return [this, handler](Exchange& exchange) {
      internal::Tracer::Headers headers;
      for (const auto& [key, value] : exchange.context().client_metadata()) {
        headers.emplace(std::string(key.begin(), key.end()),
                        std::string(value.begin(), value.end()));
      }
      opentelemetry::context::Context none;
      trace::StartSpanOptions options;
      options.parent =
          propagator_->Extract(internal::otel::HeaderReader(headers), none);
      tracer_->StartSpan("server", options)->End();
      return handler(exchange);
    };
  }

  template <typename Task>
  void InRootSpan(Task task) {
    const auto root = tracer_->StartSpan("root");
    const trace::Scope scope(root);
    task();
    root->End();
  }

  const SpanData& Only(const std::string& name) {
    const auto found = recorder_->Named(name);
    Require(found.size() == 1, "one span named " + name);
    return *found[0];
  }

  Recorder* const recorder_ = new Recorder;
  spans::TracerProvider provider_{
      std::unique_ptr<spans::SpanProcessor>(recorder_),
      opentelemetry::sdk::resource::Resource::Create({}),
      std::make_unique<spans::ParentBasedSampler>(
          std::make_shared<spans::AlwaysOnSampler>())};
  const nostd::shared_ptr<trace::Tracer> tracer_ = provider_.GetTracer("test");
  nostd::shared_ptr<Propagator> propagator_{
      new trace::propagation::HttpTraceContext};
};

constexpr char kCall[] = "echo.Echo/Unary";
constexpr char kAttempt[] = "Attempt.echo.Echo/Unary";

std::string TreeOfACall(const std::string& method, int attempts) {
  const Texts each(attempts, "Attempt." + method + "(server)");
  return "root(" + method + "(" + absl::StrJoin(each, " ") + "))";
}

class TracedStyle : protected Traces, public EachStyle {};
INSTANTIATE_TEST_SUITE_P(, TracedStyle,
                         testing::ValuesIn(EachStyle::List(Cases::kRetried)),
                         EachStyle::Name);

TEST_P(TracedStyle, GivesEachAttemptASpanThatItsServerContinues) {
  Server server({Continuing(Fail()), Continuing(Fail()), Continuing(Answer())});
  InRootSpan([&] {
    EXPECT_EQ(Call(Connect(server, Traced(MaxTries(3)))).reply, "hi");
  });
  EXPECT_EQ(recorder_->Tree(), TreeOfACall(kCall, 3));
  for (const Visit& visit : server.visits())
    EXPECT_EQ(visit.Header("traceparent").size(), 1u);
}

TEST_P(TracedStyle, GivesAHealthyCallWithNoRuleOneAttemptAndNoEvents) {
  Server server({Continuing(Answer())});
  InRootSpan([&] { Call(Connect(server, Traced({}))); });
  EXPECT_EQ(recorder_->Tree(), TreeOfACall(kCall, 1));
  EXPECT_THAT(EventsOf(Only(kCall)), IsEmpty());
  EXPECT_EQ(Only(kCall).GetStatus(), trace::StatusCode::kUnset);
}

TEST_P(TracedStyle, PassesOnADecisionNotToSample) {
  Server server({Continuing(Fail()), Continuing(Answer())});
  const trace::Scope scope{
      nostd::shared_ptr<trace::Span>(new internal::otel::SpySpan)};
  EXPECT_EQ(Call(Connect(server, Traced(MaxTries(2)))).reply, "hi");
  EXPECT_THAT(recorder_->Named(""), IsEmpty());
  for (const Visit& visit : server.visits()) {
    EXPECT_THAT(visit.Header("traceparent"),
                ElementsAre(testing::MatchesRegex("00-010{30}-.{16}-00")));
  }
}

class TracedStream : protected Traces, public EachStream {};
INSTANTIATE_TEST_SUITE_P(, TracedStream,
                         testing::ValuesIn(EachStream::List(
                             Cases::kRetried, {kKinds.begin(), kKinds.end()})),
                         EachStream::Name);

TEST_P(TracedStream, GivesEachAttemptASpanThatItsServerContinues) {
  Server server({Continuing(Fail()), Continuing(Answer())});
  InRootSpan([&] {
    EXPECT_TRUE(Call(Connect(server, Traced(MaxTries(2))), {"a"}).status.ok());
  });
  const Texts methods = {"Download", "Upload", "Chat"};
  EXPECT_EQ(recorder_->Tree(),
            TreeOfACall("echo.Echo/" + methods[static_cast<int>(kind())], 2));
}

class Tracing : protected Traces, public testing::Test {};

TEST_F(Tracing, DescribesAFailedCallAndEachOfItsAttempts) {
  Server server({Fail(), [](Exchange&) {
                   return grpc::Status(grpc::NOT_FOUND, "no \xff key");
                 }});
  CallUnary(server.Connect(Traced(Constant(Milliseconds(1)))));
  const SpanData& call = Only(kCall);
  EXPECT_EQ(call.GetSpanKind(), trace::SpanKind::kClient);
  EXPECT_EQ(call.GetStatus(), trace::StatusCode::kError);
  EXPECT_EQ(call.GetDescription(), "no \\xff key");
  for (const auto& [key, text] : std::map<std::string, std::string>{
           {"rpc.system.name", "grpc"},
           {"rpc.method", kCall},
           {"rpc.response.status_code", "NOT_FOUND"},
           {"error.type", "NOT_FOUND"},
           {"server.address", "127.0.0.1"},
           {"grpc_retry.stop_reason", "permanent"},
           {"grpc_retry.rule", "the channel's rule in code"}}) {
    EXPECT_EQ(ValueOf<std::string>(call, key), text) << key;
  }
  ASSERT_THAT(EventsOf(call), ElementsAre("grpc_retry.backoff"));
  EXPECT_EQ(ValueOf<double>(call.GetEvents()[0], "grpc_retry.delay"), 0.001);

  const SpanData& first = *recorder_->Named(kAttempt).at(0);
  EXPECT_EQ(ValueOf<std::string>(first, "rpc.response.status_code"),
            "UNAVAILABLE");
  EXPECT_EQ(ValueOf<std::string>(first, "grpc.target"),
            "dns:///" + server.address());
  EXPECT_EQ(absl::StrCat(ValueOf<std::string>(first, "network.peer.address"),
                         ":", ValueOf<int64_t>(first, "network.peer.port")),
            server.address());
  const SpanData& second = *recorder_->Named(kAttempt).at(1);
  EXPECT_EQ(ValueOf<int64_t>(second, "grpc_retry.attempt"), 2);
  EXPECT_EQ(ValueOf<int64_t>(second, "previous-rpc-attempts"), 1);
}

// A later interceptor can give a call any code. A server's arrives as UNKNOWN
// on this gRPC.
TEST_F(Tracing, NamesACodeThatGrpcDoesNotDefine) {
  const auto tracer = std::static_pointer_cast<internal::Tracer>(
      NewOpenTelemetryTracer(provider_, propagator_));
  CallSummary call;
  call.status = {static_cast<grpc::StatusCode>(17), ""};
  internal::CallTrace(*tracer, internal::CallTrace::AttemptSpans::kOurs,
                      "/echo.Echo/Unary", {})
      .OnCallEnd(call);
  EXPECT_EQ(ValueOf<std::string>(Only(kCall), "error.type"), "code 17");
}

TEST_F(Tracing, GivesAHedgeASpanBesideTheAttemptThatItBeats) {
  Server server({Continuing(Stall()), Continuing(Answer())});
  const ChannelPtr channel = server.Connect(Traced(Hedged({2, Hours(1), {}})));
  auto call = InBackground([&] { InRootSpan([&] { CallUnary(channel); }); });
  Await([&] { return !recorder_->Named("server").empty(); }, "the attempt");
  testkit::AdvanceTime(Hours(1));
  call.get();
  EXPECT_EQ(recorder_->Tree(), TreeOfACall(kCall, 2));
  for (const SpanData* attempt : recorder_->Named(kAttempt)) {
    EXPECT_EQ(ValueOf<std::string>(*attempt, "rpc.response.status_code"),
              ValueOf<bool>(*attempt, "grpc_retry.hedge") ? "OK" : "CANCELLED");
  }
}

TEST_F(Tracing, ShowsAHoldAndKeepsOneSpanForTheAttemptThatWaited) {
  Server server({Continuing(Answer())});
  server.Stop();
  const ChannelPtr channel = server.Connect(Traced(RecommendedOptions().Amend(
      "", "", [](Rule& rule) { rule.wait_for_connection = Hours(1); })));
  auto call = InBackground([&] { InRootSpan([&] { CallUnary(channel); }); });
  Await([&] { return SnapshotOf(*channel)->calls_held == 1; }, "the hold");
  server.Start();
  call.get();
  EXPECT_EQ(recorder_->Tree(), TreeOfACall(kCall, 1));
  EXPECT_THAT(EventsOf(Only(kCall)), testing::Contains("grpc_retry.hold"));
}

TEST_F(Tracing, ShowsARedirect) {
  Server leader({Answer()});
  Server follower({Fail()});
  Rule rule(MaxTries(2));
  rule.retry_if = [&](const grpc::Status&, const Trailers&) {
    return Advice::Redirect(leader.address());
  };
  CallUnary(follower.Connect(Traced(rule).SetFailover({leader.address()})));
  const auto& event = Only(kCall).GetEvents().at(0);
  EXPECT_EQ(event.GetName(), "grpc_retry.redirect");
  EXPECT_EQ(ValueOf<std::string>(event, "grpc.target"), leader.address());
  EXPECT_EQ(
      ValueOf<std::string>(*recorder_->Named(kAttempt).at(1), "grpc.target"),
      "dns:///" + leader.address());
}

TEST_F(Tracing, LetsNoCallWithoutARuleRefillTheBudget) {
  Server server({Answer()});
  const ChannelPtr channel = server.Connect(
      Traced(Options()
                 .SetMethodRule("echo.Echo", "Download", MaxTries(9))
                 .SetBudget(Budget::Ratio(1, 0))));
  CallUnary(channel);
  EXPECT_EQ(SnapshotOf(*channel)->budget_left, 0);
}

TEST_F(Tracing, SurvivesARetryWhileTheProcessExits) {
  const auto exit_in_backoff = [&] {
    auto* const server = new Server({Fail(), Answer()});
    auto* const context = new grpc::ClientContext;
    static std::promise<void> done;
    // This runs once the statics that are made after it have been destroyed.
    std::atexit([] {
      testkit::AdvanceTime(Hours(1));
      done.get_future().wait();
      std::_Exit(0);
    });
    propagator_ = nullptr;
    auto* const stub =
        new echo::Echo::Stub(server->Connect(Traced(LongDelay())));
    stub->async()->Unary(context, new echo::Note, new echo::Note,
                         [](const grpc::Status&) { done.set_value(); });
    Await([] { return SnapshotChannels().at(0).calls_in_backoff == 1; },
          "the delay");
    std::exit(1);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_in_backoff(), testing::ExitedWithCode(0), "");
}

TEST_F(Tracing, BoundsTheEventsOfALongCall) {
  Server server({Fail()});
  CallUnary(server.Connect(Traced(MaxTries(200))));
  EXPECT_EQ(recorder_->Named(kAttempt).size(), 200u);
  EXPECT_EQ(Only(kCall).GetEvents().size(), 128u);
}

TEST_F(Tracing, ContinuesATraceThatOnlyTheCallersHeadersName) {
  Server server({Answer()});
  const std::string trace_id(32, 'a');
  const std::string given = "00-" + trace_id + "-1111111111111111-01";
  grpc::ClientContext context;
  context.AddMetadata("traceparent", given);
  CallUnary(server.Connect(Traced(MaxTries(2))), context);
  EXPECT_THAT(server.visits()[0].Header("traceparent"),
              ElementsAre(AllOf(HasSubstr(trace_id), testing::Ne(given))));
}

// Its keys have capitals, which would make gRPC abort the process.
TEST_F(Tracing, WorksWithB3Headers) {
  propagator_ = nostd::shared_ptr<Propagator>(
      new trace::propagation::B3PropagatorMultiHeader);
  Server server({Fail(), Answer()});
  CallUnary(server.Connect(Traced(MaxTries(2))));
  for (const int i : {0, 1}) {
    std::array<char, 16> id;
    recorder_->Named(kAttempt).at(i)->GetSpanId().ToLowerBase16(id);
    EXPECT_THAT(server.visits().at(i).Header("x-b3-spanid"),
                ElementsAre(std::string(id.begin(), id.end())));
  }
}

TEST_F(Tracing, DecodesBinaryHeadersAndLeavesOutIllegalOnes) {
  struct Odd final : trace::propagation::HttpTraceContext {
    void Inject(opentelemetry::context::propagation::TextMapCarrier& carrier,
                const opentelemetry::context::Context&) noexcept override {
      carrier.Set("odd-bin", "AP8=");
      carrier.Set("two words", "a");
      carrier.Set("lines", "a\nb");
    }
  };
  propagator_ = nostd::shared_ptr<Propagator>(new Odd);
  Server server({Answer()});
  EXPECT_EQ(CallUnary(server.Connect(Traced(MaxTries(2)))).reply, "hi");
  EXPECT_THAT(server.visits()[0].Header("odd-bin"),
              ElementsAre(std::string("\0\xff", 2)));
  EXPECT_THAT(server.visits()[0].Header("lines"), IsEmpty());
}

TEST_F(Tracing, EndsTheSpansOfAStreamThatIsAbandoned) {
  Server server({Continuing(Stall())});
  const ChannelPtr channel = server.Connect(Traced(MaxTries(2)));
  InRootSpan([&] {
    grpc::ClientContext context;
    const auto stream = Open(Kind::kDownload, Api::kBlocking, channel, context);
    Await([&] { return !recorder_->Named("server").empty(); }, "the attempt");
  });
  const std::string tree = TreeOfACall("echo.Echo/Download", 1);
  Await([&] { return recorder_->Tree() == tree; }, tree);
}

// No package of gRPC has its OpenTelemetry plugin. Like that plugin, this
// starts a span under the thread's current one whenever gRPC makes a core call.
std::atomic<trace::Tracer*> plugins_tracer{nullptr};

template <typename Function, typename... Arguments>
grpc_call* MakeCallWithASpan(const char* name, Arguments... arguments) {
  if (trace::Tracer* const tracer = plugins_tracer) {
    trace::StartSpanOptions options;
    options.parent = trace::Tracer::GetCurrentSpan()->GetContext();
    tracer->StartSpan("Sent", options)->End();
  }
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name))(arguments...);
}

TEST_F(Tracing, BesideGrpcsPluginOnlyKeepsRetriesUnderTheCaller) {
  Server server({Answer(), Fail(), Fail(), Answer()});
  const ChannelPtr channel = server.Connect(Traced(MaxTries(3)));
  plugins_tracer = tracer_.get();
  InRootSpan([&] { CallUnary(channel); });
  InRootSpan([&] { CallUnary(channel); });
  plugins_tracer = nullptr;
  EXPECT_EQ(recorder_->Tree(),
            "root(Sent) root(Sent Retries.echo.Echo/Unary(Sent Sent))");
  for (const Visit& visit : server.visits())
    EXPECT_THAT(visit.Header("traceparent"), IsEmpty());
}

}  // namespace
}  // namespace grpc_retry::test

// These take the place of gRPC's own, and so have its signatures.
grpc_call* grpc_channel_create_call(grpc_channel* channel,
                                    grpc_call* parent_call,
                                    uint32_t propagation_mask,
                                    grpc_completion_queue* completion_queue,
                                    grpc_slice method, const grpc_slice* host,
                                    gpr_timespec deadline, void* reserved) {
  return grpc_retry::test::MakeCallWithASpan<
      decltype(grpc_channel_create_call)>(
      "grpc_channel_create_call", channel, parent_call, propagation_mask,
      completion_queue, method, host, deadline, reserved);
}

grpc_call* grpc_channel_create_registered_call(
    grpc_channel* channel, grpc_call* parent_call, uint32_t propagation_mask,
    grpc_completion_queue* completion_queue, void* registered_call_handle,
    gpr_timespec deadline, void* reserved) {
  return grpc_retry::test::MakeCallWithASpan<
      decltype(grpc_channel_create_registered_call)>(
      "grpc_channel_create_registered_call", channel, parent_call,
      propagation_mask, completion_queue, registered_call_handle, deadline,
      reserved);
}
