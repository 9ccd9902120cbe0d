#ifndef GRPC_RETRY_SRC_SIM_RANDOM_H_
#define GRPC_RETRY_SRC_SIM_RANDOM_H_

#include <cstdint>
#include <initializer_list>

namespace grpc_retry::sim {

// SplitMix64. Unlike Abseil's generators, it gives the same numbers in every
// process. A copy gives the numbers that the original is about to.
class Random {
 public:
  using result_type = uint64_t;
  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return UINT64_MAX; }

  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t operator()() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // From 0 to `limit` - 1.
  int Below(int limit) {
    return static_cast<int>((((*this)() >> 32) * limit) >> 32);
  }
  bool OneIn(int times) { return Below(times) == 0; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(static_cast<int>(choices.size()))];
  }

 private:
  uint64_t state_;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_RANDOM_H_
