// Takes its rules from a config file, and logs and counts what they do.
//
//   from_config examples/retry.json
#include <iostream>

#include "grpc_retry/grpc_retry.h"
#include "grpc_retry/testkit/scripted_server.h"
#include "tests/support/echo.grpc.pb.h"

int main(int argc, char** argv) {
  absl::StatusOr<grpc_retry::Options> options =
      grpc_retry::LoadConfig(argc > 1 ? argv[1] : "examples/retry.json");
  if (!options.ok()) {
    std::cerr << options.status().message() << "\n";
    return 1;
  }
  const auto counters = std::make_shared<grpc_retry::Counters>();
  options->AddObserver(counters).AddObserver(grpc_retry::NewLoggingObserver());

  grpc_retry::testkit::ScriptedServer server;
  server.On("/echo.Echo/Unary").Fail(grpc::ABORTED, 2).Answer(echo::Note());
  const auto stub = echo::Echo::NewStub(grpc_retry::CreateChannel(
      server.address(), grpc::InsecureChannelCredentials(), *options));
  grpc::ClientContext context;
  echo::Note reply;
  const grpc::Status status = stub->Unary(&context, {}, &reply);

  for (const auto& [method, counts] : counters->Snapshot()) {
    std::cout << method << ": " << counts.retries << " retries\n";
  }
  return status.ok() ? 0 : 1;
}
