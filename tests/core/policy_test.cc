#include <algorithm>
#include <climits>
#include <cmath>
#include <set>

#include "tests/core/common.h"
#include "tests/core/contention.h"

namespace grpc_retry::test {
namespace {

constexpr absl::Duration kCentury = Hours(876600);

// Many draws of the delay after one attempt, in order.
std::vector<absl::Duration> Draws(const Policy& policy, int attempts = 1,
                                  int count = 10000) {
  SeededRandom random(1);
  const absl::Status error = absl::UnavailableError("");
  std::vector<absl::Duration> draws(count);
  for (absl::Duration& draw : draws) {
    draw =
        policy.Decide({attempts, attempts - 1, {}, {}, error, random}).delay();
  }
  std::sort(draws.begin(), draws.end());
  return draws;
}

// Every draw is in the range, and both ends are approached to within 1%.
void ExpectFills(const std::vector<absl::Duration>& draws, absl::Duration low,
                 absl::Duration high) {
  const absl::Duration near = (high - low) / 100;
  EXPECT_THAT(draws.front(), Within(low, low + near));
  EXPECT_THAT(draws.back(), Within(high - near, high));
}

TEST(Backoff, DoublesUntilTheCap) {
  EXPECT_THAT(
      Delays(Backoff(Seconds(1), Seconds(5), 2), 5),
      ElementsAre(Seconds(1), Seconds(2), Seconds(4), Seconds(5), Seconds(5)));
}

TEST(Backoff, TakesAFractionalFactor) {
  EXPECT_THAT(
      Delays(Backoff(Milliseconds(100), Seconds(60), 1.3), 3),
      ElementsAre(Milliseconds(100), Milliseconds(130), Milliseconds(169)));
}

TEST(Backoff, WithNoCapSaturatesAtACentury) {
  const auto delays = Delays(Backoff(Seconds(1), 10), 400);
  EXPECT_EQ(delays[6], Seconds(1000000));
  EXPECT_EQ(delays[399], kCentury);
}

TEST(Backoff, ClampsNumbersOutOfRange) {
  for (const double factor : {0.5, 0.0, -2.0, std::nan("")}) {
    EXPECT_THAT(Delays(Backoff(Seconds(1), Seconds(5), factor), 3),
                Each(Seconds(1)));
  }
  EXPECT_THAT(Delays(Backoff(Seconds(1), Seconds(5), HUGE_VAL), 2),
              ElementsAre(Seconds(1), Seconds(5)));
  EXPECT_THAT(Delays(Backoff(Seconds(9), Seconds(5), 2), 2), Each(Seconds(5)));
  EXPECT_THAT(Delays(Backoff(Seconds(-1), Seconds(5), 2), 2),
              Each(ZeroDuration()));
}

TEST(Backoff, ZeroAndOneNanosecondAreOrdinary) {
  EXPECT_THAT(Delays(Backoff(ZeroDuration(), 2), 2000), Each(ZeroDuration()));
  EXPECT_THAT(Delays(Backoff(Seconds(1), ZeroDuration(), 2), 2),
              Each(ZeroDuration()));
  EXPECT_THAT(Delays(Backoff(Nanoseconds(1), 2), 3),
              ElementsAre(Nanoseconds(1), Nanoseconds(2), Nanoseconds(4)));
  EXPECT_THAT(Delays(FullJitter(Backoff(Seconds(1), Nanoseconds(1), 2)), 50),
              Each(Within(ZeroDuration(), Nanoseconds(1))));
}

TEST(Constant, AlwaysWaitsTheSame) {
  EXPECT_THAT(Delays(Constant(Seconds(3)), 2),
              ElementsAre(Seconds(3), Seconds(3)));
  EXPECT_THAT(Delays(Constant(absl::InfiniteDuration()), 1),
              ElementsAre(kCentury));
}

TEST(Jitter, EachKindFillsItsRangeAtAnyAttempt) {
  const Policy capped = Backoff(Seconds(2), Seconds(30), 2);
  for (const int attempts : {5, 64, 1025, INT_MAX}) {
    SCOPED_TRACE(attempts);
    ExpectFills(Draws(FullJitter(capped), attempts), Seconds(0), Seconds(30));
    ExpectFills(Draws(EqualJitter(capped), attempts), Seconds(15), Seconds(30));
    ExpectFills(Draws(Jitter(capped, 0.1), attempts), Seconds(27), Seconds(30));
    ExpectFills(Draws(SpreadJitter(capped, 0.2), attempts), Seconds(24),
                Seconds(36));
    ExpectFills(Draws(AddedJitter(capped, Seconds(1)), attempts), Seconds(30),
                Seconds(31));
  }
}

TEST(Jitter, SpreadOfATenthStaysWithinATenth) {
  ExpectFills(Draws(SpreadJitter(Constant(Seconds(10)), 0.1)), Seconds(9),
              Seconds(11));
}

TEST(Jitter, AddedAmountNeverReachesItsLimit) {
  const auto draws = Draws(AddedJitter(Constant({}), Nanoseconds(3)));
  EXPECT_EQ(draws.front(), Nanoseconds(0));
  EXPECT_EQ(draws.back(), Nanoseconds(2));
}

TEST(Jitter, ZeroNegativeAndNanChangeNothing) {
  const Policy second = Constant(Seconds(1));
  for (const double fraction : {0.0, -1.0, std::nan("")}) {
    EXPECT_THAT(Delays(Jitter(second, fraction), 9), Each(Seconds(1)));
    EXPECT_THAT(Delays(SpreadJitter(second, fraction), 9), Each(Seconds(1)));
  }
  EXPECT_THAT(Delays(AddedJitter(second, Seconds(-1)), 9), Each(Seconds(1)));
  ExpectFills(Draws(Jitter(second, 7)), Seconds(0), Seconds(1));
}

TEST(Jitter, CallsThatShareAPolicyGetDifferentDelays) {
  const Policy policy = FullJitter(Constant(Hours(1000)));
  std::set<absl::Duration> delays;
  for (int call = 0; call < 100; ++call) delays.insert(Delays(policy, 1)[0]);
  EXPECT_THAT(delays, SizeIs(100));
}

TEST(Decorrelated, FirstDelayIsUpToThreeTimesTheBase) {
  ExpectFills(Draws(Decorrelated(Seconds(1), Seconds(60))), Seconds(1),
              Seconds(3));
}

TEST(Decorrelated, StaysBetweenTheBaseAndThreeTimesThePreviousDelay) {
  SeededRandom random(2);
  const auto delays =
      Delays(Decorrelated(Seconds(1), Seconds(20)), 999, random);
  for (size_t i = 1; i < delays.size(); ++i) {
    EXPECT_THAT(delays[i], Within(Seconds(1), 3 * delays[i - 1]));
  }
  EXPECT_EQ(*std::max_element(delays.begin(), delays.end()), Seconds(20));
}

TEST(MaxTries, CountsTheFirstAttempt) {
  EXPECT_THAT(Delays(MaxTries(Constant(Seconds(1)), 3), 9), SizeIs(2));
  EXPECT_THAT(Delays(MaxTries(3), 9), ElementsAre(Seconds(0), Seconds(0)));
  for (const int tries : {1, 0, -1, INT_MIN}) {
    EXPECT_THAT(Delays(MaxTries(tries), 9), IsEmpty());
  }
  EXPECT_THAT(Delays(Never(), 9), IsEmpty());
}

TEST(MaxElapsed, BeginsNoAttemptPastTheLimit) {
  EXPECT_THAT(Delays(MaxElapsed(Backoff(Seconds(1), 2), Seconds(10)), 9),
              ElementsAre(Seconds(1), Seconds(2), Seconds(4)));
}

TEST(MaxElapsed, BindsTheDelayOfAnOuterJitter) {
  const Policy limited = MaxElapsed(Constant(Seconds(1)), Seconds(2));
  SeededRandom random(3);
  EXPECT_THAT(Delays(AddedJitter(limited, Hours(100)), 9, random), IsEmpty());
}

TEST(DefaultPolicy, MakesFiveAttemptsWithFullJitter) {
  EXPECT_THAT(Delays(DefaultPolicy(), 9), SizeIs(4));
  ExpectFills(Draws(DefaultPolicy(), 4), Seconds(0), Milliseconds(800));
}

struct Linear : Policy::Interface {
  Decision Decide(const Failure& failure) const override {
    return Decision::RetryAfter(Seconds(failure.step + 1));
  }
  void Observe(Outcome /*outcome*/) const override { ++observed; }
  mutable int observed = 0;
};

TEST(UsersPolicy, ComposesWithEveryWrapperAndSeesEveryOutcome) {
  const auto linear = std::make_shared<Linear>();
  const Policy policy = MaxTries(
      MaxElapsed(AddedJitter(SpreadJitter(Jitter(Policy(linear), 0), 0), {}),
                 Hours(1)),
      3);
  EXPECT_THAT(Delays(policy, 9), ElementsAre(Seconds(1), Seconds(2)));
  EXPECT_EQ(linear->observed, 3);
}

TEST(AnyNesting, KeepsItsLimitsAndGivesFiniteDelays) {
  SeededRandom random(4);
  const std::vector<absl::Duration> times = {
      -Hours(1), {}, Nanoseconds(1), Seconds(1), absl::InfiniteDuration()};
  const std::vector<double> numbers = {-1, 0, 0.3, 2, 1e300, std::nan("")};
  const auto time = [&] { return times[random() % times.size()]; };
  const auto number = [&] { return numbers[random() % numbers.size()]; };
  const std::vector<std::function<Policy(Policy)>> wrappers = {
      [&](const Policy& inner) { return Jitter(inner, number()); },
      [&](const Policy& inner) { return SpreadJitter(inner, number()); },
      [&](const Policy& inner) { return AddedJitter(inner, time()); },
      [&](const Policy& inner) { return MaxElapsed(inner, time()); }};
  for (int round = 0; round < 2000; ++round) {
    const std::vector<Policy> bases = {
        Backoff(time(), time(), number()), Decorrelated(time(), time()),
        AdaptiveBackoff(time(), time()),
        ErrorCountBackoff(number(), time(), time(), 1).policy()};
    Policy policy = MaxTries(bases[round % bases.size()], 40);
    for (int i = 0; i < 3; ++i) policy = wrappers[random() % 4](policy);
    const auto delays = Delays(policy, 99, random);
    ASSERT_LE(delays.size(), 39U) << round;
    ASSERT_THAT(delays, Each(Within(ZeroDuration(), kCentury))) << round;
  }
}

TEST(Contention, MatchesThePublishedWritesWithinThreePercent) {
  const std::vector<double> published = {2426, 1846, 999, 813, 796};
  const std::vector<Strategy> strategies = ContentionStrategies();
  for (size_t i = 0; i < published.size(); ++i) {
    EXPECT_NEAR(SimulateContention(strategies[i].policy, 100).writes,
                published[i], 0.03 * published[i])
        << strategies[i].name;
  }
}

}  // namespace
}  // namespace grpc_retry::test
