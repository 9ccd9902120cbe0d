// Polls a long operation until it is done, through a passing error.
#include <iostream>

#include "grpc_retry/grpc_retry.h"
#include "grpc_retry/testkit/scripted_server.h"
#include "tests/support/echo.grpc.pb.h"

int main() {
  using namespace grpc_retry;
  echo::Note running, done;
  done.set_text("the export is ready");
  testkit::ScriptedServer server;
  server.On("/echo.Echo/Unary")
      .Answer(running)
      .Fail(grpc::UNAVAILABLE)
      .Answer(running)
      .Answer(done);
  echo::Echo::Stub stub(
      CreateChannel(server.address(), grpc::InsecureChannelCredentials(),
                    RecommendedOptions().SetIdempotent("echo.Echo")));

  const Policy policy = MaxElapsed(
      Backoff(absl::Milliseconds(10), absl::Minutes(5), 2), absl::Hours(1));
  const auto result = Retry(policy, [&]() -> absl::StatusOr<std::string> {
    grpc::ClientContext context;
    echo::Note operation;
    // The channel has retried whatever was worth retrying.
    const grpc::Status status = stub.Unary(&context, {}, &operation);
    if (!status.ok())
      return Permanent(absl::UnknownError(status.error_message()));
    std::cout << (operation.text().empty() ? "still running" : operation.text())
              << "\n";
    if (operation.text().empty()) return NotYet();
    return operation.text();
  });
  return result.ok() ? 0 : 1;
}
