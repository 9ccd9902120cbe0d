#ifndef GRPC_RETRY_SRC_SIM_CLIENT_H_
#define GRPC_RETRY_SRC_SIM_CLIENT_H_

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "grpc_retry/options.h"
#include "interceptor/src/options/channel_rules.h"
#include "interceptor/src/sim/fake_connection.h"
#include "interceptor/src/sim/fleet.h"

namespace grpc_retry::sim {

// One channel that makes unary calls to a fleet, through the real state
// machine. Times count from the start of the run.
class Client {
 public:
  struct CallSpec {
    std::string method = "/pkg.Service/Method";
    absl::Duration timeout = absl::InfiniteDuration();
    absl::Duration cancel_after = absl::InfiniteDuration();
    std::optional<bool> wait_for_ready = std::nullopt;
    int key = 0;  // As in Arrival.
    size_t bytes = 0;
    std::optional<std::string> target =
        std::nullopt;  // As CallScope::SetTarget.
  };

  struct Result {
    absl::Duration latency() const { return end - start; }

    absl::Duration start;
    absl::Duration end = absl::InfiniteDuration();  // Until it has ended.
    grpc::Status status{grpc::UNKNOWN, "the call has not ended"};
    std::vector<absl::Duration> attempts{};  // When each started.
    int sent = 0;               // The attempts that left the client.
    internal::RouteId route{};  // Of the latest of those.
    int runs = 0;               // Those that no server refused.
    StopReason stop_reason = StopReason::kSucceeded;
    bool may_have_run = true;  // As the library tells the caller.
  };

  // A call that makes more attempts than this fails the run.
  static constexpr size_t kMostAttempts = 10'000;

  // The channel's own target is named "own". Each further one reaches the
  // fleet's first backend, which can tell them apart by their routes.
  Client(World& world, const Options& options, Fleet& fleet);
  ~Client();

  // Starts a call now, and keeps nothing of it once `on_end` has run.
  void Call(const CallSpec& spec, std::function<void(const Result&)> on_end);
  // Each result is filled in when its call ends, and lasts as long as this.
  const Result& CallAt(absl::Duration time, const CallSpec& spec);
  // At even intervals, however the earlier calls are doing.
  void CallAtRate(absl::Duration from, absl::Duration until, double per_second,
                  const CallSpec& spec);
  // Between the two times, no connection can be made.
  void Disconnect(absl::Duration from, absl::Duration until);
  // Between the two times, one route is in that state.
  void Change(internal::RouteId route, FakeConnection::State state,
              absl::Duration from, absl::Duration until);
  // The channel has to connect at `from`. Its own connection is made at the
  // second time, and a spare's at the third.
  void ConnectSlowly(absl::Duration from, absl::Duration own,
                     absl::Duration spare);

  // As a snapshot would have them now.
  std::map<std::string, Health> Troubles() const;
  // In the order that the calls were asked for.
  const std::deque<Result>& results() const { return results_; }

 private:
  class OneCall;

  World& world_;
  Fleet& fleet_;
  const internal::RuleSource rules_;
  std::map<internal::RouteId, FakeConnection> connections_;
  std::deque<Result> results_;
  std::list<OneCall> calls_;
  int calls_made_ = 0;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_CLIENT_H_
