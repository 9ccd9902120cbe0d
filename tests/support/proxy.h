#ifndef GRPC_RETRY_TESTS_SUPPORT_PROXY_H_
#define GRPC_RETRY_TESTS_SUPPORT_PROXY_H_

#include <optional>
#include <string>

#include "absl/time/time.h"
#include "tests/support/process.h"

namespace grpc_retry::test {

// A real proxy on loopback, which passes every gRPC call to one server.
class Proxy {
 public:
  enum class Kind { kNginx, kHaproxy };

  // Whether GRPC_RETRY_NGINX, or GRPC_RETRY_HAPROXY, names the program.
  static bool Installed(Kind kind);

  // It may refuse connections for its first moments.
  Proxy(Kind kind, const std::string& upstream,
        absl::Duration read_timeout = absl::Minutes(5));

  const std::string& address() const { return port_.address(); }

 private:
  const TemporaryFolder folder_;
  const ReservedPort port_;
  std::optional<Process> process_;
};

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_PROXY_H_
