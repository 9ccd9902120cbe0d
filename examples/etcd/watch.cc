// Watches a key on one stream, while etcd is killed and restarted three times.
#include <iostream>

#include "examples/etcd/local_etcd.h"
#include "examples/etcd/watch_rule.h"

int main() {
  if (!grpc_retry::test::LocalEtcd::Installed()) return 77;
  grpc_retry::test::LocalEtcd etcd;

  grpc_retry::Options options;
  options.SetMethodRule("etcdserverpb.Watch", "Watch", WatchRule());
  options.AddObserver(grpc_retry::NewLoggingObserver());
  const auto stub = etcdserverpb::Watch::NewStub(grpc_retry::CreateChannel(
      etcd.address(), grpc::InsecureChannelCredentials(), options));

  grpc::ClientContext context;
  const auto stream = stub->Watch(&context);
  etcdserverpb::WatchRequest request;
  request.mutable_create_request()->set_key("counter");
  etcdserverpb::WatchResponse reply;
  if (!stream->Write(request) || !stream->Read(&reply)) return 1;

  int64_t written = 0;
  for (int restart = 1; restart <= 3; ++restart) {
    etcd.Put("counter", "before restart " + std::to_string(restart));
    etcd.Kill();
    etcd.Start();
    written = etcd.Put("counter", "after restart " + std::to_string(restart));
  }

  int64_t seen = 0;
  while (seen < written && stream->Read(&reply) && !reply.canceled()) {
    for (const auto& event : reply.events()) {
      seen = event.kv().mod_revision();
      std::cout << "revision " << seen << ": " << event.kv().value() << "\n";
    }
  }
  context.TryCancel();
  stream->Finish();
  return seen == written ? 0 : 1;
}
