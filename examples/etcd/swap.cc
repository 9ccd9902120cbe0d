// Twenty clients each add one to a counter in etcd, all at once. Each reads it
// and then writes it if it is unchanged, and starts again if another got in
// first.
#include <future>
#include <iostream>
#include <vector>

#include "examples/etcd/local_etcd.h"
#include "grpc_retry/grpc_retry.h"

namespace {

using Finish = std::function<void(absl::Status)>;

absl::Status ToAbsl(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()),
          status.error_message()};
}

// One attempt at the whole operation. No thread waits for either of its calls.
void TryToIncrement(etcdserverpb::KV::Stub& stub, const Finish& finish) {
  struct Calls {
    grpc::ClientContext read_context, write_context;
    etcdserverpb::RangeRequest read;
    etcdserverpb::RangeResponse found;
    etcdserverpb::TxnRequest write;
    etcdserverpb::TxnResponse written;
  };
  const auto calls = std::make_shared<Calls>();
  const auto after_write = [calls, finish](const grpc::Status& status) {
    // A write that failed may have been applied, so only a conflict is retried.
    if (!status.ok()) return finish(grpc_retry::Permanent(ToAbsl(status)));
    finish(calls->written.succeeded() ? absl::OkStatus()
                                      : absl::AbortedError("it has changed"));
  };
  const auto after_read = [&stub, calls, finish,
                           after_write](const grpc::Status& status) {
    if (!status.ok()) return finish(ToAbsl(status));
    const etcdserverpb::KeyValue& counter = calls->found.kvs(0);
    auto& compare = *calls->write.add_compare();
    compare.set_target(2);
    compare.set_key("counter");
    compare.set_mod_revision(counter.mod_revision());
    auto& put = *calls->write.add_success()->mutable_request_put();
    put.set_key("counter");
    put.set_value(std::to_string(std::stoi(counter.value()) + 1));
    stub.async()->Txn(&calls->write_context, &calls->write, &calls->written,
                      after_write);
  };
  calls->read.set_key("counter");
  stub.async()->Range(&calls->read_context, &calls->read, &calls->found,
                      after_read);
}

}  // namespace

int main() {
  using namespace grpc_retry;
  if (!test::LocalEtcd::Installed()) return 77;
  const test::LocalEtcd etcd;
  etcd.Put("counter", "0");
  // On gRPC 1.51 a channel's last reference must not be dropped in a callback.
  static auto* const stub = new etcdserverpb::KV::Stub(
      CreateChannel(etcd.address(), grpc::InsecureChannelCredentials(),
                    RecommendedOptions()));

  const Policy policy = MaxTries(
      FullJitter(Backoff(absl::Milliseconds(5), absl::Seconds(1), 2)), 50);
  std::vector<std::future<RetryReport>> clients(20);
  for (std::future<RetryReport>& client : clients) {
    const auto report = std::make_shared<std::promise<RetryReport>>();
    client = report->get_future();
    RetryAsync(
        policy,
        [](const AttemptContext&, const Finish& finish) {
          TryToIncrement(*stub, finish);
        },
        [report](const RetryReport& end) { report->set_value(end); });
  }
  int attempts = 0;
  for (std::future<RetryReport>& client : clients)
    attempts += client.get().attempts;

  grpc::ClientContext context;
  etcdserverpb::RangeRequest read;
  read.set_key("counter");
  etcdserverpb::RangeResponse found;
  if (!stub->Range(&context, read, &found).ok()) return 1;
  std::cout << "After " << attempts << " attempts, the counter is "
            << found.kvs(0).value() << ".\n";
  return found.kvs(0).value() == "20" ? 0 : 1;
}
