// Streams that carry many requests, across restarts of a real etcd.
#include <map>

#include "examples/etcd/bidi_rules.h"
#include "examples/etcd/local_etcd.h"
#include "tests/calls/common.h"
#include "tests/support/proxy.h"

namespace grpc_retry::test {
namespace {

namespace pb = etcdserverpb;

// The parameter is "direct" or "nginx".
class EtcdRestarts : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!LocalEtcd::Installed() || !Proxy::Installed(Proxy::Kind::kNginx))
      GTEST_SKIP();
    etcd_.emplace();
    if (GetParam() == "nginx")
      nginx_.emplace(Proxy::Kind::kNginx, etcd_->address());
    Options options = RecommendedOptions().SetIdempotent();
    options.SetServiceRule("etcdserverpb.Watch", ManyWatchesRule());
    options.SetServiceRule("etcdserverpb.Lease", KeepAliveRule());
    channel_ = CreateChannel(nginx_ ? nginx_->address() : etcd_->address(),
                             grpc::InsecureChannelCredentials(), options);
  }

  std::optional<LocalEtcd> etcd_;
  std::optional<Proxy> nginx_;
  ChannelPtr channel_;
};

INSTANTIATE_TEST_SUITE_P(, EtcdRestarts, testing::Values("direct", "nginx"),
                         [](const auto& info) { return info.param; });

// One stream of watches, and what each of them has seen.
class Watches {
 public:
  explicit Watches(const ChannelPtr& channel)
      : stream_(pb::Watch::Stub(channel).Watch(&context_)),
        reader_(InBackground([this] { ReadAll(); })) {}
  ~Watches() {
    context_.TryCancel();
    reader_.get();
    EXPECT_EQ(stream_->Finish().error_code(), grpc::CANCELLED);
  }

  struct Seen {
    int created = 0;
    int cancelled = 0;
    std::vector<int64_t> revisions;
  };

  void Add(int64_t id, const std::string& key, int64_t from) {
    pb::WatchRequest request;
    request.mutable_create_request()->set_watch_id(id);
    request.mutable_create_request()->set_key(key);
    request.mutable_create_request()->set_start_revision(from);
    EXPECT_TRUE(stream_->Write(request));
  }
  void Cancel(int64_t id) {
    pb::WatchRequest request;
    request.mutable_cancel_request()->set_watch_id(id);
    EXPECT_TRUE(stream_->Write(request));
  }
  Seen SeenBy(int64_t id) {
    const std::lock_guard lock(mu_);
    return seen_[id];
  }

 private:
  void ReadAll() {
    for (pb::WatchResponse reply; stream_->Read(&reply);) {
      const std::lock_guard lock(mu_);
      Seen& seen = seen_[reply.watch_id()];
      seen.created += reply.created();
      seen.cancelled += reply.canceled();
      for (const auto& event : reply.events()) {
        seen.revisions.push_back(event.kv().mod_revision());
      }
    }
  }

  std::mutex mu_;
  std::map<int64_t, Seen> seen_;
  grpc::ClientContext context_;
  const std::unique_ptr<
      grpc::ClientReaderWriter<pb::WatchRequest, pb::WatchResponse>>
      stream_;
  std::future<void> reader_;
};

TEST_P(EtcdRestarts, HundredWatchesSeeEveryRevisionOnceAndALeaseLives) {
  pb::Lease::Stub leases(channel_);
  pb::LeaseGrantRequest grant;
  grant.set_ttl(300);
  pb::LeaseState lease;
  grpc::ClientContext granting;
  ASSERT_TRUE(leases.LeaseGrant(&granting, grant, &lease).ok());
  grpc::ClientContext keeping;
  const auto keep_alive = leases.LeaseKeepAlive(&keeping);
  pb::KeepAliveRequest renew;
  renew.set_id(lease.id());

  const auto key_of = [](int64_t id) { return std::to_string(id % 5); };
  std::map<std::string, std::vector<int64_t>> history;
  const auto write_each_key = [&] {
    for (int id = 0; id < 5; ++id) {
      history[key_of(id)].push_back(etcd_->Put(key_of(id), "value"));
    }
  };
  Watches watches(channel_);
  int64_t added = 0;
  int64_t cancelled = 0;
  const auto add = [&](int count) {
    for (; count > 0; --count, ++added)
      watches.Add(added + 1, key_of(added + 1), 1);
  };
  const auto replace = [&](int count) {
    add(count);
    for (; count > 0; --count) watches.Cancel(++cancelled);
  };

  add(100);
  for (int restart = 0; restart < 10; ++restart) {
    write_each_key();
    replace(3);  // These race with the kill.
    ASSERT_TRUE(keep_alive->Write(renew));
    etcd_->Kill();
    replace(3);
    ASSERT_TRUE(keep_alive->Write(renew));
    etcd_->Start();
    write_each_key();
    for (int reply = 0; reply < 2; ++reply) {
      ASSERT_TRUE(keep_alive->Read(&lease));
      EXPECT_EQ(lease.ttl(), 300);
    }
    Await([&] { return watches.SeenBy(cancelled).cancelled > 0; }, "a cancel");
  }
  keep_alive->WritesDone();
  EXPECT_FALSE(keep_alive->Read(&lease));
  EXPECT_TRUE(keep_alive->Finish().ok());

  for (int64_t id = 1; id <= added; ++id) {
    std::vector<int64_t> expected = history[key_of(id)];
    if (id > cancelled) {
      Await(
          [&] {
            return watches.SeenBy(id).revisions.size() >= expected.size();
          },
          "every revision");
    }
    const Watches::Seen seen = watches.SeenBy(id);
    if (id <= cancelled) expected.resize(seen.revisions.size());
    EXPECT_EQ(seen.revisions, expected) << id;
    EXPECT_EQ(seen.created, 1) << id;
    EXPECT_EQ(seen.cancelled, id <= cancelled ? 1 : 0) << id;
  }
}

}  // namespace
}  // namespace grpc_retry::test
