// gRPC reads GRPC_ENABLE_FORK_SUPPORT once, so this test runs itself again.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "grpc/fork.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

bool CallOnANewChannel(const std::string& address) {
  Rule rule(MaxTries(Constant(Milliseconds(1)), 2));
  rule.idempotency_key = true;
  return CallUnary(
             CreateChannel(address, grpc::InsecureChannelCredentials(), rule))
      .status.ok();
}

void CallAroundAFork(const std::string& address) {
  // These builds of gRPC leave it to the program to register their handlers.
  pthread_atfork(grpc_prefork, grpc_postfork_parent, grpc_postfork_child);
  // With this channel alive, the loop's thread outlasts the first call.
  const ChannelPtr kept =
      CreateChannel(address, grpc::InsecureChannelCredentials(), MaxTries(2));
  ASSERT_TRUE(CallOnANewChannel(address));
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(CallOnANewChannel(address) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(CallOnANewChannel(address));
}

TEST(Fork, ChildRetriesOnANewChannelWithKeysOfItsOwn) {
  if (const char* const address = std::getenv("GRPC_RETRY_FORK_SERVER")) {
    return CallAroundAFork(address);
  }
  Server server({Fail(), Answer(), Fail(), Answer(), Fail(), Answer()});
  const Output output = RunShell(absl::StrCat(
      "env -u GTEST_TOTAL_SHARDS -u GTEST_SHARD_INDEX -u XML_OUTPUT_FILE "
      "GRPC_ENABLE_FORK_SUPPORT=1 GRPC_RETRY_FORK_SERVER=",
      server.address(), " /proc/", getpid(),
      "/exe '--gtest_filter=Fork.*' 2>&1"));
  ASSERT_EQ(output.exit_code, 0) << output.text;
  const std::vector<Visit> visits = server.visits();
  ASSERT_EQ(visits.size(), 6u);
  EXPECT_NE(visits[2].Header("idempotency-key"),
            visits[4].Header("idempotency-key"));
}

}  // namespace
}  // namespace grpc_retry::test
