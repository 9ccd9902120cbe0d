// Against a server that this project did not write.
#include <numeric>

#include "examples/etcd/local_etcd.h"
#include "examples/etcd/watch_rule.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {
namespace {

namespace pb = etcdserverpb;

class Etcd : public testing::Test {
 protected:
  void SetUp() override {
    if (!LocalEtcd::Installed()) GTEST_SKIP();
    etcd_.emplace();
  }

  ChannelPtr Connect(Options options) {
    return CreateChannel(etcd_->address(), grpc::InsecureChannelCredentials(),
                         options.AddObserver(watcher_));
  }

  // Returns once the watch is acknowledged.
  auto Watch(int64_t start_revision) {
    auto stream = pb::Watch::Stub(Connect(WatchRule())).Watch(&context_);
    pb::WatchRequest request;
    request.mutable_create_request()->set_key("key");
    request.mutable_create_request()->set_start_revision(start_revision);
    pb::WatchResponse reply;
    EXPECT_TRUE(stream->Write(request) && stream->Read(&reply));
    EXPECT_TRUE(reply.created());
    return stream;
  }

  std::optional<LocalEtcd> etcd_;
  grpc::ClientContext context_;
  const std::shared_ptr<Watcher> watcher_ = std::make_shared<Watcher>();
};

TEST_F(Etcd, ReadSurvivesAKillAndRestart) {
  etcd_->Put("key", "value");
  pb::KV::Stub stub(Connect(Constant(Milliseconds(50))));
  pb::RangeRequest request;
  request.set_key("key");
  pb::RangeResponse reply;
  grpc::ClientContext before;
  ASSERT_TRUE(stub.Range(&before, request, &reply).ok());

  etcd_->Kill();
  reply.Clear();
  auto read =
      InBackground([&] { return stub.Range(&context_, request, &reply); });
  watcher_->AwaitAttempts(3);
  etcd_->Start();
  ASSERT_TRUE(read.get().ok());
  EXPECT_EQ(reply.kvs(0).value(), "value");
}

TEST_F(Etcd, WatchGetsEveryRevisionOnceAcrossThreeRestarts) {
  const int64_t first = etcd_->Put("key", "backlog");
  etcd_->Put("key", "backlog");
  const auto stream = Watch(first);

  std::atomic<int> writes{0};
  std::atomic<bool> done{false};
  auto writer = InBackground([&] {
    pb::KV::Stub stub(CreateChannel(etcd_->address(),
                                    grpc::InsecureChannelCredentials(),
                                    RecommendedOptions().SetIdempotent()));
    pb::PutRequest request;
    request.set_key("key");
    for (pb::PutResponse reply; !done;) {
      grpc::ClientContext context;
      if (stub.Put(&context, request, &reply).ok()) ++writes;
    }
  });
  std::vector<int64_t> revisions;
  auto reader = InBackground([&] {
    for (pb::WatchResponse reply; stream->Read(&reply);) {
      EXPECT_FALSE(reply.created());
      for (const auto& event : reply.events()) {
        revisions.push_back(event.kv().mod_revision());
        if (event.kv().value() == "last") return;
      }
    }
  });

  for (int restart = 1; restart <= 3; ++restart) {
    const int target = writes + 30;
    Await([&] { return writes >= target; }, "more writes");
    etcd_->Kill();
    etcd_->Start();
  }
  done = true;
  writer.get();
  std::vector<int64_t> expected(etcd_->Put("key", "last") - first + 1);
  std::iota(expected.begin(), expected.end(), first);
  reader.get();
  EXPECT_EQ(revisions, expected);
  EXPECT_GE(watcher_->attempts, 1);
}

TEST_F(Etcd, CompactionReachesTheWatcherAsAMessage) {
  const int64_t first = etcd_->Put("key", "old");
  pb::CompactionRequest request;
  request.set_revision(etcd_->Put("key", "new"));
  pb::CompactionResponse compacted;
  grpc::ClientContext context;
  ASSERT_TRUE(
      pb::KV::Stub(Connect({})).Compact(&context, request, &compacted).ok());

  pb::WatchResponse reply;
  ASSERT_TRUE(Watch(first)->Read(&reply));
  EXPECT_TRUE(reply.canceled());
  EXPECT_EQ(reply.compact_revision(), request.revision());
}

}  // namespace
}  // namespace grpc_retry::test
