#include <pthread.h>

#include <random>

#include "interceptor/src/policy/arithmetic.h"

namespace grpc_retry::internal {
namespace {

// Abseil's own seeds come from a pool, which a fork would copy.
absl::BitGen NewGenerator() {
  std::random_device device;
  return absl::BitGen(std::seed_seq{device(), device(), device(), device(),
                                    device(), device(), device(), device()});
}

absl::BitGen& ThreadGenerator() {
  thread_local absl::BitGen random = NewGenerator();
  return random;
}

}  // namespace

absl::BitGenRef ThreadRandom() {
  [[maybe_unused]] static const int registered = pthread_atfork(
      nullptr, nullptr, [] { ThreadGenerator() = NewGenerator(); });
  return ThreadGenerator();
}

}  // namespace grpc_retry::internal
