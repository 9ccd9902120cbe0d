// A user's program, which scripts/consumer builds outside the checkout. Its
// call is retried only if the server's RetryInfo is understood.
#include <future>
#include <iostream>

#include "google/rpc/status.pb.h"
#include "grpc_retry/grpc_retry.h"
#include "grpc_retry/testkit.h"
#include "grpc_retry/testkit/scripted_server.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/impl/codegen/proto_utils.h"

static_assert(GRPC_RETRY_VERSION >= 200);

int main() {
  using google::rpc::Status;
  google::rpc::RetryInfo info;
  info.mutable_retry_delay()->set_nanos(1000000);
  Status details;
  details.add_details()->PackFrom(info);
  grpc_retry::testkit::ScriptedServer server;
  server.On("/pkg.Store/Get")
      .Fail({grpc::RESOURCE_EXHAUSTED, "busy", details.SerializeAsString()}, 2)
      .Answer(details);

  const grpc_retry::Policy policy = grpc_retry::MaxTries(3);
  const auto channel = grpc_retry::CreateChannel(
      server.address(), grpc::InsecureChannelCredentials(), policy);
  grpc::TemplatedGenericStub<Status, Status> stub(channel);
  grpc::ClientContext context;
  const grpc_retry::CallScope scope(context);
  Status reply;
  std::promise<bool> ok;
  stub.UnaryCall(
      &context, "/pkg.Store/Get", {}, &details, &reply,
      [&](const grpc::Status& status) { ok.set_value(status.ok()); });
  const bool passed = ok.get_future().get() &&
                      server.attempts("/pkg.Store/Get") == 3 &&
                      grpc_retry::testkit::Delays(policy, 9).size() == 2 &&
                      grpc_retry::ParseConfig("{}").ok();
  std::cout << scope.record();
  return passed ? 0 : 1;
}
