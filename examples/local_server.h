// What most examples share: a service on loopback, and a stub for it.
#ifndef GRPC_RETRY_EXAMPLES_LOCAL_SERVER_H_
#define GRPC_RETRY_EXAMPLES_LOCAL_SERVER_H_

#include <memory>
#include <string>

#include "grpc_retry/grpc_retry.h"
#include "grpcpp/grpcpp.h"
#include "tests/support/echo.grpc.pb.h"

class LocalServer {
 public:
  explicit LocalServer(echo::Echo::Service& service,
                       const std::shared_ptr<grpc::ServerCredentials>&
                           credentials = grpc::InsecureServerCredentials())
      : server_(grpc::ServerBuilder()
                    .AddListeningPort("127.0.0.1:0", credentials, &port_)
                    .RegisterService(&service)
                    .BuildAndStart()) {}

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  void Stop() { server_->Shutdown(); }

  // The preset with `rule`, logging each retry.
  std::unique_ptr<echo::Echo::Stub> Connect(
      const grpc_retry::Rule& rule) const {
    return echo::Echo::NewStub(grpc_retry::CreateChannel(
        address(), grpc::InsecureChannelCredentials(),
        grpc_retry::RecommendedOptions()
            .SetServiceRule("echo.Echo", rule)
            .AddObserver(grpc_retry::NewLoggingObserver())));
  }

 private:
  int port_ = 0;
  const std::unique_ptr<grpc::Server> server_;
};

#endif  // GRPC_RETRY_EXAMPLES_LOCAL_SERVER_H_
