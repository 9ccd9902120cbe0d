// What most tests of the policies and loops need.
#ifndef GRPC_RETRY_TESTS_CORE_COMMON_H_
#define GRPC_RETRY_TESTS_CORE_COMMON_H_

#include <functional>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "grpc_retry/testkit.h"
#include "gtest/gtest.h"

namespace grpc_retry::test {

using absl::Hours;
using absl::Milliseconds;
using absl::Minutes;
using absl::Nanoseconds;
using absl::Seconds;
using absl::ZeroDuration;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using testkit::Delays;
using testkit::SeededRandom;

template <typename T>
auto Within(T low, T high) {
  return testing::AllOf(testing::Ge(low), testing::Le(high));
}

// Runs `work` on four threads at once.
inline void OnFourThreads(const std::function<void()>& work) {
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
}

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_CORE_COMMON_H_
