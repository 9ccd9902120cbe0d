#ifndef GRPC_RETRY_SRC_BRIDGE_OWN_UNARY_H_
#define GRPC_RETRY_SRC_BRIDGE_OWN_UNARY_H_

#include <memory>
#include <optional>

#include "interceptor/src/bridge/lazy_call.h"
#include "interceptor/src/bridge/own_call.h"
#include "interceptor/src/transport/event_loop.h"

namespace grpc_retry::internal {

// The caller's own attempt at a unary call whose operations all come in one
// batch. The call's state machine hears of it only if it fails, is watched, or
// lasts until one of the call's timers is due. If the call then goes on, the
// batch is turned around and hijacked.
class OwnUnary final : public OwnCall,
                       private Tap,
                       private EventLoop::LightTimer {
 public:
  // `ops` is the batch, on its way down.
  OwnUnary(LazyCall& call, Ops& ops);
  ~OwnUnary() override;

  void SendDown();
  void OnUp();

  void Finish() override { PassUp(ops_); }
  // It receives nothing that the caller has not asked for, so these two are
  // used only if the caller abandons it.
  Headers CopyHeaders() override { return {}; }
  Reply CopyReply() override { return ReplyOf(grpc::Status::CANCELLED); }
  std::string Peer(const grpc::Status& status) override;

 private:
  grpc_call* core() const override { return context().c_call(); }
  grpc::Channel& channel() const override {
    return route_ != nullptr ? *route_ : ChannelOf(info_);
  }

  void TakeRoute(RouteId route);
  void SetUpTimers();
  bool SetTimer(Instant when);
  bool MoveToNewCall();
  void OnDue() override;
  void AwaitPoll();
  void OnPolled(Instant asked);
  Next OnCompleted(bool ok) override;
  void OnArrived() override;
  // Both are events of the call. The first does nothing the second time.
  void StartMachine();
  void End();

  LazyCall& call_;
  Ops& ops_;
  MessageOps messages_;
  bool tapped_ = false;
  bool sent_typed_message_;
  bool has_idle_thread_;  // The caller blocks, and has no other interceptor.
  bool started_ = false;
  bool turned_around_ = false;
  bool came_up_ = false;  // The batch has completed.
  Instant deadline_;      // At which the attempt ends by itself.
  Request request_;
  std::shared_ptr<grpc::Channel> route_;  // If it goes to another target.
  // The stub's objects live in the arena of the context's first core call.
  CoreCall displaced_;
  std::shared_ptr<LaterInterceptors> later_;  // If the call hedges.

  // For a queue's caller, from when a hedge is due.
  struct Poll {
    std::optional<QueueProbe> probe;
    bool has_come = false;
    bool end_is_waiting = false;
    int probes = 0;
    Timer pause;
  };
  std::unique_ptr<Poll> poll_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_OWN_UNARY_H_
