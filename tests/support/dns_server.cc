#include "tests/support/dns_server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "tests/support/process.h"

namespace grpc_retry::test {

DnsServer::DnsServer()
    : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  port_ = BindToLoopback(socket_);
  thread_ = std::thread([this] { Serve(); });
}

DnsServer::~DnsServer() {
  shutdown(socket_, SHUT_RDWR);
  thread_.join();
  close(socket_);
}

std::string DnsServer::TargetFor(const std::string& port) const {
  return absl::StrCat("dns://127.0.0.1:", port_, "/backend.test.:", port);
}

// RFC 1035 has the format.
void DnsServer::Serve() {
  constexpr size_t kHeader = 12;
  for (;;) {
    std::string packet(512, 0);
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    auto* const generic = reinterpret_cast<sockaddr*>(&peer);
    if (recvfrom(socket_, packet.data(), packet.size(), 0, generic, &size) <= 0)
      return;
    const size_t type = packet.find('\0', kHeader) + 1;
    const bool wants_ipv4 = packet[type + 1] == 1;
    packet.resize(type + 4);
    packet.replace(
        2, 10,
        {'\x85', '\x80', 0, 1, 0, static_cast<char>(wants_ipv4), 0, 0, 0, 0});
    if (wants_ipv4) {
      // The question's name, type and class, no time to live, and the address.
      packet +=
          {'\xc0', kHeader, 0, 1, 0,   1, 0, 0,
           0,      0,       0, 4, 127, 0, 0, static_cast<char>(host_.load())};
    }
    sendto(socket_, packet.data(), packet.size(), 0, generic, size);
  }
}

}  // namespace grpc_retry::test
