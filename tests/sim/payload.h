#ifndef GRPC_RETRY_TESTS_SIM_PAYLOAD_H_
#define GRPC_RETRY_TESTS_SIM_PAYLOAD_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "grpc_retry/resume.h"
#include "grpcpp/support/byte_buffer.h"

namespace grpc_retry::sim {

// What a simulated message says: which message it is.
struct Payload {
  static constexpr uint32_t kMostPadding = 400'000;

  static Payload From(const grpc::ByteBuffer& bytes);
  grpc::ByteBuffer ToBytes() const;
  size_t size() const { return sizeof(Payload) + padding; }

  bool operator==(const Payload& other) const {
    return attempt == other.attempt && index == other.index;
  }

  int attempt = 0;  // That the server sent it on. 0 for the caller's messages.
  int index = 0;
  uint32_t padding = 0;
  // What a resume hook makes of it. Empty if the hook cannot parse it.
  std::optional<Verdict> verdict = Verdict::kDeliver;
};

// Gives each message its verdict. The request that it resumes with is the last
// message that it saw.
ResumeHook ResumeAfterLastPayload();

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_PAYLOAD_H_
