#include "examples/etcd/local_etcd.h"

#include <cstdlib>
#include <iostream>

#include "absl/time/clock.h"
#include "grpcpp/grpcpp.h"

namespace grpc_retry::test {
namespace {

constexpr char kVariable[] = "GRPC_RETRY_ETCD";

// On a connection of its own, so that it helps no other channel to reconnect.
etcdserverpb::KV::Stub FreshStub(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return {grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                    arguments)};
}

}  // namespace

bool LocalEtcd::Installed() {
  if (std::getenv(kVariable) != nullptr) return true;
  std::cerr << "This needs etcd: export " << kVariable << "=$(scripts/etcd)\n";
  return false;
}

void LocalEtcd::Start() {
  Require(Installed(), "finding etcd");
  const std::string client = "http://" + address();
  const std::string peer = "http://" + peer_port_.address();
  process_.emplace(
      std::vector<std::string>{
          std::getenv(kVariable), "--data-dir=" + folder_.path() + "/data",
          "--listen-client-urls=" + client, "--advertise-client-urls=" + client,
          "--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer,
          "--initial-cluster=default=" + peer, "--heartbeat-interval=10",
          "--election-timeout=100"},
      folder_.path() + "/log");
  Await(
      [&] {
        absl::SleepFor(absl::Milliseconds(10));
        grpc::ClientContext context;
        etcdserverpb::RangeRequest request;
        request.set_key("ready");
        etcdserverpb::RangeResponse reply;
        return FreshStub(address()).Range(&context, request, &reply).ok();
      },
      "etcd, which logs to " + folder_.path());
}

int64_t LocalEtcd::Put(const std::string& key, const std::string& value) const {
  grpc::ClientContext context;
  etcdserverpb::PutRequest request;
  request.set_key(key);
  request.set_value(value);
  etcdserverpb::PutResponse reply;
  Require(FreshStub(address()).Put(&context, request, &reply).ok(), "a write");
  return reply.header().revision();
}

}  // namespace grpc_retry::test
