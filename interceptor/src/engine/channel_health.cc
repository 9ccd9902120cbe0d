#include "interceptor/src/engine/channel_health.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace grpc_retry::internal {
namespace {

// A strict breaker counts every failure that the server may be to blame for.
Sign StrictSign(const Evidence& evidence) {
  const Cause cause = evidence.outcome.cause;
  if (evidence.is_beside_the_point || cause == Cause::kCredentials ||
      evidence.connection != Connectivity::kConnected) {
    return Sign::kNone;
  }
  return evidence.outcome.was_answered() ? Sign::kGood : Sign::kBad;
}

// What acts on other calls without being asked must be sure that they would
// fail too. A caller's own deadline does not show that. Nor does a status that
// its rule calls permanent, such as a follower's "not the leader".
Sign CautiousSign(const Evidence& evidence) {
  const AttemptOutcome& outcome = evidence.outcome;
  const Sign sign = StrictSign(evidence);
  if (sign != Sign::kBad) return sign;
  if (outcome.cause == Cause::kDeadline) return Sign::kNone;
  if (outcome.retryable) return Sign::kBad;
  return outcome.cause == Cause::kUnavailable ? Sign::kGood : Sign::kNone;
}

// A server that sends a pushback has said itself how long retries are to wait.
Sign SignForCircuit(const Evidence& evidence, const Protections& protections) {
  if (protections.is_strict()) return StrictSign(evidence);
  const Sign sign = CautiousSign(evidence);
  return sign == Sign::kBad && evidence.outcome.was_refused_by_server()
             ? Sign::kNone
             : sign;
}

// A target that turns every call away is of no use, however politely it does
// so.
Sign SignForFailover(const Evidence& evidence) {
  const Sign sign = CautiousSign(evidence);
  return sign == Sign::kGood && evidence.outcome.delivery == Delivery::kRefused
             ? Sign::kBad
             : sign;
}

bool IsRejection(const Evidence& evidence) {
  const Cause cause = evidence.outcome.cause;
  return StrictSign(evidence) != Sign::kNone && cause >= Cause::kOverload &&
         cause != Cause::kAttemptTimeout && cause != Cause::kDeadline;
}

// The preset's circuit opens at the first sign of trouble, and often closes
// again at once. That is no news to an operator, so we wait a second.
Health HealthOfMethod(const MethodHealth& method,
                      const Protections& protections, Instant now) {
  const Health health = method.circuit.health(protections, now);
  const bool is_brief = health == Health::kRecovering ||
                        now < method.circuit.outage_start() + absl::Seconds(1);
  return is_brief && !protections.is_strict() &&
                 method.announced == Health::kHealthy
             ? Health::kHealthy
             : health;
}

}  // namespace

ChannelHealth::ChannelHealth(std::shared_ptr<const TargetList> targets)
    : failover_(targets != nullptr
                    ? std::make_unique<Failover>(std::move(targets))
                    : nullptr) {}

[[gnu::hot]] bool ChannelHealth::IsClear(const Protections& protections,
                                         const MethodHealth& method) const {
  return !(protections.is_strict() && method.circuit.is_open()) &&
         !(protections.throttling && method.throttle.is_active()) &&
         !(protections.steering && router_.Diverts(method.route));
}

Routes ChannelHealth::DueForALook(const Itinerary& call, Instant now) {
  Lock lock(mu_);
  return failover_->DueForALook(call, now);
}

bool ChannelHealth::NoteConnecting(RouteId route, Instant now) {
  Lock lock(mu_);
  return failover_->NoteConnecting(route, now);
}

void ChannelHealth::Observe(const Client& client, RouteId route,
                            Connectivity connection, Instant now) {
  Update(client, now, [&] { failover_->Observe(route, connection, now); });
}

Failover::Choice ChannelHealth::ChooseTarget(const Candidate& call,
                                             Instant now) {
  Lock lock(mu_);
  return failover_->Choose(call, now);
}

Routes ChannelHealth::ToWatch(const Itinerary& call, RouteId route) {
  if (failover_ == nullptr || call.pin) return {route};
  Lock lock(mu_);
  return failover_->ToWatch(route);
}

Routes ChannelHealth::Detours(const Protections& protections,
                              const Permit& permit) {
  if (Steers(protections)) return {RouteId::kSpare};
  if (failover_ == nullptr || permit.is_pinned) return {};
  Lock lock(mu_);
  return failover_->Alternatives(permit.route);
}

void ChannelHealth::RecordDetour(const Client& client, RouteId stuck,
                                 RouteId detour, Instant now) {
  Update(client, now, [&] {
    if (failover_ == nullptr) return router_.OnStuckConnecting();
    failover_->Observe(detour, Connectivity::kConnected, now);
    failover_->Observe(stuck, Connectivity::kConnecting, now);
  });
}

ConnectionHealth& ChannelHealth::ConnectionFor(bool is_pinned, RouteId route) {
  return is_pinned ? failover_->ConnectionOf(route) : connection_;
}

Admission ChannelHealth::Admit(const Client& client, const Candidate& call,
                               Waiter& waiter, Instant now,
                               absl::BitGenRef random) {
  Admission admission = Admission::Go();
  Update(client, now, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    const bool is_pinned = call.itinerary.pin.has_value();
    ConnectionHealth& connection = ConnectionFor(is_pinned, call.target);
    connection.Observe(call.connection, now);
    NoteChanges(client);
    admission = connection.Admit(call, waiter, client.protections, now, held_);
    admission.permit.route = call.target;
    if (admission.verdict != Admission::Verdict::kGo) return;
    const Permit by_connection = admission.permit;
    admission = AdmitToMethod(client, call, waiter, now, random);
    admission.permit.is_pinned = is_pinned;
    admission.permit.connecting = by_connection.connecting;
    if (admission.permit.kind == Permit::Kind::kOrdinary) {
      admission.permit.kind = by_connection.kind;
    }
  });
  return admission;
}

Admission ChannelHealth::AdmitToMethod(const Client& client, Candidate call,
                                       Waiter& waiter, Instant now,
                                       absl::BitGenRef random) {
  const Protections& protections = client.protections;
  MethodHealth& method = client.method;
  const RouteChoice choice = Steers(protections)
                                 ? router_.Choose(call, method.route, now)
                                 : RouteChoice{call.target};
  // Under an open circuit it waits in the line instead, so that such calls do
  // not all come back at the same moment.
  if (now < choice.not_before &&
      !(protections.holds() && method.circuit.is_open())) {
    WaitingLine::Leave(waiter, held_);
    waiter.held_since = std::min(waiter.held_since, now);
    return Admission::Hold(choice.not_before, Admission::Verdict::kDelay);
  }
  // Retries that leave a sick backend add nothing to its load. They would also
  // use up the budget before the spare had ejected that backend.
  if (router_.IsUntried(choice.route, now)) call.pay = nullptr;

  Admission admission = Admission::Go();
  // A hedge follows an attempt that has passed the breaker. A retry that goes
  // to a fresh target has nothing to wait for.
  if (protections.breaker && !call.is_hedge &&
      (call.attempts > 0 ? !call.target_is_fresh : protections.is_strict())) {
    method.circuit.Observe(call, protections, now);
    NoteChanges(client);
    admission = method.circuit.Admit(call, choice, waiter, *protections.breaker,
                                     now, held_);
    if (admission.verdict != Admission::Verdict::kGo) return admission;
  }
  if (protections.throttling && call.attempts == 0 &&
      admission.permit.kind == Permit::Kind::kOrdinary &&
      waiter.held_since == Instant::Never() &&
      method.throttle.Rejects(*protections.throttling, now, random)) {
    return Admission::Refuse(
        Obstacle::kThrottle,
        "the server is rejecting most calls of this method");
  }
  admission.permit.route = choice.route;
  if (Steers(protections))
    router_.Take(call, method.route, now, admission.permit);
  if (failover_ != nullptr) failover_->Take(choice.route, now);
  return admission;
}

void ChannelHealth::Leave(const Client& client, Waiter& waiter) {
  Update(client, Instant(), [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    WaitingLine::Leave(waiter, held_);
  });
}

[[gnu::hot]] void ChannelHealth::RecordAnswer(const Client& client,
                                              const Permit& permit, Cause cause,
                                              Instant start, Instant end) {
  const Protections& protections = client.protections;
  MethodHealth& method = client.method;
  if (protections.throttling) {
    method.throttle.AddAccept(*protections.throttling, end);
  }
  const bool route_is_calm =
      failover_ == nullptr
          ? permit.route == RouteId::kOwn && router_.is_calm()
          : !permit.is_pinned && failover_->IsCalm(permit.route);
  if (permit.kind == Permit::Kind::kOrdinary && route_is_calm &&
      connection_.is_calm() && !method.circuit.is_open()) {
    router_.AddSuccess(end);
    return method.circuit.AddSuccess(protections, end);
  }
  Update(client, end, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    Record(client, {permit, start, end, {cause}}, {});
  });
}

RetryGate ChannelHealth::RecordFailure(const Client& client,
                                       const Evidence& evidence,
                                       const Candidate& call,
                                       Instant held_since) {
  const Protections& protections = client.protections;
  RetryGate gate = RetryGate::kOpen;
  Update(client, evidence.end, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    if (protections.throttling && IsRejection(evidence)) {
      client.method.throttle.AddRejection(*protections.throttling,
                                          evidence.end);
    }
    Record(client, evidence, call.itinerary);
    if (const auto moving = GateOfFailover(evidence, call.itinerary)) {
      gate = *moving;
    } else if (evidence.connection == Connectivity::kConnected) {
      gate = GateOfMethod(client, evidence);
    } else {
      gate = ConnectionFor(evidence.permit.is_pinned, evidence.permit.route)
                 .GateFor(call, std::min(held_since, evidence.end), evidence,
                          protections);
    }
  });
  return gate;
}

void ChannelHealth::RecordSpareFailedToConnect(const Client& client,
                                               Instant now) {
  Permit permit;
  permit.route = RouteId::kSpare;
  Lock lock(mu_);
  router_.Record({permit, now, now, {Cause::kNoConnection}}, Sign::kBad,
                 client.method.route);
}

void ChannelHealth::Record(const Client& client, const Evidence& evidence,
                           const Itinerary& call) {
  const Protections& protections = client.protections;
  const Permit& permit = evidence.permit;
  MethodHealth& method = client.method;
  if (failover_ != nullptr) {
    failover_->Record(evidence, SignForFailover(evidence));
  } else if (protections.steering || evidence.outcome.was_answered()) {
    router_.Record(evidence, CautiousSign(evidence), method.route);
  }
  // One target's trouble is neither the channel's nor the method's, as long as
  // the call has another to go to.
  const bool can_move = failover_ != nullptr && !permit.is_pinned;
  ConnectionHealth& connection = ConnectionFor(permit.is_pinned, permit.route);
  if (permit.route != RouteId::kSpare &&
      !(can_move && evidence.connection == Connectivity::kFailed &&
        failover_->AnyIsReachable())) {
    connection.Record(evidence);
  }
  const Sign sign = SignForCircuit(evidence, protections);
  if (protections.breaker &&
      !(can_move && sign == Sign::kBad && failover_->FreshTarget(call))) {
    method.circuit.Record(evidence, sign, protections);
  }
  if (permit.kind == Permit::Kind::kReleased) {
    connection.line().ReturnCredit();
    method.circuit.line().ReturnCredit();
  }
}

// Empty unless the call is to move to another target.
std::optional<RetryGate> ChannelHealth::GateOfFailover(const Evidence& evidence,
                                                       const Itinerary& call) {
  if (failover_ == nullptr || call.pin) return std::nullopt;
  const AttemptOutcome& outcome = evidence.outcome;
  if (evidence.connection == Connectivity::kFailed &&
      outcome.cause == Cause::kNoConnection && failover_->AnyIsReachable()) {
    return RetryGate::kReconnecting;
  }
  if (!outcome.moves_on || !failover_->FreshTarget(call)) return std::nullopt;
  const bool target_is_down = evidence.connection != Connectivity::kConnected ||
                              failover_->IsFailing(evidence.permit.route);
  return target_is_down && outcome.delivery != Delivery::kRefused
             ? RetryGate::kMoving
             : RetryGate::kOpen;
}

RetryGate ChannelHealth::GateOfMethod(const Client& client,
                                      const Evidence& evidence) {
  const Protections& protections = client.protections;
  const Health health = client.method.circuit.health(protections, evidence.end);
  if (health == Health::kFailing) return RetryGate::kFailing;
  // Behind a proxy that has no server, retries add to nobody's load.
  if (health == Health::kHolding &&
      (protections.is_strict() || evidence.outcome.cause == Cause::kProxy)) {
    return RetryGate::kHolding;
  }
  if (protections.throttling && client.method.throttle.is_active()) {
    return RetryGate::kThrottled;
  }
  const bool is_steered =
      protections.holds() &&
      router_.IsUntried(evidence.permit.route, evidence.end);
  return health == Health::kHolding || is_steered ? RetryGate::kPacing
                                                  : RetryGate::kOpen;
}

std::map<std::string, Health> ChannelHealth::Troubles(
    const Protections& protections, Instant now) {
  std::map<std::string, Health> troubles;
  const auto note = [&](const std::string& name, Health health) {
    if (health != Health::kHealthy) troubles[name] = health;
  };
  Lock lock(mu_);
  note("", HealthOfChannel(protections, now));
  methods_.ForEach([&](const std::string& name, const MethodHealth& method) {
    note(name, HealthOfMethod(method, protections, now));
  });
  return troubles;
}

std::vector<Failover::Report> ChannelHealth::Targets(Instant now) {
  Lock lock(mu_);
  return failover_->Reports(now);
}

Health ChannelHealth::HealthOfChannel(const Protections& protections,
                                      Instant now) {
  const Health health = connection_.health(protections, now);
  const bool is_suspect = failover_ != nullptr
                              ? failover_->is_suspect()
                              : protections.steering && router_.IsSuspect(now);
  return health == Health::kHealthy && is_suspect ? Health::kSuspect : health;
}

void ChannelHealth::NoteChanges(const Client& client) {
  const Health channel = HealthOfChannel(client.protections, now_);
  if (std::exchange(announced_, channel) != channel) {
    const absl::Status& cause_of_moving =
        failover_ != nullptr ? failover_->last_error() : router_.last_error();
    changes_.push_back({"", channel,
                        channel == Health::kSuspect
                            ? cause_of_moving
                            : connection_.last_error()});
  }
  MethodHealth& method = client.method;
  const Health health = HealthOfMethod(method, client.protections, now_);
  if (std::exchange(method.announced, health) != health) {
    changes_.push_back(
        {std::string(client.method_name), health, method.circuit.last_error()});
  }
}

void ChannelHealth::Update(const Client& client, Instant now,
                           absl::FunctionRef<void()> change) {
  std::vector<std::function<void()>> to_wake;
  bool announces = false;
  {
    Lock lock(mu_);
    now_ = std::max(now_, now);
    change();
    NoteChanges(client);
    connection_.line().CollectWakeUps(held_);
    client.method.circuit.line().CollectWakeUps(held_);
    if (failover_ != nullptr) failover_->CollectWakeUps(held_);
    to_wake.swap(held_.to_wake);
    announces = !changes_.empty() && !std::exchange(announcing_, true);
  }
  while (announces) {
    const std::optional<Change> next = NextChange();
    if (!next) break;
    client.on_change(*next);
  }
  for (const std::function<void()>& wake : to_wake) wake();
}

std::optional<ChannelHealth::Change> ChannelHealth::NextChange() {
  Lock lock(mu_);
  announcing_ = !changes_.empty();
  if (!announcing_) return std::nullopt;
  Change next = std::move(changes_.front());
  changes_.pop_front();
  return next;
}

}  // namespace grpc_retry::internal
