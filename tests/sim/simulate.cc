// Runs random scenarios, from one seed upward, until one breaks a promise.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <iostream>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/sim/scenario.h"

ABSL_FLAG(int64_t, calls, 1'000'000, "How many calls to simulate, at least");
ABSL_FLAG(uint64_t, seed, 1, "The first scenario's seed");
ABSL_FLAG(unsigned, threads, 0, "How many threads to use; 0 is one for a core");

namespace grpc_retry::sim {
namespace {

thread_local uint64_t running_seed = 0;

void NameSeedAndDie(int signal) {
  const absl::AlphaNum seed(running_seed);
  for (const absl::string_view part : {absl::string_view("Crashed in seed "),
                                       seed.Piece(), absl::string_view("\n")}) {
    if (write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

class Campaign {
 public:
  Campaign(uint64_t first_seed, int64_t goal)
      : goal_(goal), next_seed_(first_seed) {}

  // Returns the lowest seed that broke a promise.
  std::optional<uint64_t> Run(unsigned threads) {
    std::vector<std::thread> workers(threads);
    for (std::thread& worker : workers)
      worker = std::thread([this] { Work(); });
    for (std::thread& worker : workers) worker.join();
    ShowProgress();
    return failed_seed_;
  }

 private:
  void Work() {
    std::unique_lock lock(mu_);
    while (calls_ < goal_ && !failed_seed_) {
      running_seed = next_seed_++;
      lock.unlock();
      const ScenarioResult result =
          RunScenario(running_seed, World::History::kOff);
      lock.lock();
      calls_ += result.tally.calls;
      if (result.broken_promise != nullptr) {
        failed_seed_ =
            std::min(running_seed, failed_seed_.value_or(UINT64_MAX));
      }
      if (Instant::Now() - last_shown_ > absl::Seconds(10)) ShowProgress();
    }
  }

  void ShowProgress() {
    last_shown_ = Instant::Now();
    const double seconds = absl::ToDoubleSeconds(last_shown_ - start_);
    std::cerr << absl::StrFormat(
        "%d of %d calls in %.0f s, %.0f a second, up to seed %d\n", calls_,
        goal_, seconds, static_cast<double>(calls_) / seconds, next_seed_ - 1);
  }

  const int64_t goal_;
  const Instant start_ = Instant::Now();
  std::mutex mu_;  // Guards the rest.
  uint64_t next_seed_;
  int64_t calls_ = 0;
  std::optional<uint64_t> failed_seed_;
  Instant last_shown_ = start_;
};

}  // namespace
}  // namespace grpc_retry::sim

int main(int argc, char** argv) {
  namespace sim = grpc_retry::sim;
  absl::ParseCommandLine(argc, argv);
  for (const int signal : {SIGSEGV, SIGABRT}) {
    std::signal(signal, sim::NameSeedAndDie);
  }
  unsigned threads = absl::GetFlag(FLAGS_threads);
  if (threads == 0) threads = std::max(std::thread::hardware_concurrency(), 1U);
  const std::optional<uint64_t> failed_seed =
      sim::Campaign(absl::GetFlag(FLAGS_seed), absl::GetFlag(FLAGS_calls))
          .Run(threads);
  if (!failed_seed) return 0;
  sim::running_seed = *failed_seed;
  std::cout << sim::DescribeFailure(*failed_seed);
  return 1;
}
