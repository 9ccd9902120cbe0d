#include "interceptor/src/bridge/own_unary.h"

#include <utility>

#include "interceptor/src/transport/parent_watch.h"

namespace grpc_retry::internal {

[[gnu::hot]] void OwnUnary::Start(Ops& ops, Request&& request,
                                  Instant deadline) {
  ops_ = &ops;
  slot_ = ReceiveSlot(ops);
  sent_typed_message_ = ops.GetSendMessage() != nullptr;
  request.message = {*ops.GetSerializedSendMessage(), {}};
  scheduler_.RunAndWait(
      [&] { call_.StartOwn(std::move(request), *this, deadline); });
  ops.Proceed();
}

[[gnu::hot]] void OwnUnary::OnUp(Ops& ops) {
  // Serializing the request hid this hook.
  if (sent_typed_message_) ShowHook(ops, Hook::POST_SEND_MESSAGE);
  if (!turned_around_) return scheduler_.Run([this] { End(); });
  // gRPC shows these only once, and did so for the first attempt.
  ShowHook(ops, Hook::POST_RECV_INITIAL_METADATA);
  ShowHook(ops, Hook::POST_RECV_STATUS);
  ops.Proceed();
}

[[gnu::hot]] void OwnUnary::End() {
  static const Trailers& none = *new Trailers;
  Ops& ops = *ops_;
  // A message cannot be taken back out of the caller's reply.
  if (ops.GetRecvMessage() != nullptr) call_.AcceptOwnMessage({});
  grpc::Status& status = *ops.GetRecvStatus();
  const AttemptResult result{
      status, status.ok() ? none : context_.GetServerTrailingMetadata(),
      !status.ok() && HasParent(context_) && EndedWithParent(context_, status)};
  if (call_.OnOwnEnd(result) == Call::Answerer::kOwnAttempt) return;

  turned_around_ = true;
  TurnAround(ops, slot_);
  ops.Hijack();
  call_.Receive({&ops, /*wants_headers=*/true, /*wants_message=*/true,
                 /*wants_status=*/true});
}

void OwnUnary::Cancel() { grpc_call_cancel(context_.c_call(), nullptr); }

void OwnUnary::Expire() {
  grpc_call_cancel_with_status(context_.c_call(), GRPC_STATUS_DEADLINE_EXCEEDED,
                               "Deadline Exceeded", nullptr);
}

}  // namespace grpc_retry::internal
