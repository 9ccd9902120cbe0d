#include "interceptor/src/call/attempt_set.h"

#include <cassert>
#include <utility>

#include "absl/algorithm/container.h"

namespace grpc_retry::internal {

using Fate = RunningAttempt::Fate;
using Reading = RunningAttempt::Reading;

void AttemptSet::Add(Attempt& attempt, std::unique_ptr<Attempt> owner,
                     const AttemptInfo& info, Permit permit) {
  assert(owner != nullptr || running_.empty());
  RunningAttempt& running = running_.emplace_back(
      RunningAttempt{&attempt, std::move(owner), info, permit});
  if (core_.checks != nullptr) {
    running.exchange = std::make_unique<RunningAttempt::Exchange>();
    running.exchange->request = core_.request.message;
  }
  ReadIfThereIsRoom(running);
  if (permit.connecting && running_.size() == 1) {
    WatchSlowConnection(running);
  }
  if (core_.kind != CallKind::kUnary &&
      (permit.kind == Permit::Kind::kProbe ||
       core_.retry->counters().has_progressed || info.reopens)) {
    WatchSteadiness(running);
  }
}

RunningAttempt AttemptSet::Remove(const Attempt& attempt) {
  RunningAttempt* const place = &Find(attempt);
  RunningAttempt ended = std::move(*place);
  running_.erase(place);
  ended.timeout.reset();
  ended.detour.reset();
  ended.connection.reset();
  ended.stall.reset();
  ended.steady.reset();
  core_.stream.Disconnect();
  return ended;
}

RunningAttempt& AttemptSet::Find(const Attempt& attempt) {
  const auto found = absl::c_find_if(running_, [&](const RunningAttempt& each) {
    return each.attempt == &attempt;
  });
  assert(found != running_.end());
  return *found;
}

RunningAttempt* AttemptSet::wanted_own() {
  if (running_.empty()) return nullptr;
  RunningAttempt& first = running_.front();
  return first.is_callers_own() && first.is_wanted() ? &first : nullptr;
}

bool AttemptSet::AnyMayAnswer() const {
  return absl::c_any_of(running_, [](const RunningAttempt& each) {
    return !each.is_dismissed();
  });
}

bool AttemptSet::AnyWatchesTheTime() const {
  return absl::c_any_of(running_, [](const RunningAttempt& each) {
    return each.reading == Reading::kAsked || !each.is_wanted();
  });
}

void AttemptSet::ReadIfThereIsRoom(RunningAttempt& running) {
  if (running.reading == Reading::kAsked || !running.is_wanted() ||
      !core_.HasRoom()) {
    return;
  }
  // An attempt is not to blame for the time in which the reader has no room, so
  // its timeouts count from now.
  if (running.reading == Reading::kNotYet) {
    StartTimeout(running,
                 running.is_callers_own() ? running.info.start : core_.Now());
  } else if (running.listening_since) {
    running.listening_since = core_.Now();
    WatchIdleness(running);
  }
  running.reading = Reading::kAsked;
  running.attempt->Read();
}

void AttemptSet::OnConnected(RunningAttempt& running) {
  running.permit.connecting = false;
  running.up_since = core_.Now();
  if (running.steady != nullptr) WatchSteadiness(running);
  running.detour.reset();
  running.connection.reset();
  if (running.is_wanted() && running.reading != Reading::kNotYet &&
      !running.has_message) {
    StartTimeout(running, core_.Now());
  }
}

// The time for which we held back its writes is neither the attempt's fault nor
// to its credit.
void AttemptSet::OnSignOfLife(RunningAttempt& running) {
  if (!running.is_wanted() || running.permit.connecting ||
      !core_.stream.is_paused())
    return;
  core_.stream.writes()->Resume();
  running.up_since = core_.Now();
  if (running.reading != Reading::kNotYet) StartTimeout(running, core_.Now());
  WatchWrites(running);
}

void AttemptSet::OnMessage(RunningAttempt& running) {
  running.has_message = true;
  if (running.listening_since) return;
  running.timeout.reset();
  if (StreamsReplies(core_.kind) &&
      core_.rule().idle_timeout != absl::InfiniteDuration()) {
    running.listening_since = core_.Now();
  }
}

void AttemptSet::RecordAnswer(RunningAttempt& running, Cause cause) {
  if (!core_.gate().exists() || std::exchange(running.has_answered, true)) {
    return;
  }
  core_.gate().RecordAnswer(running.permit, cause, running.info.start,
                            core_.Now());
}

void AttemptSet::DismissAllBut(const RunningAttempt* kept) {
  for (RunningAttempt& each : running_) {
    if (&each != kept) Stop(each, Fate::kDismissed);
  }
}

void AttemptSet::StartTimeout(RunningAttempt& running, Instant from) {
  absl::Duration timeout = core_.rule().attempt_timeout;
  if (timeout == absl::InfiniteDuration() && StreamsReplies(core_.kind)) {
    timeout = core_.rule().idle_timeout;
  }
  if (timeout == absl::InfiniteDuration() || core_.cancelled ||
      running.permit.connecting || core_.stream.is_paused() ||
      !core_.scheduler.Attach()) {
    return;
  }
  running.timeout =
      core_.RunAt(from + timeout, [this, attempt = running.attempt] {
        Stop(Find(*attempt), Fate::kTimedOut);
      });
}

// Setting a timer for each message would be costly. So one timer serves many
// messages, and is set again if it fires too early.
void AttemptSet::WatchIdleness(RunningAttempt& running) {
  if (running.timeout != nullptr || !core_.scheduler.Attach()) return;
  running.timeout = core_.RunAt(
      *running.listening_since + core_.rule().idle_timeout,
      [this, attempt = running.attempt] {
        RunningAttempt& idle = Find(*attempt);
        idle.timeout.reset();
        if (idle.reading != Reading::kAsked) return;
        if (core_.Now() < *idle.listening_since + core_.rule().idle_timeout) {
          return WatchIdleness(idle);
        }
        Stop(idle, Fate::kTimedOut);
      });
}

// As above, one timer serves many writes.
void AttemptSet::WatchWrites(RunningAttempt& running) {
  const absl::Duration limit = core_.rule().idle_timeout;
  if (core_.kind != CallKind::kClientStream ||
      limit == absl::InfiniteDuration() || !running.is_wanted() ||
      !core_.stream.writes()->is_sending()) {
    return;
  }
  if (!running.sending_since) running.sending_since = core_.Now();
  if (running.stall != nullptr) return;
  running.stall = core_.RunAt(
      *running.sending_since + limit, [this, limit, attempt = running.attempt] {
        RunningAttempt& sending = Find(*attempt);
        sending.stall.reset();
        if (!sending.is_wanted() || !sending.sending_since) return;
        if (core_.Now() < *sending.sending_since + limit)
          return WatchWrites(sending);
        Stop(sending, Fate::kTimedOut);
      });
}

// gRPC may spend 20 seconds on an address that does not answer. So after a
// second, an attempt takes whichever route connects first: its own, another
// target, or the spare, which tries all addresses at once.
void AttemptSet::WatchSlowConnection(RunningAttempt& running) {
  running.detour = core_.RunAt(
      running.info.start + absl::Seconds(1), [this, attempt = running.attempt] {
        RunningAttempt& waiting = Find(*attempt);
        if (core_.transport.Connect(waiting.permit.route) ==
            Connectivity::kConnected) {
          return;
        }
        const Routes detours = core_.gate().Detours(waiting.permit);
        const auto reroute = [this, attempt, detours] {
          Reroute(Find(*attempt), detours);
        };
        waiting.detour = core_.WhenAnyConnects(detours, core_.AsEvent(reroute));
        if (waiting.detour == nullptr) reroute();
      });
}

// A stream of requests stays where it is, since its headers alone may start a
// handler just as we take it back.
void AttemptSet::Reroute(RunningAttempt& waiting, const Routes& detours) {
  waiting.detour.reset();
  const auto is_connected = [this](RouteId route) {
    return core_.transport.Connect(route) == Connectivity::kConnected;
  };
  const auto detour = absl::c_find_if(detours, is_connected);
  if (detour == detours.end() || is_connected(waiting.permit.route)) return;
  core_.gate().RecordDetour(waiting.permit.route, *detour, core_.Now());
  if (waiting.is_wanted() && !StreamsRequests(core_.kind))
    Stop(waiting, Fate::kRerouted);
}

// Other calls may be waiting for this stream to close a circuit, or to give the
// budget back what its retry cost. See kSteady.
void AttemptSet::WatchSteadiness(RunningAttempt& running) {
  running.steady = core_.RunAt(
      running.up_since + kSteady, [this, attempt = running.attempt] {
        RunningAttempt& steady = Find(*attempt);
        OnSignOfLife(steady);
        if (!steady.is_wanted() ||
            core_.transport.Connect(steady.permit.route) !=
                Connectivity::kConnected) {
          return;
        }
        if (steady.permit.kind == Permit::Kind::kProbe) RecordAnswer(steady);
        if (core_.retry->counters().has_progressed) {
          core_.retry->budget().RecordSteadyRetry(core_.Now());
        }
      });
}

void AttemptSet::Stop(RunningAttempt& running, Fate fate) {
  running.timeout.reset();
  if (std::exchange(running.fate, fate) != Fate::kWanted) return;
  core_.stream.Disconnect();
  running.attempt->Cancel();
}

}  // namespace grpc_retry::internal
