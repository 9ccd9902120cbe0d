// Options that follow their file.
#include <sys/stat.h>

#include <filesystem>

#include "interceptor/src/config/file_watch.h"
#include "tests/config/common.h"

namespace grpc_retry::test {
namespace {

namespace fs = std::filesystem;

std::string WithTries(int tries, const std::string& more = "") {
  return absl::StrCat(
      "{", more, R"("methodConfig": [{"name": [{}], "retryPolicy": {)",
      R"("constantBackoff": "0.001s", "retryableStatusCodes": ["UNAVAILABLE"],)",
      R"("maxAttempts": )", tries, "}}]}");
}

// The test takes the place of the thread, and so says when the file is read.
class WatchedFile : public testing::Test {
 protected:
  void Poll(int times = 2) {
    for (; times > 0; --times) {
      if (watch_.HasChanged()) watch_.Apply(internal::Publisher::Of(live_));
    }
  }
  int AttemptsOfACall() {
    const int before = server_.attempts();
    CallUnary(channel_);
    return server_.attempts() - before;
  }
  ChannelSnapshot Snapshot() const { return SnapshotOf(*channel_).value(); }
  std::string Metrics() const {
    return PrometheusText(Counters(), {Snapshot()});
  }

  const TemporaryFolder folder_;
  const std::string path_ = folder_.Write("retry.json", WithTries(2));
  internal::FileWatch watch_{path_};
  LiveOptions live_{watch_.Load().value()};
  Server server_{{Fail()}};
  const ChannelPtr channel_ = CreateChannel(
      server_.address(), grpc::InsecureChannelCredentials(), live_);
};

TEST_F(WatchedFile, IsReloadedAfterAnEditThatKeepsItsSizeAndTime) {
  const fs::file_time_type time = fs::last_write_time(path_);
  folder_.Write("retry.json", WithTries(3));
  fs::last_write_time(path_, time);
  Poll();
  EXPECT_EQ(AttemptsOfACall(), 3);
  EXPECT_EQ(Snapshot().config_version, 2);
}

TEST_F(WatchedFile, IsReloadedAfterARenameOverIt) {
  fs::rename(folder_.Write("next", WithTries(4)), path_);
  Poll();
  EXPECT_EQ(AttemptsOfACall(), 4);
}

TEST_F(WatchedFile, IsReloadedAfterAConfigMapSwapsItsLink) {
  const fs::path root = folder_.path();
  fs::remove(path_);
  fs::create_symlink("..data/retry.json", path_);
  for (const int tries : {3, 4}) {
    const std::string version = absl::StrCat("..v", tries);
    fs::create_directory(root / version);
    folder_.Write(version + "/retry.json", WithTries(tries));
    fs::create_directory_symlink(version, root / "..next");
    fs::rename(root / "..next", root / "..data");
    Poll();
    EXPECT_EQ(AttemptsOfACall(), tries);
  }
}

TEST_F(WatchedFile, IsNoNewVersionIfItsBytesAreTheSame) {
  Poll();
  fs::rename(folder_.Write("next", WithTries(2)), path_);
  Poll();
  EXPECT_EQ(Snapshot().config_version, 1);
  EXPECT_THAT(Metrics(),
              testing::ContainsRegex("stale_config_channels.*\\} 0\n"));
}

TEST_F(WatchedFile, IsNeitherLoadedNorReportedWhileItIsBeingWritten) {
  testing::internal::CaptureStderr();
  for (const std::string& bytes :
       {std::string(), std::string("{}"), WithTries(3).substr(0, 40)}) {
    folder_.Write("retry.json", bytes);
    Poll(1);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(Snapshot().config_version, 1);
  EXPECT_EQ(Snapshot().config_error, "");
}

TEST_F(WatchedFile, ThatCannotBeLoadedChangesNothingAndIsReportedOnce) {
  const auto writes = [&](const std::string& bytes) {
    return [this, bytes] { folder_.Write("retry.json", bytes); };
  };
  for (const std::function<void()>& damage : std::vector<std::function<void()>>{
           writes(""), writes(" \n"), writes(std::string(64, '\0')),
           writes(WithTries(3).substr(0, WithTries(3).size() - 1)),
           writes(R"({"preset": "recomended"})"), [&] { fs::remove(path_); },
           [&] {
             fs::remove(path_);
             ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
           }}) {
    damage();
    testing::internal::CaptureStderr();
    Poll(5);
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                testing::MatchesRegex(
                    "[^\n]*stay as they were[^\n]*retry.json[^\n]*\n"));
    EXPECT_EQ(AttemptsOfACall(), 2);
    EXPECT_THAT(Snapshot().config_error, HasSubstr(path_));
    EXPECT_THAT(Metrics(),
                testing::ContainsRegex("stale_config_channels[^\n]*\\} 1\n"));

    fs::rename(folder_.Write("next", WithTries(2)), path_);
    Poll();
    EXPECT_EQ(Snapshot().config_error, "");
    EXPECT_EQ(Snapshot().config_version, 1);
  }
}

TEST_F(WatchedFile, ThrowsTheKillSwitchOnACallThatIsInBackoff) {
  const NotedDelay delay;
  auto call = InBackground([&] {
    grpc::ClientContext context;
    const CallScope scope(context, delay.policy());
    CallUnary(channel_, context);
    return ReasonIn(scope);
  });
  delay.AwaitStart();
  folder_.Write("retry.json", WithTries(2, R"("killSwitch": true,)"));
  Poll();
  EXPECT_EQ(call.get(), StopReason::kRetriesDisabled);
  EXPECT_FALSE(Snapshot().retries_enabled);

  folder_.Write("retry.json", WithTries(3));
  Poll();
  EXPECT_EQ(AttemptsOfACall(), 3);
}

TEST_F(WatchedFile, AndCodeCannotUndoEachOthersKillSwitch) {
  live_.SetRetriesEnabled(false);
  folder_.Write("retry.json", WithTries(3, R"("killSwitch": false,)"));
  Poll();
  EXPECT_EQ(AttemptsOfACall(), 1);
  folder_.Write("retry.json", WithTries(3, R"("killSwitch": true,)"));
  Poll();
  live_.SetRetriesEnabled(true);
  live_.Replace(MaxTries(3));
  EXPECT_EQ(AttemptsOfACall(), 1);
}

TEST(Watch, FailsIfTheFileCannotBeLoadedAtFirst) {
  const TemporaryFolder folder;
  EXPECT_EQ(LiveOptions::Watch(folder.path() + "/none").status().code(),
            absl::StatusCode::kNotFound);
  EXPECT_THAT(
      std::string(
          LiveOptions::Watch(folder.Write("bad", "{")).status().message()),
      HasSubstr("bad: "));
}

TEST(Watch, GoesOnForAChannelAndKeepsWhatCodeHasSet) {
  const TemporaryFolder folder;
  const std::string path = folder.Write("retry.json", WithTries(2));
  Server server({Fail()});
  const auto watcher = std::make_shared<Watcher>();
  const ChannelPtr channel = [&] {
    LiveOptions live =
        LiveOptions::Watch(path,
                           Options()
                               .SetMethodRule("echo.Echo", "Unary", Never())
                               .AddObserver(watcher))
            .value();
    live.Amend("", "", [](Rule& rule) { rule.idempotency_key = true; });
    return CreateChannel(server.address(), grpc::InsecureChannelCredentials(),
                         live);
  }();
  const int64_t version = SnapshotOf(*channel)->config_version;
  folder.Write("retry.json", WithTries(4));
  Await([&] { return SnapshotOf(*channel)->config_version > version; },
        "the reload");
  CallUnary(channel);
  EXPECT_EQ(server.attempts(), 1);
  EXPECT_EQ(server.visits()[0].Header("idempotency-key").size(), 1u);
  EXPECT_EQ(watcher->calls, 1);
  grpc::ClientContext context;
  RunStream(Kind::kDownload, Api::kBlocking, channel, context, {"hi"});
  EXPECT_EQ(server.attempts(), 1 + 4);
}

TEST(Watch, EndsWithItsLastHandle) {
  const TemporaryFolder folder;
  const std::string path = folder.Write("retry.json", WithTries(2));
  ASSERT_TRUE(LoadConfig(path).ok());
  constexpr int kWatches = 100;  // Far more than gRPC's threads come and go.
  const int64_t before = CurrentUsage().threads;
  std::vector<LiveOptions> watches;
  watches.reserve(kWatches);
  for (int i = 0; i < kWatches; ++i)
    watches.push_back(LiveOptions::Watch(path).value());
  EXPECT_GT(CurrentUsage().threads, before + kWatches / 2);
  watches.clear();
  Await([&] { return CurrentUsage().threads < before + kWatches / 2; },
        "the threads to end");
}

}  // namespace
}  // namespace grpc_retry::test
