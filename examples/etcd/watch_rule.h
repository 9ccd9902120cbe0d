// A rule under which an etcd watch sees every revision once, across restarts.
#ifndef GRPC_RETRY_EXAMPLES_ETCD_WATCH_RULE_H_
#define GRPC_RETRY_EXAMPLES_ETCD_WATCH_RULE_H_

#include "examples/etcd/etcd.pb.h"
#include "grpc_retry/grpc_retry.h"

inline grpc_retry::Rule WatchRule() {
  using etcdserverpb::WatchRequest;
  using etcdserverpb::WatchResponse;
  using grpc_retry::Verdict;

  grpc_retry::Rule rule(grpc_retry::DefaultPolicy());
  rule.wait_for_connection = absl::Minutes(5);
  rule.resume = grpc_retry::Resume<WatchRequest, WatchResponse>(
      [acknowledged = false](const WatchResponse& reply,
                             WatchRequest& next) mutable {
        WatchRequest::Create& watch = *next.mutable_create_request();
        for (const WatchResponse::Event& event : reply.events()) {
          watch.set_start_revision(event.kv().mod_revision() + 1);
        }
        // A compaction comes as a message with `canceled`, for the caller.
        if (!reply.created() || reply.canceled()) return Verdict::kDeliver;
        // This revision would skip a backlog, so it only fixes what "from now
        // on" means.
        if (watch.start_revision() == 0) {
          watch.set_start_revision(reply.header().revision() + 1);
        }
        return std::exchange(acknowledged, true) ? Verdict::kDropAsProgress
                                                 : Verdict::kDeliver;
      });
  return rule;
}

#endif  // GRPC_RETRY_EXAMPLES_ETCD_WATCH_RULE_H_
