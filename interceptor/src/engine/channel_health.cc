#include "interceptor/src/engine/channel_health.h"

#include <algorithm>
#include <ostream>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace grpc_retry {
namespace internal {
namespace {

// A channel that has been connecting for this long is down.
constexpr absl::Duration kSlowestConnect = absl::Seconds(1);
// An overloaded server fails many attempts in a row, but not for this long.
constexpr absl::Duration kShortestOutage = absl::Milliseconds(100);

bool IsDown(const TrackRecord& record, const CircuitBreaker& breaker,
            Instant now) {
  const TrackRecord::Totals recent = record.Recent(now, breaker.window);
  if (recent.attempts >= breaker.minimum_attempts &&
      recent.failure_ratio() >= breaker.failure_ratio) {
    return true;
  }
  // The calls would run out of attempts before the ratio caught up.
  return breaker.hold_for > absl::ZeroDuration() &&
         record.HasStreak(breaker.minimum_attempts, kShortestOutage);
}

}  // namespace

[[gnu::hot]] bool ChannelHealth::IsClear(const Protections& protections,
                                         const MethodHealth& method) const {
  return !(protections.breaker &&
           (connection_.is_open() || method.circuit.is_open())) &&
         !(protections.throttling && method.throttle.is_active()) &&
         !(protections.steering && steering_.diverts());
}

Admission ChannelHealth::Admit(const Client& client, const Applicant& call,
                               Waiter& waiter, Instant now,
                               absl::BitGenRef random) {
  const Protections& protections = client.protections;
  Admission admission = Admission::Go();
  Update(client, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    if (protections.breaker) {
      admission = AdmitToConnection(client, call, waiter, now);
      if (admission.verdict != Admission::Verdict::kGo ||
          admission.permit.kind == Permit::Kind::kProbe) {
        return;
      }
      Admission by_method = AdmitToMethod(client, call, waiter, now);
      if (by_method.verdict != Admission::Verdict::kGo ||
          by_method.permit.kind != Permit::Kind::kOrdinary) {
        admission = std::move(by_method);
        return;
      }
    }
    Throttle& throttle = client.method.throttle;
    if (protections.throttling && call.attempts == 0 &&
        waiter.held_since == Instant::Never() &&
        throttle.Rejects(*protections.throttling, now, random)) {
      admission =
          Admission::Refuse(Obstacle::kThrottle,
                            "grpc-retry did not send the call, because the "
                            "server is rejecting most calls of this method");
    }
  });
  return admission;
}

Admission ChannelHealth::AdmitToConnection(const Client& client,
                                           const Applicant& call,
                                           Waiter& waiter, Instant now) {
  const CircuitBreaker& breaker = *client.protections.breaker;
  connection_.CatchUp(breaker, now);
  if (call.connection == Connectivity::kConnected) {
    connection_.Close(now);
    connection_.set_last_error(absl::OkStatus());
    waiter.connecting_since = Instant::Never();
    failures_to_connect_.Clear();
  } else if (!call.minds_connection) {
    return Admission::Go();
  } else if (!client.protections.holds()) {
    if (call.connection == Connectivity::kFailed &&
        failures_to_connect_.Total(now, breaker.window) >=
            breaker.minimum_attempts) {
      connection_.Open(breaker, now);
    }
  } else if (call.connection == Connectivity::kFailed ||
             now >= waiter.connecting_since + kSlowestConnect) {
    connection_.Open(breaker, now);
  } else if (!connection_.is_open()) {
    // A healthy channel has to connect too. Its calls all go once it has.
    if (waiter.circuit != nullptr) waiter.circuit->Remove(waiter, held_);
    if (now >= call.latest) return Admission::Go();
    waiter.connecting_since = std::min(waiter.connecting_since, now);
    return Admission::Hold(
        std::min({now + breaker.open_for, call.latest,
                  waiter.connecting_since + kSlowestConnect}),
        Admission::Verdict::kHoldForConnection);
  }
  NoteChanges(client);
  Admission admission = connection_.Admit(call, waiter, breaker, now, held_);
  if (admission.verdict != Admission::Verdict::kRefuse) return admission;
  const absl::Status& cause = connection_.last_error();
  // On a channel that has failed to connect, an attempt gets the real error at
  // once.
  if (cause.ok() && call.connection == Connectivity::kFailed) {
    return Admission::Go(Permit::Kind::kProbe);
  }
  return Admission::Refuse(
      admission.obstacle,
      absl::StrCat(
          admission.error.message(), ": ",
          cause.ok() ? "the channel is still connecting" : cause.message()));
}

Admission ChannelHealth::AdmitToMethod(const Client& client,
                                       const Applicant& call, Waiter& waiter,
                                       Instant now) {
  const CircuitBreaker& breaker = *client.protections.breaker;
  MethodHealth& method = client.method;
  method.circuit.CatchUp(breaker, now);
  // With few calls, one would fail before there were enough attempts to judge.
  if (client.protections.holds() && call.attempts > 1 && call.tries_left == 1 &&
      now < call.latest && method.record.streak() > 1 &&
      !method.record.HasSucceededSince(call.start)) {
    method.circuit.Open(breaker, now);
    method.record.Clear();
  }
  NoteChanges(client);
  return method.circuit.Admit(call, waiter, breaker, now, held_);
}

void ChannelHealth::Leave(const Client& client, Waiter& waiter) {
  Update(client, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    if (waiter.circuit != nullptr) waiter.circuit->Remove(waiter, held_);
  });
}

Steering::Choice ChannelHealth::Pick(Steering::Purpose purpose, Instant now) {
  Lock lock(mu_);
  return steering_.Pick(purpose, now);
}

void ChannelHealth::RecordSpareDown(Instant now) {
  Lock lock(mu_);
  steering_.Record({Evidence::Kind::kFailed,
                    {Permit::Kind::kOrdinary, Path::kSpare},
                    now,
                    now,
                    {}});
}

void ChannelHealth::DisableSteering() {
  Lock lock(mu_);
  steering_.Disable();
}

[[gnu::hot]] void ChannelHealth::Record(const Client& client,
                                        const Evidence& evidence) {
  const Protections& protections = client.protections;
  MethodHealth& method = client.method;
  const Instant now = evidence.end;
  const bool answered = evidence.kind == Evidence::Kind::kAnswered;
  if (answered && protections.throttling) {
    method.throttle.AddAccept(*protections.throttling, now);
  }
  if (answered && evidence.permit.kind == Permit::Kind::kOrdinary &&
      evidence.permit.path == Path::kPrimary && IsClear(protections, method)) {
    if (protections.steering) steering_.AddSuccess(now);
    if (protections.breaker) {
      method.record.AddSuccess(now, protections.breaker->window);
    }
    return;
  }
  Update(client, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    if (protections.throttling && (evidence.kind == Evidence::Kind::kShed ||
                                   evidence.kind == Evidence::Kind::kFailed)) {
      method.throttle.AddRejection(*protections.throttling, now);
    }
    if (protections.steering &&
        evidence.kind != Evidence::Kind::kDisconnected) {
      if (!evidence.is_answer() && evidence.permit.path == Path::kPrimary) {
        primary_error_ = evidence.error;
      }
      steering_.Record(evidence);
    }
    if (protections.breaker && evidence.kind != Evidence::Kind::kSlow) {
      RecordInCircuits(client, evidence);
    }
  });
}

void ChannelHealth::RecordInCircuits(const Client& client,
                                     const Evidence& evidence) {
  const CircuitBreaker& breaker = *client.protections.breaker;
  const Instant now = evidence.end;
  Circuit& circuit = client.method.circuit;
  TrackRecord& record = client.method.record;
  if (evidence.permit.kind == Permit::Kind::kReleased) {
    connection_.ReturnCredit();
    circuit.ReturnCredit();
  }
  if (evidence.kind == Evidence::Kind::kDisconnected) {
    // Refused calls quote this, so it must not be a server's text.
    if (evidence.cause == Cause::kNoConnection) {
      connection_.set_last_error(evidence.error);
    }
    failures_to_connect_.Add(now, breaker.window);
    return connection_.CatchUp(breaker, now);
  }
  if (circuit.Predates(evidence)) return;
  if (evidence.is_answer()) {
    if (!connection_.Predates(evidence)) connection_.Close(now);
    circuit.Close(now);
    return record.AddSuccess(now, breaker.window);
  }
  circuit.set_last_error(evidence.error);
  if (circuit.is_open()) return circuit.CatchUp(breaker, now);
  record.AddFailure(evidence.start, now, breaker.window);
  // One such answer from a proxy is enough to start holding retries.
  const bool behind_proxy = evidence.cause == Cause::kProxy &&
                            client.protections.holds() && record.streak() > 1;
  if (!behind_proxy && !IsDown(record, breaker, now)) return;
  circuit.Open(breaker, now);
  record.Clear();
}

std::map<std::string, Health> ChannelHealth::Troubles() {
  std::map<std::string, Health> troubles;
  Lock lock(mu_);
  if (announced_ != Health::kHealthy) troubles[""] = announced_;
  methods_.ForEach([&](const std::string& name, const MethodHealth& method) {
    if (method.announced != Health::kHealthy) troubles[name] = method.announced;
  });
  return troubles;
}

void ChannelHealth::NoteChanges(const Client& client) {
  const bool suspect =
      connection_.health() == Health::kHealthy && steering_.is_suspect();
  const Health channel = suspect ? Health::kSuspect : connection_.health();
  if (std::exchange(announced_, channel) != channel) {
    changes_.push_back(
        {"", channel, suspect ? primary_error_ : connection_.last_error()});
  }
  const Circuit& circuit = client.method.circuit;
  if (std::exchange(client.method.announced, circuit.health()) !=
      circuit.health()) {
    changes_.push_back({std::string(client.method_name), circuit.health(),
                        circuit.last_error()});
  }
}

void ChannelHealth::Update(const Client& client,
                           absl::FunctionRef<void()> change) {
  std::vector<std::function<void()>> to_wake;
  bool announces = false;
  {
    Lock lock(mu_);
    change();
    NoteChanges(client);
    connection_.Wake(held_);
    client.method.circuit.Wake(held_);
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

}  // namespace internal

absl::string_view HealthName(Health health) {
  switch (health) {
    case Health::kHealthy:
      return "healthy";
    case Health::kSuspect:
      return "suspect";
    case Health::kHolding:
      return "holding";
    case Health::kFailing:
      return "failing";
    case Health::kRecovering:
      return "recovering";
  }
  return "unknown";
}

std::ostream& operator<<(std::ostream& out, Health health) {
  return out << HealthName(health);
}

}  // namespace grpc_retry
