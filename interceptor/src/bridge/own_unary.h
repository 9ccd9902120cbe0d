#ifndef GRPC_RETRY_SRC_BRIDGE_OWN_UNARY_H_
#define GRPC_RETRY_SRC_BRIDGE_OWN_UNARY_H_

#include "interceptor/src/bridge/grpc_internals.h"
#include "interceptor/src/call/call.h"
#include "interceptor/src/transport/call_scheduler.h"

namespace grpc_retry::internal {

// The first attempt of a unary call whose operations all come in one batch.
// That batch goes to the server as on a bare channel. Only if the call goes on
// is it turned around and hijacked.
class OwnUnary final : public OwnAttempt {
 public:
  OwnUnary(Call& call, CallScheduler& scheduler, grpc::ClientContext& context)
      : call_(call), scheduler_(scheduler), context_(context) {}

  // `ops` is on its way down. The attempt will end by itself at `deadline`.
  void Start(Ops& ops, Request&& request, Instant deadline);
  // `ops` is on its way up.
  void OnUp(Ops& ops);

  void Cancel() override;
  void Expire() override;
  void Finish() override { ops_->Proceed(); }
  Headers CopyHeaders() override { return {}; }
  Reply CopyReply() override { return {}; }

 private:
  void End();

  Call& call_;
  CallScheduler& scheduler_;
  grpc::ClientContext& context_;
  Ops* ops_ = nullptr;
  ReceiveSlot slot_;
  bool sent_typed_message_ = false;
  bool turned_around_ = false;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_OWN_UNARY_H_
