// Fetches a new token when the server answers UNAUTHENTICATED.
#include <iostream>
#include <thread>

#include "grpc_retry/grpc_retry.h"
#include "grpcpp/grpcpp.h"
#include "tests/support/echo.grpc.pb.h"

namespace {

class GuardedService final : public echo::Echo::Service {
  grpc::Status Unary(grpc::ServerContext* context,
                     const echo::Note* /*request*/,
                     echo::Note* /*reply*/) override {
    for (const auto& [key, value] : context->client_metadata()) {
      if (key == "authorization" && value == "Bearer fresh") return {};
    }
    return {grpc::UNAUTHENTICATED, "the token has expired"};
  }
};

// A real one would ask a token service.
std::string FetchToken() { return "Bearer fresh"; }

}  // namespace

int main() {
  GuardedService service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(),
                           &port);
  const auto server = builder.RegisterService(&service).BuildAndStart();

  grpc_retry::Rule rule(grpc_retry::DefaultPolicy());
  rule.codes.Add(grpc::UNAUTHENTICATED);
  rule.before_retry = [](std::unique_ptr<grpc_retry::NextAttempt> next) {
    if (next->last_status().error_code() != grpc::UNAUTHENTICATED) return;
    // The hook must not block. The attempt starts when `next` is destroyed.
    std::thread([next = std::move(next)] {
      next->SetMetadata("authorization", FetchToken());
    }).detach();
  };
  const auto stub = echo::Echo::NewStub(
      grpc_retry::CreateChannel("127.0.0.1:" + std::to_string(port),
                                grpc::InsecureChannelCredentials(), rule));

  grpc::ClientContext context;
  context.AddMetadata("authorization", "Bearer expired");
  const grpc_retry::CallScope scope(context);
  echo::Note reply;
  const grpc::Status status = stub->Unary(&context, {}, &reply);
  std::cout << scope.record();
  return status.ok() ? 0 : 1;
}
