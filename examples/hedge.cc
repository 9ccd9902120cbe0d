// Overtakes an attempt that stalls with a second one.
#include <iostream>

#include "grpc_retry/grpc_retry.h"
#include "grpc_retry/testkit/scripted_server.h"
#include "tests/support/echo.grpc.pb.h"

int main() {
  grpc_retry::testkit::ScriptedServer server;
  server.On("/echo.Echo/Unary").Stall().Answer(echo::Note());

  grpc_retry::Hedging hedging;
  hedging.delay = absl::Milliseconds(50);
  const auto stub = echo::Echo::NewStub(grpc_retry::CreateChannel(
      server.address(), grpc::InsecureChannelCredentials(),
      grpc_retry::Hedged(hedging)));

  grpc::ClientContext context;
  const grpc_retry::CallScope scope(context);
  echo::Note reply;
  const grpc::Status status = stub->Unary(&context, {}, &reply);
  std::cout << scope.record();
  return status.ok() ? 0 : 1;
}
