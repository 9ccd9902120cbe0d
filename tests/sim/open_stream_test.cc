#include "tests/sim/open_stream.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/process.h"

namespace grpc_retry::sim {
namespace {

using absl::Hours;
using absl::Milliseconds;
using absl::Minutes;
using absl::Seconds;

Rule Resumable(const Policy& policy) {
  Rule rule(policy);
  rule.resume = ResumeAfterLastPayload();
  return rule;
}

Options PresetWith(const Rule& rule) {
  return RecommendedOptions().SetChannelRule(rule);
}

// Sends the headers and `messages`, `gap` apart, and then ends with `code`.
Script Sends(int messages, grpc::StatusCode code = grpc::UNAVAILABLE,
             absl::Duration gap = {}) {
  Script script;
  script.sends_headers = true;
  script.messages = messages;
  script.gap = gap;
  script.code = code;
  return script;
}

// Plays `script` for `attempts`, and then ends the stream well.
OpenStream::Plan Repeats(const Script& script, int attempts) {
  return {[=](int n) { return n <= attempts ? script : Sends(0, grpc::OK); }};
}

// Runs one stream, and returns when each attempt ended, in milliseconds.
class OneStream : public testing::Test {
 protected:
  std::vector<double> Run(const Options& options, OpenStream::Plan plan) {
    std::vector<double> ends;
    stream_.reset();
    channel_.emplace(options);
    plan.after_attempt = [&, also = plan.after_attempt](int attempt) {
      ends.push_back(absl::ToDoubleMilliseconds(channel_->now()));
      also(attempt);
    };
    stream_.emplace(*channel_, plan);
    channel_->world.Run();
    EXPECT_STREQ(channel_->world.failure(), nullptr);
    return ends;
  }

  std::optional<StreamChannel> channel_;
  std::optional<OpenStream> stream_;
};

// However a stream breaks and resumes, the account gains only what its
// successes return. So it cannot hide the failures of other calls.
TEST(Tokens, AreConserved) {
  constexpr double kTokens = 1000, kReturned = 0.001;
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    Random random(seed);
    StreamChannel channel(Options(Resumable(MaxTries(Constant(Seconds(1)), 99)))
                              .SetBudget(Budget::Tokens(kTokens, kReturned)),
                          seed);
    internal::BudgetAccount& account = *channel.rules.Current()->account;
    for (int i = 0; i < 100; ++i) account.RecordFailure();
    OpenStream::Plan plan{[&](int attempt) {
      if (attempt > 40) return Sends(1, grpc::OK);
      Script script = Sends(random.Below(3), grpc::UNAVAILABLE,
                            random.Pick({Seconds(0), Seconds(2)}));
      script.sends_headers = random.OneIn(2);
      return script;
    }};
    const OpenStream stream(channel, plan);
    channel.world.Run();
    ASSERT_EQ(stream.code(), grpc::OK);
    const double gained = *account.share_of_tokens() * kTokens - 900;
    ASSERT_LE(gained, stream.attempts() * kReturned + 1e-9) << seed;
    ASSERT_GE(gained, -stream.attempts()) << seed;
  }
}

TEST_F(OneStream, ThatIsQuietOutlastsAProxyThatCutsItBeforeAnyHeaders) {
  Script cut;
  cut.latency = Seconds(1.5);
  cut.code = grpc::UNAVAILABLE;
  cut.is_cut = true;
  cut.error_message = "Received http2 header with status: 504";
  EXPECT_EQ(
      Run(PresetWith(Resumable(DefaultPolicy())), Repeats(cut, 50)).size(),
      51u);
  // A handler that passes on that text gets no more than the policy allows.
  cut.is_cut = false;
  EXPECT_EQ(
      Run(PresetWith(Resumable(DefaultPolicy())), Repeats(cut, 50)).size(), 5u);
}

TEST_F(OneStream, ProgressRefillsTheWaitForTheConnection) {
  Rule rule = Resumable(MaxTries(2));
  rule.wait_for_connection = Seconds(10);
  OpenStream::Plan plan = Repeats(Sends(1), 20);
  plan.after_attempt = [&](int) { channel_->DisconnectFor(Seconds(9)); };
  EXPECT_EQ(Run(rule, plan).size(), 21u);
  EXPECT_EQ(stream_->code(), grpc::OK);
}

TEST_F(OneStream, ProgressCountsAsASuccessForTokens) {
  const Options options = Options(Resumable(Constant(Milliseconds(10))))
                              .SetBudget(Budget::Tokens(10, 0.1));
  // It never has to wait, either.
  EXPECT_EQ(Run(options, Repeats(Sends(200), 50)).back(), 500);
  EXPECT_EQ(stream_->messages_read(), 10'000);
}

TEST_F(OneStream, OnlyOneThatHasMadeProgressWaitsForAnEmptyBudget) {
  const Options options =
      Options(Resumable(MaxTries(2))).SetBudget(Budget::Ratio(0, 0));
  EXPECT_THAT(Run(options, Repeats(Sends(0), 1)), testing::ElementsAre(0));
  EXPECT_EQ(stream_->code(), grpc::UNAVAILABLE);

  const double resumed = Run(options, Repeats(Sends(1), 1)).at(1);
  EXPECT_THAT(resumed, testing::AllOf(testing::Ge(1000), testing::Le(2000)));
  EXPECT_EQ(stream_->code(), grpc::OK);
}

TEST_F(OneStream, HeadersAndASecondUpAreProgress) {
  const auto lasts = [](int ms) {
    return Repeats(Sends(0, grpc::UNAVAILABLE, Milliseconds(ms)), 9);
  };
  EXPECT_EQ(Run(Resumable(MaxTries(3)), lasts(1000)).size(), 10u);
  EXPECT_EQ(Run(Resumable(MaxTries(3)), lasts(999)).size(), 3u);
  // With no hook, the request may be work that must not be repeated for ever.
  EXPECT_EQ(Run(MaxTries(3), lasts(1000)).size(), 3u);

  Script headless;
  headless.latency = Hours(1);
  headless.code = grpc::UNAVAILABLE;
  EXPECT_EQ(Run(Resumable(MaxTries(3)), Repeats(headless, 9)).size(), 3u);
}

TEST_F(OneStream, HeartbeatRestartsTheBackoffOnlyIfTheAttemptStayedUp) {
  const Rule rule = Resumable(MaxTries(Backoff(Milliseconds(100), 2), 2));
  OpenStream::Plan plan{[](int attempt) {
    if (attempt == 4) return Sends(1, grpc::UNAVAILABLE, Milliseconds(500));
    return Sends(1, attempt < 6 ? grpc::UNAVAILABLE : grpc::OK);
  }};
  plan.verdict = Verdict::kDropAsProgress;
  EXPECT_THAT(Run(rule, plan),
              testing::ElementsAre(0, 100, 300, 1700, 1800, 2000));
}

TEST_F(OneStream, HeartbeatsDoNotRenewAServersRightToNoDelay) {
  Script script = Sends(1);
  script.pushback_ms = 0;
  OpenStream::Plan plan = Repeats(script, 9);
  plan.verdict = Verdict::kDropAsProgress;
  EXPECT_EQ(Run(Resumable(Constant(Seconds(1))), plan).back(), 6000);
}

TEST_F(OneStream, PausedReaderCostsNoTryAndNoTime) {
  const Rule rule = Resumable(MaxElapsed(MaxTries(3), Seconds(5)));
  OpenStream::Plan plan{[](int attempt) {
    return attempt == 1 ? Sends(64)
                        : Sends(0, attempt < 3 ? grpc::UNAVAILABLE : grpc::OK);
  }};
  plan.pause = [first = true]() mutable {
    return Seconds(std::exchange(first, false) ? 30 : 0);
  };
  EXPECT_THAT(Run(rule, plan), testing::ElementsAre(0, 30'000, 30'000));
  EXPECT_EQ(stream_->code(), grpc::OK);
}

TEST_F(OneStream, IdleTimeoutRunsFromEachMessage) {
  Rule rule = Resumable(MaxTries(2));
  rule.idle_timeout = Seconds(10);
  EXPECT_THAT(Run(rule, Repeats(Sends(5, grpc::OK, Seconds(9)), 1)),
              testing::ElementsAre(54'000));

  // It then waits for a half-close that never comes.
  Script stalls = Sends(2, grpc::OK, Seconds(9));
  stalls.awaits_close = true;
  EXPECT_THAT(Run(rule, Repeats(stalls, 2)),
              testing::ElementsAre(28'000, 56'000, 56'000));
  EXPECT_EQ(stream_->messages_read(), 4);
}

TEST_F(OneStream, SilenceIsNotProgress) {
  Rule rule = Resumable(MaxTries(3));
  rule.idle_timeout = Seconds(10);
  const OpenStream::Plan silent = Repeats(Sends(1, grpc::OK, Hours(1)), 9);
  EXPECT_THAT(Run(rule, silent), testing::ElementsAre(10'000, 20'000, 30'000));
  EXPECT_EQ(stream_->code(), grpc::DEADLINE_EXCEEDED);
  rule.attempt_timeout = Seconds(20);
  EXPECT_EQ(Run(rule, silent).back(), 60'000);
}

TEST_F(OneStream, PausedReaderIsNotSilence) {
  Rule rule = Resumable(MaxTries(2));
  rule.idle_timeout = Seconds(1);
  OpenStream::Plan plan = Repeats(Sends(200, grpc::OK), 1);
  plan.pause = [] { return Minutes(1); };
  EXPECT_EQ(Run(rule, plan).size(), 1u);
  EXPECT_EQ(stream_->messages_read(), 200);
}

TEST_F(OneStream, OkIsFollowedWithBackoffUntilThePolicyStops) {
  Rule rule = Resumable(MaxTries(Backoff(Milliseconds(100), 2), 3));
  rule.resume_after_ok = true;
  EXPECT_THAT(Run(rule, Repeats(Sends(1, grpc::OK), 3)),
              testing::ElementsAre(0, 100, 200, 300, 500));
  EXPECT_EQ(stream_->code(), grpc::OK);
  rule.at_most_once = true;
  EXPECT_EQ(Run(rule, Repeats(Sends(1, grpc::OK), 3)).size(), 1u);
}

TEST_F(OneStream, OutlastsAnOpenCircuitForAsLongAsItsPolicyAllows) {
  OpenStream::Plan plan = Repeats(Sends(1), 1);
  plan.after_attempt = [&](int attempt) {
    if (attempt == 1) channel_->DisconnectFor(Minutes(10));
  };
  Run(PresetWith(Resumable(Constant(Seconds(1)))), plan);
  EXPECT_EQ(stream_->code(), grpc::OK);
  EXPECT_LT(Run(PresetWith(Resumable(DefaultPolicy())), plan).back(), 60'000);
  EXPECT_EQ(stream_->code(), grpc::UNAVAILABLE);
}

// Breaks 1,000 quiet watches at one instant, and returns how long each took to
// be resumed, in order. The channel stays connected, as it does to a proxy.
std::vector<absl::Duration> BreakWatches(const Options& options) {
  StreamChannel channel(options);
  std::vector<absl::Duration> waits;
  std::deque<OpenStream> watches;
  for (int i = 0; i < 1000; ++i) {
    watches.emplace_back(channel, OpenStream::Plan{[&](int attempt) {
                           if (attempt == 1)
                             return Sends(0, grpc::UNAVAILABLE, Minutes(1));
                           waits.push_back(channel.now() - Minutes(1));
                           return Sends(0, grpc::OK, Hours(1));
                         }});
  }
  channel.world.Run();
  for (const OpenStream& watch : watches) EXPECT_EQ(watch.code(), grpc::OK);
  return waits;
}

TEST(ManyWatches, AllResumeUnderThePresetSpreadOverTenSeconds) {
  const auto waits = BreakWatches(PresetWith(Resumable(DefaultPolicy())));
  ASSERT_EQ(waits.size(), 1000u);
  EXPECT_GT(waits[500], Seconds(1));
  EXPECT_LT(waits.back(), Seconds(10));
}

TEST(ManyWatches, AllResumeUnderTokens) {
  const auto waits = BreakWatches(
      Options(Resumable(DefaultPolicy())).SetBudget(Budget::Tokens(10, 0.1)));
  ASSERT_EQ(waits.size(), 1000u);
  EXPECT_LT(waits.back(), Seconds(10));
}

TEST(ManyWatches, AllResumeAfterTheirFailedRetriesHaveSpentEveryToken) {
  StreamChannel channel(Options(Resumable(Constant(Seconds(1))))
                            .SetBudget(Budget::Tokens(10, 0.1)));
  std::deque<OpenStream> watches;
  for (int i = 0; i < 200; ++i) {
    watches.emplace_back(channel, OpenStream::Plan{[&](int attempt) {
                           if (attempt == 1) return Sends(1);
                           return channel.now() < Minutes(1)
                                      ? Sends(0)
                                      : Sends(0, grpc::OK, Hours(1));
                         }});
  }
  channel.world.Run();
  int attempts = 0;
  for (const OpenStream& watch : watches) {
    EXPECT_EQ(watch.code(), grpc::OK);
    attempts += watch.attempts();
  }
  // Three attempts each, and four a second during the outage.
  EXPECT_LE(attempts, 3 * 200 + 4 * 60);
  EXPECT_LT(channel.now(), Hours(1) + Minutes(1) + Seconds(10));
}

TEST(OneYear, OfOutagesStallsAndPausesLosesNothingAndKeepsNothing) {
  constexpr absl::Duration kYear = Hours(365 * 24);
  Rule rule = Resumable(FullJitter(Backoff(Seconds(1), Minutes(5), 2)));
  rule.idle_timeout = Minutes(30);
  rule.wait_for_connection = Minutes(1);
  rule.resume_after_ok = true;
  StreamChannel channel(PresetWith(rule));
  Random& random = channel.world.random();

  OpenStream::Plan plan{[&](int /*attempt*/) {
    if (channel.now() >= kYear) return Sends(0, grpc::NOT_FOUND);
    if (random.OneIn(4)) return Sends(0);
    Script script = Sends(random.Pick({0, 1, 5, 5, 100}),
                          random.Pick({grpc::UNAVAILABLE, grpc::OK}),
                          Minutes(random.Pick({0, 1, 10})));
    script.awaits_close = random.OneIn(5);  // A stall.
    return script;
  }};
  plan.pause = [&] { return Hours(random.OneIn(500) ? 12 : 0); };
  plan.after_attempt = [&](int /*attempt*/) {
    if (channel.connection.is_up() && random.OneIn(4)) {
      channel.DisconnectFor(Seconds(random.Pick({1, 30, 600, 7200})));
    }
  };
  const OpenStream stream(channel, plan);
  std::vector<int64_t> heap(12);
  for (int month = 0; month < 12; ++month) {
    channel.world.Schedule(Instant(kYear * (month + 1) / 12), [&, month] {
      heap[month] = test::CurrentUsage().heap_bytes;
    });
  }
  channel.world.Run();

  EXPECT_STREQ(channel.world.failure(), nullptr);
  EXPECT_EQ(stream.code(), grpc::NOT_FOUND);
  EXPECT_GT(stream.attempts(), 5000);
  EXPECT_GT(stream.messages_read(), 50'000);
  // A full window of unread messages takes this much.
  EXPECT_LT(*std::max_element(heap.begin(), heap.end()) - heap.front(), 40'000);
  RecordProperty("attempts", stream.attempts());
  RecordProperty("messages", stream.messages_read());
  RecordProperty("heap_growth", std::to_string(heap.back() - heap.front()));
}

}  // namespace
}  // namespace grpc_retry::sim
