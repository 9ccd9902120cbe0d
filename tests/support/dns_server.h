#ifndef GRPC_RETRY_TESTS_SUPPORT_DNS_SERVER_H_
#define GRPC_RETRY_TESTS_SUPPORT_DNS_SERVER_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

namespace grpc_retry::test {

// A DNS server on loopback, to which every name has the one address 127.0.0.N.
class DnsServer {
 public:
  DnsServer();
  ~DnsServer();

  // A gRPC target that this server resolves.
  std::string TargetFor(const std::string& port) const;
  void SetHost(uint8_t n) { host_ = n; }

 private:
  void Serve();

  const int socket_;
  int port_ = 0;
  std::atomic<uint8_t> host_{1};
  std::thread thread_;
};

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_DNS_SERVER_H_
