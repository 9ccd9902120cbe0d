#include "interceptor/src/call/gate.h"

#include <string>

namespace grpc_retry::internal {
namespace {

void Announce(const ChannelHealth::Change& change,
              const ChannelRules& channel) {
  HealthChange told{change.method, change.health, grpc::Status::OK,
                    channel.state->target};
  if (change.health != Health::kHealthy &&
      change.health != Health::kRecovering) {
    told.last_error = ToGrpc(change.last_error);
  }
  for (const auto& observer : channel.settings->audience.observers)
    observer->OnHealthChange(told);
}

}  // namespace

[[gnu::hot]] MethodHealth* Gate::HealthOf(const CallConfig& config) {
  if (config.channel == nullptr ||
      !config.channel->settings->protections.any()) {
    return nullptr;
  }
  return &config.channel->state->health().ForMethod(config.method());
}

template <typename Use>
auto Gate::AsClient(Use use) const {
  const auto announce = [this](const ChannelHealth::Change& change) {
    Announce(change, *config_.channel);
  };
  return use({protections(), config_.method(), *method_, announce});
}

bool Gate::throttles() const {
  return exists() && protections().throttling && method_->throttle.is_active();
}

bool Gate::MindsConnection(const Request& request) const {
  if (request.wait_for_ready) return false;
  const bool* const configured =
      config_.channel->state->setup.wait_for_ready.Find(config_.method());
  return configured == nullptr || !*configured;
}

Admission Gate::Admit(Applicant call, Place& place, Transport& transport,
                      Scheduler& scheduler) const {
  const Connectivity primary = transport.Connect();
  const bool steers = protections().steering;
  call.connection = primary;
  if (steers && primary != Connectivity::kConnected) {
    // pick_first may spend 20 seconds on an address that does not answer.
    const bool stuck = primary == Connectivity::kConnecting &&
                       channel().connection() == Health::kHolding;
    if ((stuck || transport.HasSpare()) &&
        transport.ConnectSpare() == Connectivity::kConnected) {
      call.connection = Connectivity::kConnected;
    }
  }
  const Instant now = scheduler.Now();
  Admission admission = AsClient([&](const ChannelHealth::Client& client) {
    return channel().Admit(client, call, place.waiter_, now,
                           scheduler.random());
  });
  place.held_since_ = place.waiter_.held_since;
  if (admission.verdict != Admission::Verdict::kGo ||
      call.connection != Connectivity::kConnected) {
    return admission;
  }
  const bool first =
      call.attempts == 0 && admission.permit.kind != Permit::Kind::kProbe;
  admission.permit.path = primary != Connectivity::kConnected
                              ? Path::kSpare
                              : Steer(first ? Steering::Purpose::kFirstAttempt
                                            : Steering::Purpose::kLaterAttempt,
                                      transport, now);
  return admission;
}

Path Gate::Steer(Steering::Purpose purpose, Transport& transport,
                 Instant now) const {
  if (!protections().steering) return Path::kPrimary;
  const Steering::Choice choice = channel().Pick(purpose, now);
  if (choice == Steering::Choice::kPrimary) return Path::kPrimary;
  if (choice == Steering::Choice::kNewSpare) transport.DropSpare();
  const std::optional<Connectivity> spare = transport.ConnectSpare();
  // A channel that has yet to resolve its target may have a spare later.
  if (!spare && transport.Connect() == Connectivity::kConnected) {
    channel().DisableSteering();
  }
  if (spare == Connectivity::kFailed) channel().RecordSpareDown(now);
  // A first attempt may be the call's only one, so it takes no chances.
  return spare == Connectivity::kConnected ||
                 (spare == Connectivity::kConnecting &&
                  purpose == Steering::Purpose::kLaterAttempt)
             ? Path::kSpare
             : Path::kPrimary;
}

[[gnu::hot]] void Gate::Record(const Evidence& evidence) const {
  AsClient([&](const ChannelHealth::Client& client) {
    channel().Record(client, evidence);
  });
}

RetryGate Gate::RecordFailure(const AttemptOutcome& outcome,
                              const FailedAttempt& attempt,
                              const Request& request) const {
  using Kind = Evidence::Kind;
  // A deadline that is shorter than this says more of the caller than of the
  // server.
  constexpr absl::Duration kShortestStall = absl::Milliseconds(20);
  if (!exists() || outcome.cause <= Cause::kApplication ||
      outcome.cause == Cause::kCancelled) {
    return RetryGate::kOpen;
  }
  // A stream may be meant to last until its deadline.
  if (outcome.cause == Cause::kDeadline &&
      (attempt.kind != CallKind::kUnary ||
       attempt.end - attempt.start < kShortestStall)) {
    return RetryGate::kOpen;
  }
  Evidence evidence{Kind::kFailed, attempt.permit, attempt.start,
                    attempt.end,   outcome.error,  outcome.cause};
  if (!attempt.connected) {
    evidence.kind = Kind::kDisconnected;
  } else if (outcome.cause == Cause::kOverload) {
    evidence.kind = Kind::kShed;
  } else if (outcome.cause == Cause::kAttemptTimeout ||
             outcome.cause == Cause::kDeadline) {
    evidence.kind = Kind::kStalled;
  }
  // The break of a stream that was answered says little of the next one.
  if (!attempt.had_answered || !attempt.connected) Record(evidence);

  if (!attempt.connected) {
    return MindsConnection(request) && !attempt.rule_waits_for_connection
               ? ForConnection()
               : RetryGate::kOpen;
  }
  const RetryGate gate = ForMethod();
  return gate == RetryGate::kHolding && request.wait_for_ready == false
             ? RetryGate::kFailing
             : gate;
}

RetryGate Gate::ForMethod() const {
  if (protections().breaker && method_->circuit.is_open()) {
    return method_->circuit.health() == Health::kHolding ? RetryGate::kHolding
                                                         : RetryGate::kFailing;
  }
  return throttles() ? RetryGate::kThrottled : RetryGate::kOpen;
}

RetryGate Gate::ForConnection() const {
  if (protections().breaker && channel().connection() == Health::kFailing) {
    return RetryGate::kFailing;
  }
  return holds() ? RetryGate::kHolding : RetryGate::kOpen;
}

Gate::Place::~Place() {
  // Only this call's own events give it a place, or take it away.
  if (waiter_.circuit == nullptr) return;
  gate_.AsClient([&](const ChannelHealth::Client& client) {
    gate_.channel().Leave(client, waiter_);
  });
}

}  // namespace grpc_retry::internal
