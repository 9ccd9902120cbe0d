#include "tests/support/silent_port.h"

#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/process.h"

namespace grpc_retry::test {

SilentPort::SilentPort()
    : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      address_("127.0.0.1:" + std::to_string(BindToLoopback(socket_))) {
  Require(listen(socket_, 64) == 0, "listening");
}

SilentPort::~SilentPort() { close(socket_); }

int SilentPort::HangUp() const {
  int count = 0;
  for (int peer = 0; (peer = accept(socket_, nullptr, nullptr)) >= 0; ++count) {
    close(peer);
  }
  return count;
}

}  // namespace grpc_retry::test
