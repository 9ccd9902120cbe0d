// Rules for etcd's streams that carry many requests.
#ifndef GRPC_RETRY_EXAMPLES_ETCD_BIDI_RULES_H_
#define GRPC_RETRY_EXAMPLES_ETCD_BIDI_RULES_H_

#include <algorithm>
#include <vector>

#include "examples/etcd/etcd.pb.h"
#include "grpc_retry/grpc_retry.h"

// A stream is opened again for as long as its caller wants it.
inline grpc_retry::Rule EndlessRule() {
  grpc_retry::Rule rule(grpc_retry::FullJitter(
      grpc_retry::Backoff(absl::Milliseconds(100), absl::Seconds(1), 2)));
  rule.wait_for_connection = absl::Minutes(5);
  return rule;
}

// Each reply answers the oldest keep-alive.
inline grpc_retry::Rule KeepAliveRule() {
  using etcdserverpb::KeepAliveRequest;
  using etcdserverpb::LeaseState;

  grpc_retry::Rule rule = EndlessRule();
  rule.resume_bidi = grpc_retry::ResumeBidi<KeepAliveRequest, LeaseState>(
      [](const LeaseState&, grpc_retry::Replay<KeepAliveRequest>& replay) {
        replay.Acknowledge(0);
        return grpc_retry::Verdict::kDeliver;
      });
  return rule;
}

// Every watch on the stream sees each revision once. The caller must give each
// watch a `watch_id` of its own, and never use that again.
//
// The opening holds one request for each live watch, with its cursor.
inline grpc_retry::Verdict FollowWatches(
    const etcdserverpb::WatchResponse& reply,
    grpc_retry::Replay<etcdserverpb::WatchRequest>& replay) {
  using etcdserverpb::WatchRequest;
  const int64_t id = reply.watch_id();
  std::vector<WatchRequest>& live = replay.opening();
  const auto watch = std::find_if(live.begin(), live.end(), [&](auto& each) {
    return each.create_request().watch_id() == id;
  });

  if (watch != live.end() && reply.canceled()) {
    live.erase(watch);
  } else if (watch != live.end() && reply.created()) {
    return grpc_retry::Verdict::kDropAsProgress;  // It was opened again.
  } else if (watch != live.end()) {
    for (const auto& event : reply.events()) {
      watch->mutable_create_request()->set_start_revision(
          event.kv().mod_revision() + 1);
    }
    return grpc_retry::Verdict::kDeliver;
  }

  for (size_t i = 0; i < replay.size(); ++i) {
    WatchRequest write = replay.at(i);
    if (reply.created() && write.create_request().watch_id() == id) {
      if (write.create_request().start_revision() == 0) {
        write.mutable_create_request()->set_start_revision(
            reply.header().revision() + 1);
      }
      if (!reply.canceled()) live.push_back(write);
    } else if (!reply.canceled() || write.cancel_request().watch_id() != id) {
      continue;
    }
    replay.Acknowledge(i);
    break;
  }
  return grpc_retry::Verdict::kDeliver;
}

inline grpc_retry::Rule ManyWatchesRule() {
  grpc_retry::Rule rule = EndlessRule();
  rule.resume_bidi =
      grpc_retry::ResumeBidi<etcdserverpb::WatchRequest,
                             etcdserverpb::WatchResponse>(&FollowWatches);
  return rule;
}

#endif  // GRPC_RETRY_EXAMPLES_ETCD_BIDI_RULES_H_
