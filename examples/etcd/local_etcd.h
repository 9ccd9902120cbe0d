// A real etcd on loopback, to kill and restart.
#ifndef GRPC_RETRY_EXAMPLES_ETCD_LOCAL_ETCD_H_
#define GRPC_RETRY_EXAMPLES_ETCD_LOCAL_ETCD_H_

#include <cstdint>
#include <optional>
#include <string>

#include "examples/etcd/etcd.grpc.pb.h"
#include "tests/support/process.h"

namespace grpc_retry::test {

class LocalEtcd {
 public:
  // Whether GRPC_RETRY_ETCD names the program. If not, says how to get it.
  static bool Installed();

  LocalEtcd() { Start(); }

  // Returns once it answers.
  void Start();
  void Kill() { process_.reset(); }

  const std::string& address() const { return client_port_.address(); }
  // Returns the write's revision.
  int64_t Put(const std::string& key, const std::string& value) const;

 private:
  const TemporaryFolder folder_;
  const ReservedPort client_port_;
  const ReservedPort peer_port_;
  std::optional<Process> process_;
};

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_EXAMPLES_ETCD_LOCAL_ETCD_H_
