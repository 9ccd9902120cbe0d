// What an operator can see of a channel.
#include <set>

#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

using testing::PrintToString;

// Each event as a line, and the ids and targets that they had.
struct Journal final : Observer {
  void OnAttemptStart(absl::string_view, const AttemptStart& attempt) override {
    Add("start " + std::to_string(attempt.number), attempt);
  }
  void OnCallHeld(absl::string_view, const AttemptStart& next) override {
    Add("held before " + std::to_string(next.number), next);
  }
  void OnAttemptEnd(absl::string_view, const AttemptRecord& attempt) override {
    Add("end on " + attempt.peer, attempt);
  }
  void OnCallEnd(absl::string_view, const CallSummary& call) override {
    Add("done on " + call.peer, call);
  }
  template <typename Event>
  void Add(const std::string& line, const Event& event) {
    lines.push_back(line);
    ids.insert(event.call_id);
    targets.emplace(event.target);
    ++events;
  }

  Texts lines;
  std::set<uint64_t> ids;
  std::set<std::string> targets;
  std::atomic<int> events{0};
};

std::array<int64_t, 3> CallsOf(const ChannelPtr& channel) {
  const ChannelSnapshot now = SnapshotOf(*channel).value();
  return {now.calls_in_flight, now.calls_in_backoff, now.calls_held};
}

void AwaitCalls(const ChannelPtr& channel,
                const std::array<int64_t, 3>& calls) {
  Await([&] { return CallsOf(channel) == calls; }, PrintToString(calls));
}

FOR_EACH_STYLE(Watching, Cases::kTcp);

TEST_P(Watching, EventsNameTheirCallPeerAndTargetAsTheyHappen) {
  const auto journal = std::make_shared<Journal>();
  Server server({[&](Exchange& exchange) {
                   Await([&] { return journal->events == 1; }, "the start");
                   return Fail()(exchange);
                 },
                 Answer()});
  const ChannelPtr channel =
      Connect(server, Options(MaxTries(2)).AddObserver(journal));
  Call(channel);
  const std::string on = " on ipv4:" + server.address();
  EXPECT_THAT(journal->lines, ElementsAre("start 1", "end" + on, "start 2",
                                          "end" + on, "done" + on));
  EXPECT_THAT(journal->targets, ElementsAre("dns:///" + server.address()));
  EXPECT_EQ(journal->ids.size(), 1u);
  CallUnary(channel);
  EXPECT_EQ(journal->ids.size(), 2u);
}

TEST_P(Watching, SnapshotAndCountersFollowACallThroughEachPhase) {
  std::atomic<bool> go{false};
  Server server({Answer(), [&](Exchange& exchange) {
                   Await([&] { return go.load(); }, "the test");
                   return Fail()(exchange);
                 }});
  const auto counters = std::make_shared<Counters>();
  const ChannelPtr channel =
      Connect(server, Options(LongDelay()).AddObserver(counters));
  grpc::ClientContext kept;
  CallUnary(style(), channel, kept);
  EXPECT_THAT(CallsOf(channel), ElementsAre(0, 0, 0));
  auto call = Start(channel);
  AwaitCalls(channel, {1, 0, 0});
  go = true;
  AwaitCalls(channel, {0, 1, 0});
  const MethodCounts counts = counters->Snapshot().at("/echo.Echo/Unary");
  EXPECT_EQ(counts.calls, 1);
  EXPECT_EQ(counts.attempts, 2);
  EXPECT_EQ(counts.failed_attempts, 1);
  context_.TryCancel();
  call.get();
  EXPECT_THAT(CallsOf(channel), ElementsAre(0, 0, 0));
}

TEST(Snapshot, ShowsAnOutageWhileItsCallsAreHeld) {
  Server server({Answer()});
  server.Stop();
  const auto journal = std::make_shared<Journal>();
  const auto counters = std::make_shared<Counters>();
  CircuitBreaker breaker;
  breaker.hold_for = Hours(1);
  const ChannelPtr channel = server.Connect(RecommendedOptions()
                                                .SetCircuitBreaker(breaker)
                                                .AddObserver(journal)
                                                .AddObserver(counters));
  auto call = InBackground([&] { return CallUnary(channel); });
  Await([&] { return SnapshotOf(*channel).value().health == Health::kHolding; },
        "the outage");
  AwaitCalls(channel, {0, 0, 1});
  Await([&] { return journal->events > 1; }, "the hold");
  EXPECT_THAT(
      PrintToString(SnapshotOf(*channel).value()),
      HasSubstr(server.address() +
                " is holding\n  calls: 0 in flight, 0 in backoff, 1 held\n"
                "  budget: 100% left\n  config: code, version 1, since 2"));
  EXPECT_THAT(
      PrometheusText(*counters),
      AllOf(HasSubstr(R"(holds_total{grpc_method="echo.Echo/Unary"} 1)"),
            HasSubstr(server.address() + R"(",phase="held"} 1)")));
  server.Start();
  EXPECT_EQ(call.get().reply, "hi");
  // The attempt that found no connection is the one that is later sent.
  EXPECT_EQ(journal->lines.at(0), "start 1");
  EXPECT_EQ(journal->lines.at(1), "held before 1");
  EXPECT_EQ(counters->Snapshot().at("/echo.Echo/Unary").attempts, 1);
}

TEST(Snapshot, ShowsTheBudgetTheKillSwitchAndTheLiveConfig) {
  const TemporaryFolder folder;
  Server server({Fail()});
  LiveOptions live(Options(MaxTries(2)).SetBudget(Budget::Tokens(10, 1)));
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  CallUnary(channel);
  EXPECT_DOUBLE_EQ(SnapshotOf(*channel).value().budget_left.value(), 0.6);
  const std::string path = folder.Write("retry.json", "{}");
  ASSERT_TRUE(live.Reload(path).ok());
  live.SetRetriesEnabled(false);
  const ChannelSnapshot after = SnapshotOf(*channel).value();
  EXPECT_EQ(after.config_source, path);
  EXPECT_EQ(after.config_version, 2);
  EXPECT_FALSE(after.budget_left.has_value());
  EXPECT_FALSE(after.retries_enabled);
}

TEST(Snapshot, ListsOnlyLiveChannelsThatHaveTheLibrary) {
  Server server({Answer()});
  const auto listed = [&] {
    const std::vector<ChannelSnapshot> all = SnapshotChannels();
    return std::count_if(all.begin(), all.end(), [&](const auto& each) {
      return each.target == "dns:///" + server.address();
    });
  };
  ChannelPtr channel = server.ConnectBare();
  EXPECT_FALSE(SnapshotOf(*channel).has_value());
  ASSERT_TRUE(Attach(*channel, Never()).ok());
  EXPECT_EQ(listed(), 1);
  channel.reset();
  EXPECT_EQ(listed(), 0);
}

TEST(Snapshot, NeverDestroysAnObserver) {
  struct Mortal final : Observer {
    explicit Mortal(std::thread::id owner) : owner(owner) {}
    ~Mortal() override { EXPECT_EQ(std::this_thread::get_id(), owner); }
    const std::thread::id owner;
  };
  LiveOptions live{Options(Never())};
  const auto channel = CreateChannel(ReservedPort().address(),
                                     grpc::InsecureChannelCredentials(), live);
  std::atomic<bool> done{false};
  std::thread scraper([&] {
    while (!done) SnapshotChannels();
  });
  for (int i = 0; i < 2000; ++i) {
    live.Replace(Options(Never()).AddObserver(
        std::make_shared<Mortal>(std::this_thread::get_id())));
  }
  done = true;
  scraper.join();
}

// gRPC forgets the peer at a cancel, and then gives the channel's target.
TEST(Peer, OfACancelledAttemptIsEmpty) {
  Server server({[](Exchange& exchange) {
    exchange.SendHeaders();
    return exchange.AwaitCancel();
  }});
  const ChannelPtr channel = server.Connect(MaxTries(2));
  grpc::ClientContext context;
  const CallScope scope(context);
  const auto stream = Open(Kind::kDownload, Api::kBlocking, channel, context);
  ASSERT_TRUE(stream->AwaitHeaders());
  context.TryCancel();
  EXPECT_EQ(stream->Finish().code(), grpc::CANCELLED);
  EXPECT_EQ(scope.record().attempts.at(0).peer, "");
}

TEST(Peer, IsEmptyWithNoConnection) {
  Server server({Answer()});
  server.Stop();
  EXPECT_EQ(RecordOfCall(server.Connect(Never())).attempts.at(0).peer, "");
}

}  // namespace
}  // namespace grpc_retry::test
