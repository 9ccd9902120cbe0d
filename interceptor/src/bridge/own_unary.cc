#include "interceptor/src/bridge/own_unary.h"

namespace grpc_retry::internal {

[[gnu::hot]] Message OwnUnary::Prepare(Ops& ops, TypedForm typed_form) {
  ops_ = &ops;
  messages_ = MessageOps(ops);
  sent_typed_message_ = ops.GetSendMessage() != nullptr;
  return *WriteOf(ops, typed_form).message;
}

[[gnu::hot]] void OwnUnary::Send() {
  mode_ == Mode::kUpPass ? ops_->Proceed() : Tap::Send(*ops_);
}

[[gnu::hot]] void OwnUnary::OnUp(Ops& ops) {
  // Serializing the request clears its typed form, and gRPC then skips this
  // hook. Earlier interceptors still have to get it.
  if (sent_typed_message_) ShowHook(ops, Hook::POST_SEND_MESSAGE);
  if (turned_around_) {
    // gRPC shows these only once, and did so for the first attempt.
    ShowHook(ops, Hook::POST_RECV_INITIAL_METADATA);
    ShowHook(ops, Hook::POST_RECV_STATUS);
    ops.Proceed();
  } else if (mode_ == Mode::kUpPass) {
    OnArrived();
  } else if (!Catch(ops) && !CatchFromAnotherThread()) {
    scheduler_.RunOnLoop([this] { End(); });
  }
}

[[gnu::hot]] Tap::Next OwnUnary::OnCompleted(bool /*ok*/) {
  grpc::ByteBuffer& reply = messages_.received();
  if (mode_ == Mode::kTapAndAsk && reply.Valid()) {
    scheduler_.RunAndWait([&] {
      if (!call_.AcceptOwnMessage(reply)) reply.Clear();
    });
  }
  return Next::kUpPass;
}

[[gnu::hot]] void OwnUnary::OnArrived() {
  scheduler_.Run([this] { End(); });
}

[[gnu::hot]] void OwnUnary::End() {
  Ops& ops = *ops_;
  // A message cannot be taken back out of the caller's reply.
  if (ops.GetRecvMessage() != nullptr) call_.AcceptOwnMessage({});
  if (call_.OnOwnEnd(ResultOf(*ops.GetRecvStatus())) ==
      Call::Answerer::kOwnAttempt) {
    return;
  }
  turned_around_ = true;
  messages_.TurnAround(ops);
  ops.Hijack();
  call_.Receive({&ops, /*wants_headers=*/true, /*wants_message=*/true,
                 /*wants_status=*/true});
}

}  // namespace grpc_retry::internal
