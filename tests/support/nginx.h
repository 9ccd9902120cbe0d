#ifndef GRPC_RETRY_TESTS_SUPPORT_NGINX_H_
#define GRPC_RETRY_TESTS_SUPPORT_NGINX_H_

#include <optional>
#include <string>

#include "tests/support/process.h"

namespace grpc_retry::test {

// A real nginx on loopback, which passes every gRPC call to one server.
class Nginx {
 public:
  // Whether GRPC_RETRY_NGINX names the program.
  static bool Installed();

  // It may refuse connections for its first moments.
  explicit Nginx(const std::string& upstream);

  const std::string& address() const { return port_.address(); }

 private:
  const TemporaryFolder folder_;
  const ReservedPort port_;
  std::optional<Process> process_;
};

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_NGINX_H_
