#ifndef GRPC_RETRY_TESTS_SUPPORT_SILENT_PORT_H_
#define GRPC_RETRY_TESTS_SUPPORT_SILENT_PORT_H_

#include <string>

namespace grpc_retry::test {

// A port of 127.0.0.1 that completes TCP's handshake, and then says nothing.
class SilentPort {
 public:
  SilentPort();
  SilentPort(const SilentPort&) = delete;
  SilentPort& operator=(const SilentPort&) = delete;
  ~SilentPort();

  const std::string& address() const { return address_; }
  // Closes the connections that are waiting, and returns how many there were.
  int HangUp() const;

 private:
  const int socket_;
  const std::string address_;
};

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_SILENT_PORT_H_
