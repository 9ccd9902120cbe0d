#ifndef GRPC_RETRY_TESTS_SIM_RANDOM_SERVER_H_
#define GRPC_RETRY_TESTS_SIM_RANDOM_SERVER_H_

#include "interceptor/src/call/transport.h"
#include "interceptor/src/sim/random.h"
#include "interceptor/src/sim/server.h"

namespace grpc_retry::sim {

// Does anything that a server and a network may do to a call of some kind.
class RandomServer final : public Server {
 public:
  RandomServer(Random& random, internal::CallKind kind, int failure_percent)
      : random_(random), kind_(kind), failure_percent_(failure_percent) {}

  Script ScriptFor(int attempt) override;
  grpc::ByteBuffer MessageFor(int attempt, int index) override;

 private:
  Random& random_;
  const internal::CallKind kind_;
  const int failure_percent_;
  bool large_messages_ = false;
};

// One of the choices, in milliseconds. Times on so coarse a grid often tie.
inline absl::Duration PickMs(Random& random,
                             std::initializer_list<int> choices) {
  return absl::Milliseconds(random.Pick(choices));
}

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_RANDOM_SERVER_H_
