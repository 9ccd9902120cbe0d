// Runs rounds of calls for one contender, as compare.py asks for them.
//
//   calls_benchmark                    prints "CASE UNITS_PER_STEP LEAST_STEPS"
//   calls_benchmark CONTENDER ADDRESS  reads "CASE STEPS", prints "WALL CPU"
//
// Times are in nanoseconds. The CPU time is all that the process has used since
// its previous report, so work that is put off is still counted. A case's first
// round also connects, and is only good as a warm-up.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <iostream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "benchmarks/cases.h"
#include "benchmarks/contenders.h"
#include "tests/support/process.h"

// instructions.py has Callgrind write its counts when this function is entered.
extern "C" [[gnu::noinline]] void FlushReport() { std::cout.flush(); }

namespace grpc_retry::bench {
namespace {

int64_t Nanoseconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

int64_t CpuOfOtherThreads() {
  const int64_t own = Nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  return Nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - own;
}

// Lets other threads finish a round's work, so that the work does not slow the
// next contender's round.
void AwaitQuiet() {
  constexpr int64_t kQuietNanoseconds = 20'000;
  for (int naps = 0; naps < 40; ++naps) {
    const int64_t before = CpuOfOtherThreads();
    std::this_thread::sleep_for(std::chrono::microseconds(300));
    if (CpuOfOtherThreads() - before < kQuietNanoseconds) return;
  }
}

void ListCases() {
  for (const Case& one : AllCases()) {
    std::cout << one.name << " " << one.units_per_step << " " << one.least_steps
              << "\n";
  }
}

[[noreturn]] void RunRounds(const std::string& contender,
                            const std::string& address) {
  const std::vector<Case> cases = AllCases();
  auto current = cases.end();
  std::shared_ptr<grpc::Channel> channel;
  int64_t reported_cpu = 0;
  std::string name;
  for (int steps = 0; std::cin >> name >> steps;) {
    if (current == cases.end() || current->name != name) {
      current = std::find_if(cases.begin(), cases.end(),
                             [&](const Case& one) { return one.name == name; });
      test::Require(current != cases.end(), "knowing the case " + name);
      channel = Connect(contender, address, current->feature);
    }
    const int64_t start = Nanoseconds(CLOCK_MONOTONIC);
    current->run(channel, steps);
    const int64_t wall = Nanoseconds(CLOCK_MONOTONIC) - start;
    AwaitQuiet();
    const int64_t cpu = Nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    std::cout << wall << " " << cpu - std::exchange(reported_cpu, cpu) << "\n";
    FlushReport();
  }
  std::_Exit(0);  // Shutting gRPC down can take longer than the rounds did.
}

}  // namespace
}  // namespace grpc_retry::bench

int main(int argc, char** argv) {
  if (argc == 3) grpc_retry::bench::RunRounds(argv[1], argv[2]);
  grpc_retry::test::Require(argc == 1, "calls_benchmark [CONTENDER ADDRESS]");
  grpc_retry::bench::ListCases();
}
