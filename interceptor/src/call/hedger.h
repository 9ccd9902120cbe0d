#ifndef GRPC_RETRY_SRC_CALL_HEDGER_H_
#define GRPC_RETRY_SRC_CALL_HEDGER_H_

#include <functional>

#include "interceptor/src/call/event_loop.h"
#include "interceptor/src/call/judge.h"
#include "interceptor/src/engine/hedge_tuner.h"

namespace grpc_retry::internal {

// Says when one call's next hedge is due. It lives on its loop's thread.
class Hedger {
 public:
  // `judge`'s rule must hedge.
  Hedger(EventLoop& loop, Judge& judge, std::function<void()> on_due);

  // An attempt has just started: times the next from now.
  void Arm();
  // An attempt has failed, and the decision now says what follows.
  void Disarm() { timer_.Cancel(); }
  // An attempt has answered, so no more hedges follow.
  void OnAnswer();

 private:
  const Hedging& hedging() const { return *judge_.rule().hedging; }

  Judge& judge_;
  const std::function<void()> on_due_;
  HedgeTuner* const tuner_;  // If the delay is adaptive.
  EventLoop::Timer timer_;
  bool answered_ = false;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CALL_HEDGER_H_
