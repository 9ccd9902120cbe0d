// Who makes a call's first attempt, and what the caller's own attempt sends.
#ifndef GRPC_RETRY_SRC_BRIDGE_FIRST_ATTEMPT_H_
#define GRPC_RETRY_SRC_BRIDGE_FIRST_ATTEMPT_H_

#include "interceptor/src/bridge/channel_link.h"
#include "interceptor/src/call/retry_state.h"

namespace grpc_retry::internal {

CallKind KindOf(const RpcInfo& info);
// The caller's own deadline.
Instant DeadlineOf(const grpc::ClientContext& context);

// Whether ours may tap the call that `ops` belongs to.
bool MayTap(Ops& ops);

enum class FirstAttempt { kOwnUnary, kOwnStream, kTakenOver };
// `ops` is the call's first batch, on its way down.
FirstAttempt ChooseFirstAttempt(Ops& ops, RpcInfo& info, ChannelLink& link,
                                const RetryState& retry);

// What the interceptors after ours need of the messages that are sent.
TypedForm TypedFormFor(Ops& ops, RpcInfo& info);
// Gives `request` the context's credentials, and a copy of its metadata, since
// later interceptors add to that. The rule's idempotency key is put in both.
void CopyFromContext(grpc::ClientContext& context, const Rule& rule,
                     Request& request);
// If the call is traced, starts the span of its first attempt.
void TraceOwnAttempt(grpc::ClientContext& context, const CallConfig& config);

// A core call's deadline is fixed before interceptors see it. If it has none, a
// header can tell the server of the rule's, and a timer of ours enforces that.
bool CanSendTimeout(grpc::ClientContext& context);
void SendTimeout(grpc::ClientContext& context, const RetryState& retry);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_FIRST_ATTEMPT_H_
