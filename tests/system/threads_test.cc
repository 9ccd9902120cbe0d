// The library's threads: when none can start, and when none is needed any more.
#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <cstdlib>

#include "grpc/grpc.h"
#include "tests/calls/common.h"

namespace {
// For one thread only, since gRPC's own threads abort if they are refused.
thread_local bool refuse_threads = false;
}  // namespace

// Stands before the C library's, which fixes the signature.
extern "C" int pthread_create(pthread_t* newthread, const pthread_attr_t* attr,
                              void* (*start_routine)(void*),
                              void* arg) noexcept {
  static const auto next = reinterpret_cast<decltype(&pthread_create)>(
      dlsym(RTLD_NEXT, "pthread_create"));
  return refuse_threads ? EAGAIN : next(newthread, attr, start_routine, arg);
}

namespace grpc_retry::test {
namespace {

// Runs `body` in a process where neither gRPC nor the library has been used.
// GoogleTest's own assertions are silent there, so `body` uses Require.
void ExpectInAFreshProcess(const std::function<void()>& body) {
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  EXPECT_EXIT(
      {
        body();
        std::_Exit(0);
      },
      testing::ExitedWithCode(0), "");
}

TEST(NoThread, CallEndsWithItsLastStatusAndTheNextIsRetried) {
  ExpectInAFreshProcess([] {
    Server server({Answer(), Fail(), Fail(), Answer(), Fail(), Answer()});
    const ChannelPtr channel =
        server.Connect(MaxTries(Constant(Milliseconds(1)), 3));
    Require(CallUnary(channel).status.ok(), "connecting");

    grpc::ClientContext context;
    const CallScope scope(context);
    refuse_threads = true;
    const Result result = CallUnary(Style::kQueue, channel, context);
    const Result blocking = CallUnary(channel);
    refuse_threads = false;
    Require(result.code() == grpc::UNAVAILABLE &&
                result.status.error_message() == "failure 2",
            "the call ends with its last status");
    Require(StopReasonName(ReasonIn(scope)) == "no_thread",
            "the reason is no_thread");
    Require(blocking.reply == "hi", "a blocking call needs no other thread");
    grpc::ClientContext next;
    Require(CallUnary(Style::kQueue, channel, next).reply == "hi",
            "the next call is retried");
  });
}

// Retries a call to a refusing port, by the path that `round` selects, and
// destroys all that a user would hold. The result is held by the user's code.
std::weak_ptr<Watcher> RetryAndDestroyEverything(int round) {
  const ReservedPort port;
  const auto watcher = std::make_shared<Watcher>();
  Rule rule(MaxTries(Constant(Milliseconds(1)), 2));
  rule.retry_if = [watcher](const grpc::Status&, const Trailers&) {
    return true;
  };
  rule.before_retry = [watcher](std::unique_ptr<NextAttempt>) {};
  rule.resume = Resume<echo::Note, echo::Note>(
      [watcher](const echo::Note&, echo::Note&) { return Verdict::kDeliver; });
  if (round % 4 == 1) rule.attempt_timeout = Hours(1);
  if (round % 4 == 2) rule.wait_for_connection = Milliseconds(5);
  const ChannelPtr channel =
      CreateChannel(port.address(), grpc::InsecureChannelCredentials(),
                    Options(rule).AddObserver(watcher));
  grpc::ClientContext context;
  if (round % 4 == 3) {
    RunStream(Kind::kDownload, Api::kBlocking, channel, context, {"a"});
  } else {
    CallUnary(channel, context);
  }
  Require(watcher->attempts == 2, "the call is retried");
  return watcher;
}

TEST(Teardown, ObserversAndHooksAreReleasedWithTheirChannel) {
  // Keeps gRPC up, so that its shutdown gives a late release no time to happen.
  const grpc::CompletionQueue queue;
  for (int round = 0; round < 200; ++round) {
    ASSERT_TRUE(RetryAndDestroyEverything(round).expired()) << round;
  }
}

TEST(Teardown, GrpcShutsDownAndTheLibrarysThreadsEnd) {
  ExpectInAFreshProcess([] {
    const auto await_shutdown = [] {
      Await([] { return grpc_is_initialized() == 0; }, "gRPC to shut down");
    };
    const ReservedPort port;
    CallUnary(grpc::CreateChannel(port.address(),
                                  grpc::InsecureChannelCredentials()));
    await_shutdown();
    const int64_t left_by_bare_grpc = CurrentUsage().threads;

    for (int round = 0; round < 4; ++round) RetryAndDestroyEverything(round);
    await_shutdown();
    Await([&] { return CurrentUsage().threads <= left_by_bare_grpc; },
          "the threads to end");
  });
}

}  // namespace
}  // namespace grpc_retry::test
