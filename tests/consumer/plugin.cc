// A user's plugin, which reads a config and retries a call.
#include "google/protobuf/empty.pb.h"
#include "grpc_retry/grpc_retry.h"
#include "grpc_retry/testkit/scripted_server.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/impl/codegen/proto_utils.h"

extern "C" bool RetryACall() {
  using google::protobuf::Empty;
  Empty message;
  grpc_retry::testkit::ScriptedServer server;
  server.On("/pkg.Store/Get").Fail(grpc::UNAVAILABLE, 2).Answer(message);
  const auto channel = grpc_retry::CreateChannel(
      server.address(), grpc::InsecureChannelCredentials(),
      grpc_retry::ParseConfig(R"({"preset": "recommended",
              "methodConfig": [{"name": [{}], "idempotent": true}]})")
          .value());
  grpc::TemplatedGenericStub<Empty, Empty> stub(channel);
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  grpc::Status status;
  const auto call =
      stub.PrepareUnaryCall(&context, "/pkg.Store/Get", message, &queue);
  call->StartCall();
  call->Finish(&message, &status, &status);
  void* tag = nullptr;  // gRPC's type for it.
  bool ok = false;
  return queue.Next(&tag, &ok) && status.ok() &&
         server.attempts("/pkg.Store/Get") == 3;
}
