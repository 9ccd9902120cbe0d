// Endless streams on real servers. The simulator has their laws.
#include "tests/calls/common.h"
#include "tests/support/proxy.h"

namespace grpc_retry::test {
namespace {

Rule Reopening() {
  Rule rule(MaxTries(3));
  rule.reopen =
      Reopen<echo::Note>([] { return std::vector{MakeNote("hello again")}; });
  return rule;
}

// It shows that it is there, and so is given the caller's writes at once.
Handler Greets(const Handler& then) {
  return [then](Exchange& exchange) {
    exchange.SendHeaders();
    return then(exchange);
  };
}

grpc::Status FailsAfterTwo(Exchange& exchange) {
  exchange.Read();
  exchange.Read();
  return {grpc::UNAVAILABLE, "restarting"};
}

FOR_EACH_STREAM(Reopened, Cases::kTcp, Kind::kUpload, Kind::kChat);

TEST_P(Reopened, IsAnOrdinaryStreamWhileNothingFails) {
  Server server({Answer()});
  EXPECT_THAT(Call(server.Connect(Reopening()), {"a", "b"}).replies,
              ElementsAre("a,b"));
}

TEST_P(Reopened, SendsItsOpeningAndThenOnlyWhatIsNewOrAskedFor) {
  for (const size_t resend_last : {0, 1}) {
    Server server({FailsAfterTwo, Greets(Answer())});
    Rule rule = Reopening();
    rule.reopen.resend_last = resend_last;
    grpc::ClientContext context;
    const CallScope scope(context);
    const ChannelPtr channel =
        server.Connect(RecommendedOptions().SetChannelRule(rule));
    const auto stream = Open(kind(), api(), channel, context);
    ASSERT_TRUE(stream->Write(MakeNote("a")) && stream->Write(MakeNote("b")));
    server.AwaitAttempts(2);
    ASSERT_TRUE(stream->Write(MakeNote("c")) && stream->Close());
    stream->ReadAll();
    EXPECT_TRUE(stream->Finish().status.ok());
    EXPECT_EQ(absl::StrJoin(server.visits().at(1).messages, ","),
              resend_last == 0 ? "hello again,c" : "hello again,b,c");
    EXPECT_EQ(scope.record().summary->reopenings, 1);
  }
}

TEST_P(Reopened, CountsTheWritesThatItDropsWhileItIsDown) {
  Server server({Greets(Answer())});
  server.Stop();
  Rule rule = Reopening();
  rule.wait_for_connection = Hours(1);
  rule.reopen.buffer_bytes = 512;
  rule.reopen.when_full = WhenFull::kDropOldest;
  const CallScope scope(context_);
  const auto stream = Start(server.Connect(rule));
  for (const char* text : {"a", "b", "c", "d", "e"})
    ASSERT_TRUE(stream->Write(MakeNote(text)));
  server.Start();
  stream->Close();
  stream->ReadAll();
  EXPECT_TRUE(stream->Finish().status.ok());
  EXPECT_THAT(server.visits().at(0).messages, ElementsAre("a", "e"));
  EXPECT_EQ(scope.record().summary->dropped_writes, 3);
}

TEST(ReopenedUpload, ThatFailsAfterItsLastWriteSaysSo) {
  Server server({Fail(), Answer()});
  grpc::ClientContext context;
  EXPECT_EQ(RunStream(Kind::kUpload, Api::kBlocking,
                      server.Connect(Reopening()), context, {"a"})
                .status.error_code(),
            grpc::UNAVAILABLE);
}

TEST(ReopenedUpload, DropsNothingOnAnOrdinaryDay) {
  Server server({Answer()});
  Rule rule = Reopening();
  rule.reopen.buffer_bytes = 1;
  rule.reopen.when_full = WhenFull::kDropOldest;
  grpc::ClientContext context;
  EXPECT_THAT(RunStream(Kind::kUpload, Api::kBlocking, server.Connect(rule),
                        context, {"a", "b", "c", "d"})
                  .replies,
              ElementsAre("a,b,c,d"));
}

TEST(ReopenedUpload, ThatFailsAtEachWriteRunsOutOfTries) {
  Server server({FailsAfterTwo});
  grpc::ClientContext context;
  const ChannelPtr channel = server.Connect(Reopening());
  const auto stream = Open(Kind::kUpload, Api::kBlocking, channel, context);
  Await([&] { return !stream->Write(MakeNote("a")); }, "a write to fail");
  EXPECT_EQ(stream->Finish().code(), grpc::UNAVAILABLE);
}

TEST(QuietWatch, OutlastsTheReadTimeoutOfAProxy) {
  Rule rule(MaxTries(2));
  rule.resume = Resume<echo::Note, echo::Note>(
      [](const echo::Note&, echo::Note&) { return Verdict::kDeliver; });
  for (const Proxy::Kind kind : {Proxy::Kind::kNginx, Proxy::Kind::kHaproxy}) {
    if (!Proxy::Installed(kind)) GTEST_SKIP() << "it needs the proxies";
    Server server({Stall(), Stall(), Answer()});
    const Proxy proxy(kind, server.address(),
                      /*read_timeout=*/Milliseconds(1300));
    const ChannelPtr channel =
        CreateChannel(proxy.address(), grpc::InsecureChannelCredentials(),
                      RecommendedOptions().SetChannelRule(rule));
    ASSERT_TRUE(channel->WaitForConnected(
        absl::ToChronoTime(absl::Now() + Minutes(1))));
    grpc::ClientContext context;
    const CallScope scope(context);
    EXPECT_THAT(
        RunStream(Kind::kDownload, Api::kBlocking, channel, context, {"a"})
            .replies,
        ElementsAre("a"))
        << scope.record();
  }
}

TEST(QuietWatch, GetsNoFurtherTriesFromAHandlerThatIsSlowToFail) {
  Server server({Fail(),
                 [](Exchange&) {
                   absl::SleepFor(Milliseconds(1100));
                   return grpc::Status(
                       grpc::UNAVAILABLE,
                       "Received http2 header with status: 504");
                 },
                 Answer()});
  Rule rule(MaxTries(2));
  rule.resume = Resume<echo::Note, echo::Note>(
      [](const echo::Note&, echo::Note&) { return Verdict::kDeliver; });
  grpc::ClientContext context;
  RunStream(Kind::kDownload, Api::kBlocking, server.Connect(rule), context,
            {"a"});
  EXPECT_EQ(server.attempts(), 2);
}

TEST(ReopenedSubscription, AsksAgainWithItsOpening) {
  Server server({[](Exchange& exchange) {
                   exchange.Write("news");
                   return Fail()(exchange);
                 },
                 Answer()});
  grpc::ClientContext context;
  EXPECT_THAT(RunStream(Kind::kDownload, Api::kBlocking,
                        server.Connect(Reopening()), context, {"a"})
                  .replies,
              ElementsAre("news", "hello again"));
}

TEST(StalledUpload, IsRetriedAfterItsIdleTimeout) {
  Server server(
      {[](Exchange& exchange) { return exchange.AwaitCancel(); }, Answer()});
  Rule rule(MaxTries(100));
  rule.idle_timeout = Milliseconds(300);
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  grpc::ClientContext context;
  // This is more than the connection takes while the server is not reading.
  const Texts texts(24, std::string(1 << 20, 'x'));
  const ChannelPtr channel = server.Connect(
      Options(rule).SetReplayLimits(64 << 20, 64 << 20), arguments);
  EXPECT_TRUE(RunStream(Kind::kUpload, Api::kBlocking, channel, context, texts)
                  .status.ok());
  EXPECT_EQ(server.visits().back().messages.size(), texts.size());
}

}  // namespace
}  // namespace grpc_retry::test
