// Rules that code and a config file both have a hand in.
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

const std::string kFourTries = WithPolicy(
    R"("maxAttempts": 4, "constantBackoff": "0s",
       "retryableStatusCodes": ["UNAVAILABLE"])");

int AttemptsOfACall(const Server& server, const ChannelPtr& channel,
                    Kind kind) {
  const int before = server.attempts();
  grpc::ClientContext context;
  RunStream(kind, Api::kBlocking, channel, context, {"a"});
  return server.attempts() - before;
}

TEST(Amend, SurvivesReloadAndReplaceOnAChannelInUse) {
  const TemporaryFolder folder;
  Server server({Fail()});
  LiveOptions live(Parsed(kFourTries));
  const ChannelPtr channel =
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(), live);
  live.Amend("echo.Echo", "Upload", [](Rule& rule) { rule.policy = Never(); });
  EXPECT_EQ(AttemptsOfACall(server, channel, Kind::kUpload), 1);

  ASSERT_TRUE(live.Reload(folder.Write("a.json", kFourTries)).ok());
  EXPECT_THAT(live.Get().warnings(), IsEmpty());
  EXPECT_EQ(AttemptsOfACall(server, channel, Kind::kUpload), 1);
  EXPECT_EQ(AttemptsOfACall(server, channel, Kind::kDownload), 4);

  live.Replace(MaxTries(2));
  EXPECT_EQ(AttemptsOfACall(server, channel, Kind::kUpload), 1);
  EXPECT_EQ(AttemptsOfACall(server, channel, Kind::kDownload), 2);
}

TEST(Amend, ReachesEveryMethodOfAServiceAndNoOther) {
  LiveOptions live(
      Options(MaxTries(2)).SetMethodRule("a.B", "Own", MaxTries(7)));
  live.Amend("a.B", "", [](Rule& rule) { rule.at_most_once = true; });
  const Options options = live.Get();
  EXPECT_TRUE(options.FindRule("a.B", "Own").value().at_most_once);
  EXPECT_TRUE(options.FindRule("a.B", "Other").value().at_most_once);
  EXPECT_FALSE(options.FindRule("a.C", "Own").value().at_most_once);
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/a.B/Own")), 7u);
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/a.B/Other")), 2u);
}

TEST(Amend, OfEveryMethodLiftsNoNarrowerGuard) {
  Rule write(MaxTries(3));
  write.at_most_once = true;
  Options options = RecommendedOptions()
                        .SetMethodRule("a.B", "Before", Never())
                        .SetServiceRule("a.Writes", write)
                        .Amend("", "", [](Rule& rule) { rule = MaxTries(8); })
                        .SetMethodRule("a.B", "After", Never());
  EXPECT_EQ(AttemptsUnder(RuleIn(options)), 8u);
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/a.B/Before")), 1u);
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/a.B/After")), 1u);
  EXPECT_TRUE(RuleIn(options, "/a.Writes/C")->at_most_once);

  options.Amend("a.B", "After", [](Rule& rule) { rule = MaxTries(2); });
  EXPECT_EQ(AttemptsUnder(RuleIn(options, "/a.B/After")), 2u);
}

TEST(Amend, OfThePresetDeclaresNothingOnceAReloadHasRemovedThePreset) {
  const TemporaryFolder folder;
  LiveOptions live(RecommendedOptions());
  live.Amend("", "", [](Rule& rule) { rule.policy = MaxTries(8); });
  ASSERT_TRUE(live.Reload(folder.Write("a.json", "{}")).ok());
  EXPECT_EQ(RepeatabilityIn(live.Get()), Repeatability::kUndeclared);
  live.Replace(Options());
  EXPECT_EQ(RepeatabilityIn(live.Get()), Repeatability::kUndeclared);
}

TEST(Amend, StartsFromOneAttemptWhereThereIsNoRule) {
  LiveOptions live((Options()));
  EXPECT_FALSE(live.Get().FindRule("a.B", "C").has_value());
  live.Amend("a.B", "C", [](Rule& rule) { rule.timeout = Seconds(1); });
  live.Amend("a.B", "D", [](Rule& rule) { rule.timeout = Seconds(1); });
  live.Amend("a.B", "D", [](Rule& rule) { rule.policy = MaxTries(3); });
  const Options options = live.Get();
  EXPECT_EQ(RuleIn(options)->timeout, Seconds(1));
  EXPECT_EQ(AttemptsUnder(RuleIn(options)), 1u);
  EXPECT_TRUE(RuleIn(options, "/a.B/D")->codes.Contains(grpc::UNAVAILABLE));
}

TEST(Amend, IsMadeOnceWhenTheOptionsInForceArePutBack) {
  Rule rule(MaxTries(2));
  rule.timeout = Seconds(1);
  LiveOptions live(rule);
  for (const char* service : {"", "a.B"}) {
    live.Amend(service, "", [](Rule& rule) { rule.timeout *= 2; });
  }
  live.Replace(live.Get());
  EXPECT_EQ(live.Get().FindRule("a.B", "C").value().timeout, Seconds(4));
  EXPECT_EQ(live.Get().FindRule("", "").value().timeout, Seconds(2));
  EXPECT_EQ(LiveOptions(live.Get()).Get().FindRule("a.B", "").value().timeout,
            Seconds(4));
}

TEST(Amend, OfTheCodesHoldsWhenThePolicyIsAmendedLater) {
  Options options;
  options.Amend("a.B", "C", [](Rule& rule) { rule.codes = {grpc::ABORTED}; })
      .Amend("a.B", "C", [](Rule& rule) { rule.policy = MaxTries(3); });
  EXPECT_EQ(AttemptsUnder(RuleIn(options)), 3u);
  EXPECT_TRUE(RuleIn(options)->codes.Contains(grpc::ABORTED));
  EXPECT_FALSE(RuleIn(options)->codes.Contains(grpc::UNAVAILABLE));
}

TEST(Amend, OfThePolicyHoldsWhenTheFileGainsAnEntryWithOnlyATimeout) {
  const TemporaryFolder folder;
  Server server({Fail()});
  LiveOptions live(Parsed("{}"));
  live.Amend("echo.Echo", "", [](Rule& rule) { rule.policy = MaxTries(3); });
  ASSERT_TRUE(
      live.Reload(folder.Write("a.json", WithEntry(R"("timeout": "99s")")))
          .ok());
  EXPECT_EQ(AttemptsOfACall(server, server.Connect(live.Get()), Kind::kUpload),
            3);
}

TEST(Amend, OfOptionsIsMadeOnceOnEveryRuleUntilTheyAreReplaced) {
  const TemporaryFolder folder;
  const auto add = [](Rule& rule) { rule.wait_for_connection += Seconds(1); };
  LiveOptions live(
      Options().Amend("a.B", "", add).SetMethodRule("a.B", "C", MaxTries(2)));
  const auto seconds = [&] {
    return live.Get().FindRule("a.B", "C").value().wait_for_connection /
           Seconds(1);
  };
  EXPECT_EQ(seconds(), 1);
  live.Amend("a.B", "C", add);
  live.Replace(live.Get());
  EXPECT_EQ(seconds(), 2);
  ASSERT_TRUE(live.Reload(folder.Write("a.json", kFourTries)).ok());
  EXPECT_EQ(seconds(), 2);
  live.Replace(MaxTries(2));
  EXPECT_EQ(seconds(), 1);
}

TEST(Reload, KeepsWhatSetIdempotentDeclared) {
  const TemporaryFolder folder;
  LiveOptions live(Parsed("{}").SetIdempotent("a.B", "C"));
  ASSERT_TRUE(
      live.Reload(folder.Write("a.json", R"({"preset": "recommended"})")).ok());
  EXPECT_EQ(RepeatabilityIn(live.Get()), Repeatability::kRepeatable);
  EXPECT_EQ(RepeatabilityIn(live.Get(), "/a.B/D"), Repeatability::kUndeclared);
}

TEST(Amend, LosesNothingToAnotherThread) {
  LiveOptions live(MaxTries(2));
  const auto amend = [&] {
    for (int i = 0; i < 50; ++i) {
      live.Amend("a.B", "C",
                 [](Rule& rule) { rule.wait_for_connection += Seconds(1); });
      live.Replace(MaxTries(3));
    }
  };
  auto other = InBackground(amend);
  amend();
  other.get();
  EXPECT_EQ(live.Get().FindRule("a.B", "C").value().wait_for_connection,
            Seconds(100));
}

TEST(Reload, WarnsOfEachRuleFromCodeThatItDrops) {
  const TemporaryFolder folder;
  LiveOptions live(Parsed(R"({"preset": "recommended"})")
                       .SetMethodRule("a.B", "Write", MaxTries(2)));
  ASSERT_TRUE(live.Reload(folder.Write("a.json", kFourTries)).ok());
  const Options options = live.Get();
  EXPECT_THAT(options.warnings(),
              ElementsAre(HasSubstr(R"(code had set for "a.B/Write")")));
}

TEST(Reload, KeepsEachGuardFromCodeHoweverOftenItRuns) {
  const TemporaryFolder folder;
  Rule write(MaxTries(7));
  write.at_most_once = true;
  LiveOptions live(Parsed("{}")
                       .SetMethodRule("a.B", "Never", Never())
                       .SetMethodRule("a.B", "Write", write));
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(live.Reload(folder.Write("a.json", kFourTries)).ok());
    const Options options = live.Get();
    EXPECT_THAT(options.warnings(), IsEmpty());
    EXPECT_EQ(AttemptsUnder(RuleIn(options, "/a.B/Never")), 1u);
    EXPECT_EQ(AttemptsUnder(RuleIn(options, "/a.B/Write")), 7u);
    EXPECT_TRUE(RuleIn(options, "/a.B/Write")->at_most_once);
    EXPECT_EQ(AttemptsUnder(RuleIn(options)), 4u);
  }
}

TEST(Reload, PutsAGuardOnEachNewEntryThatWouldHideIt) {
  const TemporaryFolder folder;
  const auto naming = [](const std::string& names) {
    return R"({"methodConfig": [{"timeout": "3s", "hedgingPolicy": {"maxAttempts": 4}, "name": [)" +
           names + "]}]}";
  };
  const std::string get = R"({"service": "a.B", "method": "Get"})";
  LiveOptions live(Parsed(naming(get)).SetServiceRule("a.B", Never()));
  const std::string path = folder.Write(
      "a.json", naming(get + R"(, {"service": "a.B", "method": "C"})"));
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(live.Reload(path).ok());
    const Options options = live.Get();
    EXPECT_EQ(AttemptsUnder(RuleIn(options)), 1u);
    EXPECT_FALSE(RuleIn(options)->hedging);
    EXPECT_EQ(RuleIn(options)->timeout, Seconds(3));
    EXPECT_THAT(options.warnings(),
                ElementsAre(HasSubstr(R"("a.B/C" is not used)")));
    // The guard never covered this one.
    EXPECT_EQ(AttemptsUnder(RuleIn(options, "/a.B/Get")), 4u);
  }
}

TEST(IdempotencyLevel, DecidesWhichMethodsAreSentAgain) {
  Server server({Fail()});
  for (const Options& options :
       {Options(MaxTries(4)).SetUseIdempotencyLevel(true),
        Parsed(R"({"useIdempotencyLevel": true, )" + kFourTries.substr(1))}) {
    const ChannelPtr channel = server.Connect(options);
    EXPECT_EQ(AttemptsOfACall(server, channel, Kind::kDownload), 4);
    EXPECT_EQ(AttemptsOfACall(server, channel, Kind::kUpload), 1);
    EXPECT_EQ(RecordOfCall(channel).summary.value().stop_reason,
              StopReason::kAtMostOnce);
  }
}

TEST(IdempotencyLevel, FromCodeSurvivesAReload) {
  const TemporaryFolder folder;
  Server server({Fail()});
  LiveOptions live(Parsed(kFourTries).SetUseIdempotencyLevel(true));
  ASSERT_TRUE(live.Reload(folder.Write("a.json", kFourTries)).ok());
  EXPECT_EQ(AttemptsOfACall(server, server.Connect(live.Get()), Kind::kUpload),
            1);
}

TEST(IdempotencyLevel, DecidesWhichMethodsAreHedged) {
  Server server({Stall()});
  Rule rule = Hedged({2, absl::ZeroDuration(), {}});
  rule.timeout = Milliseconds(50);
  const ChannelPtr channel =
      server.Connect(Options(rule).SetUseIdempotencyLevel(true));
  EXPECT_EQ(RecordOfCall(channel).summary.value().hedges, 0);

  Server slow({Stall(), Answer()});
  rule.timeout = absl::InfiniteDuration();
  EXPECT_EQ(AttemptsOfACall(
                slow, slow.Connect(Options(rule).SetUseIdempotencyLevel(true)),
                Kind::kDownload),
            2);
}

}  // namespace
}  // namespace grpc_retry::test
