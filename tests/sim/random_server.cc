#include "tests/sim/random_server.h"

#include "tests/sim/payload.h"

namespace grpc_retry::sim {

Script RandomServer::ScriptFor(int attempt) {
  Script script;
  script.latency = PickMs(random_, {0, 1, 1, 5, 10, 10, 20, 50, 100, 2000});
  script.gap = PickMs(random_, {0, 0, 0, 1, 10});
  script.cancel_lag = PickMs(random_, {0, 1});
  script.clock_skew = PickMs(random_, {0, 0, 0, 1});
  script.sends_headers = random_.OneIn(4);

  // A stream that keeps making progress would otherwise resume for ever.
  const bool fails = attempt < 20 && random_.Below(100) < failure_percent_;
  if (fails) {
    script.code = random_.OneIn(4)
                      ? random_.Pick({grpc::ABORTED, grpc::RESOURCE_EXHAUSTED,
                                      grpc::NOT_FOUND, grpc::DEADLINE_EXCEEDED,
                                      grpc::CANCELLED})
                      : grpc::UNAVAILABLE;
    if (random_.OneIn(4)) {
      script.pushback_ms = random_.Pick({-1, 0, 1, 10, 50, 100, 500});
    }
  }

  if (!StreamsReplies(kind_)) {
    script.messages = !fails || random_.OneIn(16) ? 1 : 0;
  } else if (!fails || random_.OneIn(2)) {
    script.messages = random_.OneIn(100) ? 80 : random_.Below(5);
    large_messages_ = random_.OneIn(4);
  }
  if (StreamsRequests(kind_)) {
    script.awaits_close = fails ? random_.OneIn(3) : !random_.OneIn(8);
    script.write_time = PickMs(random_, {0, 0, 1, 10});
    if (random_.OneIn(fails ? 2 : 16))
      script.writes_accepted = random_.Below(4) - 1;
  }
  return script;
}

grpc::ByteBuffer RandomServer::MessageFor(int attempt, int index) {
  Payload payload{attempt, index};
  if (large_messages_) payload.padding = Payload::kMostPadding;
  if (random_.OneIn(4)) {
    payload.verdict = random_.Pick({Verdict::kDrop, Verdict::kDropAsProgress});
    if (random_.OneIn(8)) payload.verdict.reset();
    if (random_.OneIn(8)) payload.verdict = Verdict::kDeliverLast;
  }
  return payload.ToBytes();
}

}  // namespace grpc_retry::sim
