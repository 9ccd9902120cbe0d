#include "interceptor/src/sim/fleet.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"

namespace grpc_retry::sim {

Script Answers(absl::Duration latency) {
  Script script;
  script.latency = latency;
  script.messages = 1;
  return script;
}

Script Fails(grpc::StatusCode code) {
  Script script;
  script.latency = absl::Milliseconds(1);
  script.code = code;
  script.error_message = "the backend failed";
  return script;
}

Script Stalls() { return Answers(absl::InfiniteDuration()); }

Script BadGateway() {
  Script script = Fails();
  script.error_message = "Received http2 header with status: 502";
  return script;
}

Backend Queueing(absl::Duration work) {
  return [work, free_at = absl::Duration()](absl::Duration time) mutable {
    const absl::Duration wait = std::max(free_at, time) - time;
    if (wait > absl::Milliseconds(300)) return Fails();
    free_at = time + wait + work;
    Script script = wait > absl::Milliseconds(100) ? Fails() : Answers();
    script.latency = free_at - time;
    return script;
  };
}

Fleet::Fleet(World& world, Balancer balancer, std::vector<Backend> backends)
    : world_(world), balancer_(balancer), backends_(std::move(backends)) {}

Fleet::Sent Fleet::Send(internal::RouteId route, int key) {
  Sent sent;
  if (route == internal::RouteId::kSpare) {
    sent.backend = PickOnSpare();
    sent.spare = spares_made_;
  } else if (balancer_ == Balancer::kRoundRobin) {
    sent.backend = primary_turn_++ % backends_.size();
  }
  sent.script =
      backends_[sent.backend]({world_.now().since_origin(), key, route});
  return sent;
}

void Fleet::OnEnd(const Sent& attempt, grpc::StatusCode code) {
  if (spare_.empty() || attempt.spare != spares_made_) return;
  EjectOutliers();
  ++spare_[attempt.backend].attempts;
  if (code != grpc::OK) ++spare_[attempt.backend].failures;
}

size_t Fleet::PickOnSpare() {
  if (spare_.empty()) {
    spare_.resize(backends_.size());
    spare_turn_ = world_.random().Below(static_cast<int>(backends_.size()));
    next_sweep_ = world_.now() + absl::Seconds(1);
    ++spares_made_;
  }
  EjectOutliers();
  for (;;) {
    const size_t next = spare_turn_++ % spare_.size();
    if (spare_[next].ejected_until <= world_.now()) return next;
  }
}

// As gRFC A50 says, with the numbers of the real spare's service config.
void Fleet::EjectOutliers() {
  const Instant now = world_.now();
  const auto is_busy = [](const Host& host) { return host.attempts >= 2; };
  const auto is_out = [&](const Host& host) {
    return host.ejected_until > now;
  };
  for (; next_sweep_ <= now; next_sweep_ = next_sweep_ + absl::Seconds(1)) {
    const bool enough_hosts = absl::c_count_if(spare_, is_busy) >= 2;
    for (Host& host : spare_) {
      const size_t out = absl::c_count_if(spare_, is_out);
      if (enough_hosts && is_busy(host) && !is_out(host) &&
          100 * host.failures > 70 * host.attempts &&
          100 * out < 33 * spare_.size()) {
        host.ejected_until =
            now + absl::Seconds(std::min(30 * ++host.ejections, 120));
      } else if (!is_out(host) && host.ejections > 0) {
        --host.ejections;
      }
      host.attempts = host.failures = 0;
    }
  }
}

}  // namespace grpc_retry::sim
