// State that calls share. These also run under ThreadSanitizer.
#include <atomic>
#include <string>

#include "interceptor/src/base/per_method.h"
#include "interceptor/src/engine/budget_account.h"
#include "interceptor/src/engine/hedge_tuner.h"
#include "tests/core/common.h"

namespace grpc_retry::test {
namespace {

using internal::BudgetAccount;
using internal::HedgeTuner;

using internal::Instant;

constexpr Instant kStart(Seconds(1000000));

TEST(AdaptiveBackoff, DoublesOnFailureAndHalvesOnSuccessAcrossCalls) {
  const Policy policy = AdaptiveBackoff(Seconds(1), Seconds(16));
  EXPECT_THAT(Delays(policy, 3),
              ElementsAre(Seconds(1), Seconds(2), Seconds(4)));
  EXPECT_THAT(Delays(policy, 3),
              ElementsAre(Seconds(8), Seconds(16), Seconds(16)));
  for (int i = 0; i < 3; ++i) policy.Observe(Outcome::kSuccess);
  policy.Observe(Outcome::kPermanent);
  EXPECT_THAT(Delays(policy, 1), ElementsAre(Seconds(4)));
  for (int i = 0; i < 99; ++i) policy.Observe(Outcome::kSuccess);
  EXPECT_THAT(Delays(policy, 1), ElementsAre(Seconds(1)));
}

TEST(AdaptiveBackoff, LosesNoFailureBetweenThreads) {
  const Policy policy = AdaptiveBackoff(Nanoseconds(1), Hours(1));
  OnFourThreads([&] { Delays(policy, 10); });
  EXPECT_THAT(Delays(policy, 1), ElementsAre(Nanoseconds(1099511627776)));
}

TEST(ErrorCountBackoff, DrawsFromEachRangeAndThenWaitsTheMax) {
  const ErrorCountBackoff errors(2, Seconds(2), Seconds(64), 1);
  EXPECT_EQ(errors.DelayFor(0), ZeroDuration());
  SeededRandom random(1);
  for (int round = 0; round < 200; ++round) {
    const Policy fresh =
        ErrorCountBackoff(2, Seconds(2), Seconds(64), 1).policy();
    ASSERT_THAT(
        Delays(fresh, 7, random),
        ElementsAre(
            Within(Seconds(2), Seconds(4)), Within(Seconds(4), Seconds(8)),
            Within(Seconds(8), Seconds(16)), Within(Seconds(16), Seconds(32)),
            Within(Seconds(32), Seconds(64)), Seconds(64), Seconds(64)));
  }
  EXPECT_NE(errors.DelayFor(5, random), errors.DelayFor(5, random));
  EXPECT_EQ(errors.DelayFor(2147483647), Seconds(64));
}

TEST(ErrorCountBackoff, CountStopsAtItsTopAndRecoversByTheStep) {
  ErrorCountBackoff errors(2, Seconds(2), Seconds(64), 4);
  for (int i = 0; i < 20; ++i) errors.Increment();
  EXPECT_EQ(errors.count(), 6);
  errors.Decrement();
  EXPECT_EQ(errors.count(), 2);
  errors.policy().Observe(Outcome::kSuccess);
  EXPECT_EQ(errors.count(), 0);
}

TEST(ErrorCountBackoff, OneSuccessCanResetIt) {
  ErrorCountBackoff errors(2, Nanoseconds(1), Hours(1),
                           ErrorCountBackoff::kReset);
  OnFourThreads([&] { Delays(errors.policy(), 10); });
  EXPECT_EQ(errors.count(), 40);
  errors.Decrement();
  EXPECT_EQ(errors.count(), 0);
}

// How many retries the account pays for, each after a failure.
int Drain(BudgetAccount& account, Instant now = kStart) {
  int paid = 0;
  for (; account.RecordFailure(), account.TrySpend(now); ++paid) {
  }
  return paid;
}

TEST(Tokens, CountToThreeDecimals) {
  const auto account = BudgetAccount::Open(Budget::Tokens(10, 0.0019), nullptr);
  EXPECT_EQ(Drain(*account), 4);
  account->RecordFailure();
  for (int i = 0; i < 1000; ++i) account->RecordSuccess();
  EXPECT_FALSE(account->TrySpend(kStart));
  account->RecordSuccess();
  EXPECT_TRUE(account->TrySpend(kStart));
}

TEST(Tokens, ReloadKeepsTheShareThatIsLeft) {
  const auto before = BudgetAccount::Open(Budget::Tokens(10, 1), nullptr);
  for (int i = 0; i < 6; ++i) before->RecordFailure();
  const auto after = BudgetAccount::Open(Budget::Tokens(100, 1), before.get());
  for (int i = 0; i < 10; ++i) after->RecordSuccess();
  EXPECT_FALSE(after->TrySpend(kStart));  // 50 of 100.
  after->RecordSuccess();
  EXPECT_TRUE(after->TrySpend(kStart));
}

TEST(Tokens, LoseNoFailureBetweenThreads) {
  const auto account = BudgetAccount::Open(Budget::Tokens(1000, 1), nullptr);
  OnFourThreads([&] {
    for (int i = 0; i < 100; ++i) account->RecordFailure();
  });
  EXPECT_EQ(Drain(*account), 99);
}

TEST(Ratio, AllowsAShareOfRecentCallsAndAFloorThatRefills) {
  const auto account = BudgetAccount::Open(Budget::Ratio(0.1, 2), nullptr);
  for (int i = 0; i < 1000; ++i) account->RecordCall(kStart);
  EXPECT_EQ(Drain(*account), 110);
  EXPECT_EQ(Drain(*account, kStart + Seconds(4)), 0);
  EXPECT_EQ(Drain(*account, kStart + Seconds(5)), 10);
}

TEST(Ratio, ReloadGrantsNothingAnew) {
  const auto before = BudgetAccount::Open(Budget::Ratio(0, 2), nullptr);
  EXPECT_EQ(Drain(*before), 10);
  EXPECT_EQ(Drain(*BudgetAccount::Open(Budget::Ratio(0, 3), before.get())), 5);
}

TEST(Ratio, IsNeverOverspentBetweenThreads) {
  const auto account = BudgetAccount::Open(Budget::Ratio(0.25, 0), nullptr);
  OnFourThreads([&] {
    for (int i = 0; i < 1000; ++i) account->RecordCall(kStart);
  });
  std::atomic<int> paid{0};
  OnFourThreads([&] { paid += Drain(*account); });
  EXPECT_EQ(paid, 1000);
}

TEST(HedgeTuner, FollowsTheLatencyPercentile) {
  HedgeTuner tuner;
  EXPECT_EQ(tuner.delay(), absl::InfiniteDuration());
  for (int i = 1; i <= 1000; ++i) tuner.Record(Milliseconds(i), 0.05);
  EXPECT_EQ(tuner.delay(), Milliseconds(960));
  OnFourThreads([&] {
    for (int i = 0; i < 250; ++i) tuner.Record(Milliseconds(7), 0.05);
  });
  EXPECT_EQ(tuner.delay(), Milliseconds(7));
}

TEST(HedgeTuner, PaysForNoMoreThanTheExtraLoad) {
  HedgeTuner tuner;
  int hedges = 0;
  for (int call = 0; call < 1600; ++call) {
    tuner.Record(Seconds(1), 0.0625);
    hedges += tuner.TrySpend() ? 1 : 0;
  }
  EXPECT_EQ(hedges, 100);
}

TEST(PerMethod, ThreadsAgreeOnEachNamesValue) {
  internal::PerMethod<std::atomic<int>> counts;
  OnFourThreads([&] {
    for (int i = 0; i < 500; ++i) ++counts[std::to_string(i)];
  });
  for (int i = 0; i < 500; ++i) ASSERT_EQ(counts[std::to_string(i)], 4);
}

}  // namespace
}  // namespace grpc_retry::test
