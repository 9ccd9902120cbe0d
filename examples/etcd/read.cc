// Reads a key from etcd while it is down, and gets it once etcd is back.
#include <future>
#include <iostream>

#include "absl/time/clock.h"
#include "examples/etcd/local_etcd.h"
#include "grpc_retry/grpc_retry.h"

int main() {
  if (!grpc_retry::test::LocalEtcd::Installed()) return 77;
  grpc_retry::test::LocalEtcd etcd;
  etcd.Put("greeting", "hello");

  const auto stub = etcdserverpb::KV::NewStub(grpc_retry::CreateChannel(
      etcd.address(), grpc::InsecureChannelCredentials(),
      grpc_retry::RecommendedOptions().SetIdempotent("etcdserverpb.KV",
                                                     "Range")));
  etcdserverpb::RangeRequest request;
  request.set_key("greeting");
  etcdserverpb::RangeResponse reply;
  grpc::ClientContext context;
  const grpc_retry::CallScope scope(context);

  std::cout << "Killing etcd for a second, and reading meanwhile.\n";
  etcd.Kill();
  std::future<grpc::Status> read = std::async(std::launch::async, [&] {
    return stub->Range(&context, request, &reply);
  });
  absl::SleepFor(absl::Seconds(1));
  etcd.Start();

  const bool ok = read.get().ok();
  std::cout << scope.record();
  if (ok) std::cout << "greeting = " << reply.kvs(0).value() << "\n";
  return ok ? 0 : 1;
}
