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
      (!config.channel->settings->protections.any() &&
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
  call.connection = transport.Connect(RouteId::kOwn);
  if (call.connection == Connectivity::kFailed &&
      (holds() || now < call.patient_until)) {
    transport.HurryToConnect(RouteId::kOwn);
  }
  Admission admission = AsClient([&](const ChannelHealth::Client& client) {
    return channel().Admit(client, call, place.waiter_, now,
                           scheduler.random());
  });
  place.held_since_ = place.waiter_.held_since;
  if (admission.permit.route != RouteId::kOwn) {
    OpenRoute(call, transport, now, admission.permit);
  }
  return admission;
}

// The attempt stays on the user's own channel unless the route can take it. A
// first attempt may be the call's only one, so it needs a route that has
// connected already.
void Gate::OpenRoute(const Candidate& call, Transport& transport, Instant now,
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
