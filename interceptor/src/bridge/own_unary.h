#ifndef GRPC_RETRY_SRC_BRIDGE_OWN_UNARY_H_
#define GRPC_RETRY_SRC_BRIDGE_OWN_UNARY_H_

#include "interceptor/src/bridge/own_call.h"

namespace grpc_retry::internal {

// The caller's own attempt at a unary call whose operations all come in one
// batch. Only if the call goes on is that batch turned around and hijacked.
class OwnUnary final : public OwnCall, private Tap {
 public:
  enum class Mode {
    kUpPass,  // Works at any place in the chain.
    kTap,     // Saves a trip through the caller's queue.
    // A hedge or the attempt's timeout may overtake the reply, so the call is
    // asked before the reply is parsed.
    kTapAndAsk,
  };

  // `api` matters only with a tap.
  OwnUnary(const Parts& parts, Mode mode, Api api)
      : OwnCall(parts), Tap(api), mode_(mode) {}

  // Returns the request's message. Comes before the call's StartOwn.
  Message Prepare(Ops& ops, TypedForm typed_form);
  void Send();
  void OnUp(Ops& ops);

  void Finish() override { PassUp(*ops_); }
  // It receives nothing that the caller has not asked for, so it has none of
  // the events that these answer.
  Headers CopyHeaders() override { return {}; }
  Reply CopyReply() override { return {}; }

 private:
  grpc_call* core() const override { return context().c_call(); }
  Next OnCompleted(bool ok) override;
  void OnArrived() override;
  void End();

  const Mode mode_;
  bool sent_typed_message_ = false;
  bool turned_around_ = false;
  Ops* ops_ = nullptr;
  MessageOps messages_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_OWN_UNARY_H_
