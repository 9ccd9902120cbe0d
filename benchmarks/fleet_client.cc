// The client of fleet.py. It prints "started", and at its end the lines of
// Load::Run. For our channel it adds "attempts" and "holds", with their
// numbers.
#include <atomic>
#include <iostream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/time/clock.h"
#include "benchmarks/contenders.h"
#include "benchmarks/load.h"
#include "grpc_retry/grpc_retry.h"
#include "tests/support/echo.grpc.pb.h"

ABSL_FLAG(std::string, target, "", "What to call");
ABSL_FLAG(std::string, contender, "ours",
          "bare, built-in, or else a name for ours");
ABSL_FLAG(std::string, config, "{}", "The service config");
ABSL_FLAG(std::string, method, "/echo.Echo/Unary", "It gets a field 1 of text");
ABSL_FLAG(std::vector<std::string>, failover, {}, "Further targets");
ABSL_FLAG(int, rate, 1, "Calls a second");
ABSL_FLAG(int, seconds, 1, "How long calls go on starting");
ABSL_FLAG(int, spike_rate, 0, "If set, the rate from second 3 to second 5");
ABSL_FLAG(int, new_channels, 0, "If set, it makes one call on each of so many");
ABSL_FLAG(absl::Duration, timeout, absl::Seconds(20), "Of each call");

namespace grpc_retry::bench {
namespace {

struct Tally final : Observer {
  void OnCallEnd(absl::string_view, const CallSummary& call) override {
    attempts += call.attempts;
  }
  void OnHealthChange(const HealthChange& change) override {
    if (change.health == Health::kHolding) ++holds;
  }

  std::atomic<int64_t> attempts{0};
  std::atomic<int64_t> holds{0};
};

bool IsOurs() {
  const std::string contender = absl::GetFlag(FLAGS_contender);
  return contender != "bare" && contender != "built-in";
}

std::shared_ptr<grpc::Channel> NewChannel(const Options& options) {
  const std::string target = absl::GetFlag(FLAGS_target);
  if (IsOurs()) {
    return CreateChannel(target, grpc::InsecureChannelCredentials(), options);
  }
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(absl::GetFlag(FLAGS_config));
  return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(),
                                   arguments);
}

// Each channel has a connection of its own, as the one before it is gone.
void TimeFirstCalls(const Options& options, int channels) {
  const grpc::CompletionQueue keeps_grpc_running;
  std::cout << "started" << std::endl;
  for (int i = 0; i < channels; ++i) {
    echo::Echo::Stub stub(NewChannel(options));
    grpc::ClientContext context;
    echo::Note reply;
    const absl::Time start = absl::Now();
    const bool ok = stub.Unary(&context, echo::Note(), &reply).ok();
    std::cout << "call," << i << ","
              << absl::ToDoubleSeconds(absl::Now() - start) << "," << ok
              << "\n";
  }
}

// The contender "in turn" ignores the address that a follower gives.
void AddTargets(Options& options) {
  const bool follows = absl::GetFlag(FLAGS_contender) != "in turn";
  options.SetFailover(absl::GetFlag(FLAGS_failover));
  options.Amend("", "", [follows](Rule& rule) {
    rule.retry_if = [follows](const grpc::Status& status, const Trailers&) {
      if (status.error_code() != grpc::FAILED_PRECONDITION) {
        return Advice(status.error_code() == grpc::UNAVAILABLE);
      }
      return follows ? Advice::Redirect(status.error_message())
                     : Advice::Refused();
    };
  });
  // Nearly every call of that contender is retried.
  if (!follows) options.SetBudget(Budget::Ratio(10, 1000));
}

void Run() {
  Options options = ParseConfig(absl::GetFlag(FLAGS_config)).value();
  if (!absl::GetFlag(FLAGS_failover).empty()) AddTargets(options);
  if (const int channels = absl::GetFlag(FLAGS_new_channels); channels > 0) {
    return TimeFirstCalls(options, channels);
  }
  const auto tally = std::make_shared<Tally>();
  Load load(NewChannel(options.AddObserver(tally)),
            absl::GetFlag(FLAGS_method));
  std::cout << "started" << std::endl;
  const Phase whole = {absl::Seconds(absl::GetFlag(FLAGS_seconds)),
                       absl::GetFlag(FLAGS_rate), "\x0a\x03key",
                       absl::GetFlag(FLAGS_timeout)};
  std::vector<Phase> phases = {whole};
  if (const int rate = absl::GetFlag(FLAGS_spike_rate); rate > 0) {
    phases = {whole, whole, whole};
    phases[0].time = absl::Seconds(3);
    phases[1].time = absl::Seconds(2);
    phases[1].calls_per_second = rate;
    phases[2].time -= absl::Seconds(5);
  }
  load.Run(phases);
  if (IsOurs()) {
    std::cout << "attempts," << tally->attempts << "\nholds," << tally->holds
              << "\n";
  }
}

}  // namespace
}  // namespace grpc_retry::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  grpc_retry::bench::Run();
}
