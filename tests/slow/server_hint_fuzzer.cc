// Whatever a server sends as its delay, the delay is not negative.
#include <cstdint>
#include <string>

#include "interceptor/src/call/server_hint.h"
#include "tests/support/process.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using grpc_retry::internal::ReadServerHint;
  using grpc_retry::internal::ServerHint;
  using grpc_retry::test::Require;

  const std::string bytes(reinterpret_cast<const char*>(data), size);
  const grpc::Status status(grpc::UNAVAILABLE, "", bytes);
  const ServerHint pushback =
      ReadServerHint(status, {{"grpc-retry-pushback-ms", bytes}});
  Require(pushback.kind != ServerHint::Kind::kNone, "a pushback is obeyed");
  for (const ServerHint& hint : {pushback, ReadServerHint(status, {})}) {
    Require(hint.delay >= absl::ZeroDuration(), "a delay of 0 or more");
  }
  return 0;
}
