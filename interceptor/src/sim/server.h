#ifndef GRPC_RETRY_SRC_SIM_SERVER_H_
#define GRPC_RETRY_SRC_SIM_SERVER_H_

#include <limits>
#include <optional>

#include "absl/time/time.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/status.h"
#include "interceptor/src/engine/admission.h"

namespace grpc_retry::sim {

// What the server and the network do with one attempt. The steps are the
// headers, each message and the status.
struct Script {
  absl::Duration latency;      // Before the first step.
  absl::Duration gap;          // Before each later step.
  bool sends_headers = false;  // Even if there is no message.
  int messages = 0;
  // The status waits for the half-close, or for a write to fail.
  bool awaits_close = false;
  grpc::StatusCode code = grpc::OK;
  const char* error_message = "";
  std::optional<int> pushback_ms;
  bool is_cut = false;  // Its status comes from no server, nor as trailers.
  bool unsent = false;  // It fails in the client, and reaches no server.

  absl::Duration write_time;
  int writes_accepted = std::numeric_limits<int>::max();
  // For this long after a cancel, the attempt carries on as if there were none.
  absl::Duration cancel_lag;
  // The attempt reports the deadline this much too early.
  absl::Duration clock_skew;
};

// How a pretended server treats one call. Attempts count from 1.
class Server {
 public:
  virtual Script ScriptFor(int attempt) = 0;
  virtual grpc::ByteBuffer MessageFor(int attempt, int index) = 0;

  // These three are for a channel that steers.
  virtual internal::Balancing balancing() const {
    return internal::Balancing::kSticky;
  }
  virtual Script ScriptOn(internal::RouteId /*route*/, int attempt) {
    return ScriptFor(attempt);
  }
  virtual void OnSpareDropped() {}

 protected:
  ~Server() = default;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_SERVER_H_
