// Random calls of every kind, behind round-robin over three servers that are
// killed and restarted, while the config is reloaded.
#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <iostream>
#include <mutex>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/support/storm.h"

ABSL_FLAG(absl::Duration, time, absl::Minutes(10), "How long to run");
ABSL_FLAG(std::string, serve, "", "Be one of the servers, on this address");

namespace grpc_retry::test {
namespace {

constexpr int kThreads = 8;
// What a busy machine may add to a deadline.
constexpr absl::Duration kMostLateness = absl::Seconds(1);
// The shortest timeout is the attempt timeout in Config.
constexpr StormHazards kHazards = {absl::Milliseconds(20),
                                   /*servers_die=*/true,
                                   /*calls_are_refused=*/true};

std::string Config(int version) {
  constexpr std::array kPolicies = {
      R"("retryPolicy": {"maxAttempts": 6, "waitForConnection": "0.2s",
           "decorrelatedBackoff": {"base": "1ms", "max": "20ms"},
           "retryableStatusCodes": ["UNAVAILABLE"]}}],
         "retryThrottling": {"maxTokens": 100, "tokenRatio": 1}})",
      R"("hedgingPolicy": {"maxAttempts": 3, "maxExtraLoad": 0.1,
           "nonFatalStatusCodes": ["UNAVAILABLE"]}}],
         "retryBudget": {"maxExtraLoad": 1}})",
      R"("timeout": "0.1s", "retryPolicy": {"perAttemptRecvTimeout": "20ms",
           "adaptiveBackoff": {"initial": "1ms", "max": "10ms"},
           "retryableStatusCodes": ["UNAVAILABLE"]}}],
         "replayLimits": {"perCallBytes": 9000}})",
      R"("timeout": "1s", "idempotent": true}], "preset": "recommended", "adaptiveThrottling": {},
         "circuitBreaker": {"failureRatio": 0.3, "openFor": "5ms", "holdFor": "50ms"}})"};
  return absl::StrCat(R"({"loadBalancingConfig": [{"round_robin": {}}],
                          "methodConfig": [{"name": [{}], )",
                      kPolicies[version % kPolicies.size()]);
}

class Soak {
 public:
  Soak() {
    for (size_t i = 0; i < ports_.size(); ++i) Restart(i);
  }

  void Run(absl::Duration time) {
    const std::string target =
        absl::StrCat("ipv4:", ports_[0].address(), ",", ports_[1].address(),
                     ",", ports_[2].address());
    const auto credentials = grpc::InsecureChannelCredentials();
    const auto through = [&](Factories factories) {
      return grpc::experimental::CreateCustomChannelWithInterceptors(
          target, credentials, {}, std::move(factories));
    };
    const std::array channels = {
        CreateChannel(target, credentials, live_),
        through(InOrder(NewInterceptorFactory(live_), Locking())),
        through(InOrder(Locking(), NewInterceptorFactory(live_),
                        Spy([](Ops&) {})))};
    std::vector<std::future<void>> threads(kThreads);
    for (int i = 0; i < kThreads; ++i) {
      threads[i] = std::async(std::launch::async, [&, i] {
        Call(channels[i % channels.size()], i);
      });
    }
    std::vector<Usage> tenths(10);
    for (Usage& usage : tenths) usage = Disturb(time / 10);
    done_ = true;
    Await([&] { return Total().calls >= started_; }, "every call to end");
    threads.clear();
    Await([&] { return Total().calls == started_; }, "each call to end once");
    Report(tenths[1], tenths.back());
  }

 private:
  void Restart(size_t server) {
    servers_[server].emplace(std::vector<std::string>{
        "/proc/self/exe", "--serve=" + ports_[server].address()});
  }

  void Call(const ChannelPtr& channel, int seed) {
    testkit::SeededRandom random(seed);
    while (!done_) {
      ++started_;
      const StormCall call = MakeStormCall(channel, random, kHazards);
      Require(call.fault.empty(), call.fault);
      const std::lock_guard lock(mu_);
      lateness_ = std::max(lateness_, call.lateness);
    }
  }

  // Returns the least that the process used meanwhile, which a leak raises.
  Usage Disturb(absl::Duration time) {
    Usage least = CurrentUsage();
    for (const absl::Time end = absl::Now() + time; absl::Now() < end;) {
      const size_t server = random_() % servers_.size();
      servers_[server].reset();
      absl::SleepFor(absl::Milliseconds(random_() % 1000));
      Restart(server);
      Require(live_.Reload(folder_.Write("config", Config(++kills_))).ok(),
              "reloading");
      absl::SleepFor(absl::Milliseconds(random_() % 2000));
      const Usage now = CurrentUsage();
      least = {std::min(least.heap_bytes, now.heap_bytes),
               std::min(least.threads, now.threads),
               std::min(least.descriptors, now.descriptors)};
    }
    std::cout << absl::StrFormat(
                     "%8d calls, %5d KB of heap, %d threads, %d descriptors",
                     started_.load(), least.heap_bytes / 1000, least.threads,
                     least.descriptors)
              << std::endl;
    return least;
  }

  MethodCounts Total() const {
    MethodCounts total;
    for (auto& [method, counts] : counters_->Snapshot()) {
      total.calls += counts.calls;
      total.retries += counts.retries;
      total.hedges += counts.hedges;
      total.stop_reasons[StopReason::kSucceeded] +=
          counts.stop_reasons[StopReason::kSucceeded];
    }
    return total;
  }

  void Report(const Usage& early, const Usage& late) {
    MethodCounts total = Total();
    const int64_t successes = total.stop_reasons[StopReason::kSucceeded];
    std::cout << total.calls << " calls, " << successes << " successes, "
              << total.retries << " retries, " << total.hedges << " hedges, "
              << kills_ << " kills and reloads. The latest call ended "
              << lateness_ << " after its deadline." << std::endl;
    Require(successes > total.calls / 10, "calls reach the servers");
    Require(lateness_ < kMostLateness, "every call ends by its deadline");
    Require(late.heap_bytes < early.heap_bytes + 500'000, "flat memory");
    Require(late.threads <= early.threads + 3, "flat threads");
    Require(late.descriptors <= early.descriptors + 6, "flat descriptors");
  }

  const TemporaryFolder folder_;
  const std::array<ReservedPort, 3> ports_;
  std::array<std::optional<Process>, 3> servers_;
  const std::shared_ptr<Counters> counters_ = std::make_shared<Counters>();
  LiveOptions live_{ParseConfig(Config(0))->AddObserver(counters_)};
  testkit::SeededRandom random_{1};
  int kills_ = 0;
  std::atomic<bool> done_{false};
  std::atomic<int64_t> started_{0};
  std::mutex mu_;
  absl::Duration lateness_;  // Guarded by mu_.
};

}  // namespace
}  // namespace grpc_retry::test

int main(int argc, char** argv) {
  namespace test = grpc_retry::test;
  absl::ParseCommandLine(argc, argv);
  const std::string address = absl::GetFlag(FLAGS_serve);
  if (address.empty()) {
    test::Soak().Run(absl::GetFlag(FLAGS_time));
    return 0;
  }
  test::Server server({test::StormHandler()}, grpc::InsecureServerCredentials(),
                      address);
  server.KeepNoVisits();
  absl::SleepFor(absl::InfiniteDuration());
}
