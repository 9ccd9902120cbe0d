#include "interceptor/src/bridge/first_attempt.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/str_format.h"
#include "interceptor/src/call/resumption.h"
#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/transport/fault_injector.h"

namespace grpc_retry::internal {
namespace {

[[gnu::hot]] bool HasDeadline(const grpc::ClientContext& context) {
  return context.raw_deadline().tv_sec != INT64_MAX;
}

[[gnu::hot]] bool IsDisconnected(RouteId route, RpcInfo& info,
                                 ChannelLink& link) {
  const auto is_ready = [](grpc::Channel& channel) {
    return channel.GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY;
  };
  grpc::Channel& own = ChannelOf(info);
  if (route == RouteId::kOwn)
    return link.connection(own) != nullptr && !is_ready(own);
  const auto other = link.routes().Open(route, own).channel;
  return other == nullptr || !is_ready(*other);
}

// The first of ours may have tapped the batch, and a blocked tap would never
// see a retry of the second complete.
bool FollowsAnotherOfOurs(Ops& ops, RpcInfo& info) {
  const Interceptors& chain = InterceptorsOf(info);
  return HaveSameClass(*chain[0], *chain[PlaceOf(ops)]);
}

[[gnu::hot]] bool MayOwnStream(Ops& ops, RpcInfo& info, ChannelLink& link,
                               const Rule& rule) {
  const ReplayBuffer::Resumes resumes = HowItResumes(rule, KindOf(info));
  // Acknowledgements must be read while the caller only writes. And an OK that
  // a later interceptor made up cannot be held back.
  // A stream that reopens must take writes while it is down.
  if (resumes >= ReplayBuffer::Resumes::kUnacknowledged ||
      (resumes != ReplayBuffer::Resumes::kNever && rule.resume_after_ok &&
       InterceptorsOf(info).size() > 1)) {
    return false;
  }
  // A reactor asks for its status at once, and the in-process transport then
  // drops a last message that no read is waiting for.
  const bool may_lose_a_message = StreamsReplies(KindOf(info)) &&
                                  ApiOf(ops) == Api::kCallback &&
                                  link.connection(ChannelOf(info)) == nullptr;
  // Newer gRPCs have further types, whose reactors are laid out otherwise.
  return !may_lose_a_message && info.type() <= RpcInfo::Type::BIDI_STREAMING;
}

void AddIdempotencyKey(Metadata& metadata) {
  if (metadata.count(kIdempotencyKey) > 0) return;
  absl::BitGenRef random = ThreadRandom();
  metadata.emplace(kIdempotencyKey,
                   absl::StrFormat("%016x%016x", random(), random()));
}

}  // namespace

[[gnu::hot]] CallKind KindOf(const RpcInfo& info) {
  switch (info.type()) {
    case RpcInfo::Type::UNARY:
      return CallKind::kUnary;
    case RpcInfo::Type::SERVER_STREAMING:
      return CallKind::kServerStream;
    case RpcInfo::Type::CLIENT_STREAMING:
      return CallKind::kClientStream;
    default:
      return CallKind::kBidiStream;
  }
}

// The deadline may be on any of gRPC's clocks.
[[gnu::hot]] Instant DeadlineOf(const grpc::ClientContext& context) {
  if (!HasDeadline(context)) return Instant::Never();
  const gpr_timespec left =
      gpr_convert_clock_type(context.raw_deadline(), GPR_TIMESPAN);
  return Instant::Now() + absl::Seconds(left.tv_sec) +
         absl::Nanoseconds(left.tv_nsec);
}

[[gnu::hot]] bool MayTap(Ops& ops) {
  return PlaceOf(ops) == 0 && GrpcReach() == Reach::kTap;
}

[[gnu::hot]] FirstAttempt ChooseFirstAttempt(Ops& ops, RpcInfo& info,
                                             ChannelLink& link,
                                             const RetryState& retry) {
  const Rule& rule = retry.rule();
  const CallKind kind = retry.kind();
  const FaultInjector* const faults = retry.config().faults();
  if (!retry.first_permit() ||
      (faults != nullptr && faults->Covers(retry.config().method()))) {
    return FirstAttempt::kTakenOver;
  }
  const RouteId route = retry.first_permit()->route;
  const bool is_one_batch = kind == CallKind::kUnary &&
                            Has(ops, Hook::PRE_SEND_MESSAGE) &&
                            ops.GetRecvStatus() != nullptr;
  // A stream, or a queue's call, is seen to answer only when its caller asks. A
  // timeout could then fail an attempt that the server had answered. A hedge
  // would only be wasted, and OwnUnary makes that unlikely.
  const bool only_hedges =
      is_one_batch && rule.attempt_timeout == absl::InfiniteDuration();
  const bool timer_is_unsafe =
      retry.is_timed() && !(MayTap(ops) && kind == CallKind::kUnary &&
                            (only_hedges || ApiOf(ops) != Api::kQueue));
  // Only an attempt of ours can wait for the connection, or tell that it was
  // never sent.
  const bool minds_connection =
      ((retry.gate().holds() ||
        rule.wait_for_connection > absl::ZeroDuration()) &&
       WaitForReadyOf(*info.client_context()) != false) ||
      retry.gate().has_targets() ||
      retry.repeatability() != Repeatability::kRepeatable;
  if (timer_is_unsafe || retry.checks_replies() ||
      retry.sends_attempt_timeout() || !retry.gate().is_clear() ||
      (minds_connection && IsDisconnected(route, info, link)) ||
      (PlaceOf(ops) > 0 && FollowsAnotherOfOurs(ops, info))) {
    return FirstAttempt::kTakenOver;
  }
  if (is_one_batch) return FirstAttempt::kOwnUnary;
  return route == RouteId::kOwn && MayTap(ops) &&
                 MayOwnStream(ops, info, link, rule)
             ? FirstAttempt::kOwnStream
             : FirstAttempt::kTakenOver;
}

[[gnu::hot]] TypedForm TypedFormFor(Ops& ops, RpcInfo& info) {
  return PlaceOf(ops) + 1 < InterceptorsOf(info).size() ? TypedForm::kKeep
                                                        : TypedForm::kDrop;
}

[[gnu::hot]] void CopyFromContext(grpc::ClientContext& context,
                                  const Rule& rule, Request& request) {
  Metadata& metadata = MetadataOf(context);
  if (rule.idempotency_key) AddIdempotencyKey(metadata);
  if (!metadata.empty()) request.metadata = metadata;
  request.credentials = context.credentials();
  request.wait_for_ready = WaitForReadyOf(context);
}

[[gnu::hot]] void TraceOwnAttempt(grpc::ClientContext& context,
                                  const CallConfig& config) {
  if (config.trace != nullptr)
    config.trace->StartAttempt(1, MetadataOf(context));
}

[[gnu::hot]] bool CanSendTimeout(grpc::ClientContext& context) {
  return !HasDeadline(context) && ParentOf(context) == nullptr;
}

// The header has at most eight digits. It is rounded up, so that the server
// does not end the call early.
[[gnu::hot]] void SendTimeout(grpc::ClientContext& context,
                              const RetryState& retry) {
  constexpr int64_t kMost = 99'999'999;
  const int64_t millis = absl::ToInt64Milliseconds(std::clamp(
                             retry.deadline() - Instant::Now(),
                             absl::ZeroDuration(), absl::Hours(kMost - 1))) +
                         1;
  const auto [per_unit, unit] = millis <= kMost ? std::pair(1, 'm')
                                : millis / 1000 < kMost
                                    ? std::pair(1000, 'S')
                                    : std::pair(3'600'000, 'H');
  MetadataOf(context).emplace(
      "grpc-timeout",
      std::to_string((millis + per_unit - 1) / per_unit) + unit);
}

}  // namespace grpc_retry::internal
