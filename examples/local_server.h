// What the examples of streams share: a service on loopback, and a stub for it.
#ifndef GRPC_RETRY_EXAMPLES_LOCAL_SERVER_H_
#define GRPC_RETRY_EXAMPLES_LOCAL_SERVER_H_

#include <memory>
#include <string>

#include "grpc_retry/grpc_retry.h"
#include "grpcpp/grpcpp.h"
#include "tests/support/echo.grpc.pb.h"

class LocalServer {
 public:
  explicit LocalServer(echo::Echo::Service& service)
      : server_(grpc::ServerBuilder()
                    .AddListeningPort("127.0.0.1:0",
                                      grpc::InsecureServerCredentials(), &port_)
                    .RegisterService(&service)
                    .BuildAndStart()) {}

  // The preset with `rule`, logging each retry.
  std::unique_ptr<echo::Echo::Stub> Connect(
      const grpc_retry::Rule& rule) const {
    return echo::Echo::NewStub(grpc_retry::CreateChannel(
        "127.0.0.1:" + std::to_string(port_),
        grpc::InsecureChannelCredentials(),
        grpc_retry::RecommendedOptions()
            .SetServiceRule("echo.Echo", rule)
            .AddObserver(grpc_retry::NewLoggingObserver())));
  }

 private:
  int port_ = 0;
  const std::unique_ptr<grpc::Server> server_;
};

#endif  // GRPC_RETRY_EXAMPLES_LOCAL_SERVER_H_
