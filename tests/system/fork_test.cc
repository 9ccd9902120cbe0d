// gRPC reads GRPC_ENABLE_FORK_SUPPORT once, so this test runs itself again.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "grpc/fork.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

bool CallOnANewChannel(const std::string& address, bool bare) {
  Rule rule(MaxTries(Constant(Milliseconds(1)), 2));
  rule.idempotency_key = true;
  const auto credentials = grpc::InsecureChannelCredentials();
  return CallUnary(bare ? grpc::CreateChannel(address, credentials)
                        : CreateChannel(address, credentials, rule))
      .status.ok();
}

// gRPC 1.51 may destroy a finished call on its executor's thread. If a fork
// begins meanwhile, that thread and grpc_prefork wait for each other for ever.
bool GrpcsExecutorIsAsleep() {
  for (const auto& thread :
       std::filesystem::directory_iterator("/proc/self/task")) {
    std::string line;  // It has the thread's name, cut short, and its state.
    std::getline(std::ifstream(thread.path() / "stat"), line);
    if (absl::StrContains(line, "(default-executo)") &&
        !absl::StrContains(line, ") S ")) {
      return false;
    }
  }
  return true;
}

void CallAroundAFork(const std::string& address, bool bare) {
  alarm(120);  // A hang ends this process, rather than the test that waits.
  // These builds of gRPC leave it to the program to register their handlers.
  pthread_atfork(grpc_prefork, grpc_postfork_parent, grpc_postfork_child);
  // With this channel alive, the loop's thread outlasts the first call.
  const auto credentials = grpc::InsecureChannelCredentials();
  const ChannelPtr kept =
      bare ? grpc::CreateChannel(address, credentials)
           : CreateChannel(address, credentials, MaxTries(2));
  ASSERT_TRUE(CallOnANewChannel(address, bare));
  Await(GrpcsExecutorIsAsleep, "gRPC to destroy the call");
  const pid_t child = fork();
  if (child == 0) {
    alarm(bare ? 5 : 20);
    _exit(CallOnANewChannel(address, bare) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  ASSERT_EQ(status, 0);
  EXPECT_TRUE(CallOnANewChannel(address, bare));
}

Output RunAgain(const Server& server, const std::string& variables) {
  return RunShell(absl::StrCat(
      "env -u GTEST_TOTAL_SHARDS -u GTEST_SHARD_INDEX -u XML_OUTPUT_FILE ",
      variables,
      " GRPC_ENABLE_FORK_SUPPORT=1 GRPC_RETRY_FORK_SERVER=", server.address(),
      " /proc/", getpid(), "/exe '--gtest_filter=Fork.*' 2>&1"));
}

TEST(Fork, ChildRetriesOnANewChannelWithKeysOfItsOwn) {
  if (const char* const address = std::getenv("GRPC_RETRY_FORK_SERVER")) {
    return CallAroundAFork(address,
                           std::getenv("GRPC_RETRY_FORK_BARE") != nullptr);
  }
  if (RunAgain(Server({Answer()}), "GRPC_RETRY_FORK_BARE=1").exit_code != 0) {
    GTEST_SKIP() << "in this build of gRPC, a bare channel fails after a fork";
  }
  Server server({Fail(), Answer(), Fail(), Answer(), Fail(), Answer()});
  const Output output = RunAgain(server, "");
  ASSERT_EQ(output.exit_code, 0) << output.text;
  const std::vector<Visit> visits = server.visits();
  ASSERT_EQ(visits.size(), 6u);
  EXPECT_NE(visits[2].Header("idempotency-key"),
            visits[4].Header("idempotency-key"));
}

TEST(ForkedChild, GoesOnFollowingAWatchedFile) {
  const auto edit_in_a_child = [] {
    const TemporaryFolder folder;
    const LiveOptions live =
        LiveOptions::Watch(folder.Write("retry.json", "{}")).value();
    const pid_t child = fork();
    if (child == 0) {
      const auto factory = NewInterceptorFactory(live);
      folder.Write("retry.json", R"({"preset": "recommended"})");
      Await([&] { return live.Get().FindRule("", "").has_value(); },
            "a reload");
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  };
  // This starts a new process, which has none of the other tests' threads.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(_exit(edit_in_a_child() == 0 ? 0 : 1), testing::ExitedWithCode(0),
              "");
}

}  // namespace
}  // namespace grpc_retry::test
