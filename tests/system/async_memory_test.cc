#include <atomic>

#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

TEST(AsyncLoops, InBackoffTakeUnderAKilobyteEachAndNoFurtherThread) {
  RetryOptions options;
  std::atomic<int> done{0};
  const auto start = [&](int loops) {
    for (; loops > 0; --loops) {
      RetryAsync(
          LongDelay(),
          [](const AttemptContext&, const auto& finish) {
            finish(absl::UnavailableError("busy"));
          },
          [&](const RetryReport&) { ++done; }, options);
    }
    return CurrentUsage();
  };
  const Usage few = start(100);
  const Usage many = start(100'000);
  const int64_t bytes = (many.heap_bytes - few.heap_bytes) / 100'000;
  RecordProperty("bytes", static_cast<int>(bytes));
  EXPECT_LT(bytes, 1000);
  EXPECT_LE(many.threads, few.threads);
  options.cancellation.Cancel();
  Await([&] { return done == 100'100; }, "every loop to end");
}

}  // namespace
}  // namespace grpc_retry::test
