#include "interceptor/src/call/gate.h"

#include <string>

#include "absl/algorithm/container.h"
#include "interceptor/src/base/text.h"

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
      (!config.channel->covers_every_call() &&
       config.rule->wait_for_connection <= absl::ZeroDuration())) {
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

Admission Gate::Admit(Candidate call, Place& place, Transport& transport,
                      Scheduler& scheduler) const {
  const Instant now = scheduler.Now();
  if (has_targets()) {
    ChooseTarget(call, transport, now);
  } else {
    call.connection = Look(RouteId::kOwn, call, transport, now);
  }
  Admission admission = AsClient([&](const ChannelHealth::Client& client) {
    return channel().Admit(client, call, place.waiter_, now,
                           scheduler.random());
  });
  place.held_since_ = place.waiter_.held_since;
  if (admission.permit.route == RouteId::kSpare) {
    OpenSpare(call, transport, now, admission.permit);
  }
  return admission;
}

Connectivity Gate::Look(RouteId route, const Candidate& call,
                        Transport& transport, Instant now) const {
  const Connectivity connection = transport.Connect(route);
  if (connection == Connectivity::kFailed &&
      (holds() || has_targets() || now < call.patient_until)) {
    transport.HurryToConnect(route);
  }
  return connection;
}

// The channel's health cannot look at connections, so calls do that for it.
void Gate::ChooseTarget(Candidate& call, Transport& transport,
                        Instant now) const {
  const auto tell = [&](RouteId route, Connectivity connection) {
    AsClient([&](const ChannelHealth::Client& client) {
      channel().Observe(client, route, connection, now);
    });
  };
  call.has_targets = true;
  // Each look may change the choice, which stands once it has come up twice.
  for (Routes chosen;;) {
    for (const RouteId route : channel().DueForALook(call.itinerary, now)) {
      tell(route, Look(route, call, transport, now));
    }
    const Failover::Choice choice = channel().ChooseTarget(call, now);
    call.target = choice.route;
    call.target_is_fresh = choice.is_fresh;
    call.connection = Look(call.target, call, transport, now);
    if (call.connection == Connectivity::kConnected || call.itinerary.pin ||
        absl::c_linear_search(chosen, call.target)) {
      return;
    }
    chosen.push_back(call.target);
    if (call.connection == Connectivity::kFailed) {
      tell(call.target, call.connection);
    } else if (channel().NoteConnecting(call.target, now)) {
      PassSlowTarget(call.target, transport, now);
    }
  }
}

// Calls with short deadlines may all end before any has waited for a second. So
// each new one also looks for a way around a target that is slow to connect.
void Gate::PassSlowTarget(RouteId slow, Transport& transport,
                          Instant now) const {
  Permit permit;
  permit.route = slow;
  for (const RouteId other : Detours(permit)) {
    if (transport.Connect(other) == Connectivity::kConnected) {
      return RecordDetour(slow, other, now);
    }
  }
}

absl::StatusOr<RouteId> Gate::Resolve(absl::string_view target,
                                      Instant now) const {
  if (!has_targets()) {
    return absl::InvalidArgumentError("the target " + Quote(target) +
                                      " needs a channel from CreateChannel, "
                                      "with SetFailover or AllowTargets");
  }
  const Targets& allowed = config_.channel->settings->targets;
  return targets()->Resolve(target, allowed.allow, allowed.most_allowed, now);
}

std::optional<Permit> Gate::FirstPermitAmongTargets(Instant now) const {
  Permit permit;
  std::optional<RouteId> route = RouteId::kOwn;
  if (const std::string* const target = config_.pinned_target()) {
    const absl::StatusOr<RouteId> pin = Resolve(*target, now);
    route = pin.ok() ? std::optional(*pin) : std::nullopt;
    permit.is_pinned = true;
  } else if (has_targets()) {
    route = channel().FirstRoute(now);
  }
  if (!route) return std::nullopt;
  permit.route = *route;
  return permit;
}

void Gate::RecordDetour(RouteId stuck, RouteId detour, Instant now) const {
  AsClient([&](const ChannelHealth::Client& client) {
    channel().RecordDetour(client, stuck, detour, now);
  });
}

// The attempt stays on the user's own channel unless the spare can take it. A
// first attempt may be the call's only one, so it needs a spare that has
// connected already.
void Gate::OpenSpare(const Candidate& call, Transport& transport, Instant now,
                     Permit& permit) const {
  if (permit.replaces_route) transport.Replace(permit.route);
  const Connectivity route = transport.Connect(permit.route);
  if (route == Connectivity::kConnected) {
    permit.connecting = false;
    return;
  }
  if (route == Connectivity::kFailed) {
    AsClient([&](const ChannelHealth::Client& client) {
      channel().RecordSpareFailedToConnect(client, now);
    });
  } else if (call.attempts > 0 && call.connection == Connectivity::kConnected) {
    return;
  }
  permit.route = RouteId::kOwn;
}

[[gnu::hot]] void Gate::RecordAnswer(const Permit& permit, Cause cause,
                                     Instant start, Instant end) const {
  AsClient([&](const ChannelHealth::Client& client) {
    channel().RecordAnswer(client, permit, cause, start, end);
  });
}

RetryGate Gate::RecordFailure(const Evidence& evidence, const Candidate& call,
                              Instant held_since) const {
  return AsClient([&](const ChannelHealth::Client& client) {
    return channel().RecordFailure(client, evidence, call, held_since);
  });
}

Gate::Place::~Place() {
  // Only this call's own events give it a place, or take it away.
  if (waiter_.line == nullptr) return;
  gate_.AsClient([&](const ChannelHealth::Client& client) {
    gate_.channel().Leave(client, waiter_);
  });
}

}  // namespace grpc_retry::internal
