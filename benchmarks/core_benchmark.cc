// What the parts that do no I/O cost: a decision, finding a rule, loading a
// config, and subscribing to live options. Each also reports its allocations.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "grpc_retry/channel.h"
#include "interceptor/src/options/channel_rules.h"
#include "tests/support/process.h"

namespace {
thread_local int64_t allocations = 0;
}  // namespace

// The language fixes these signatures.
[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}

namespace grpc_retry::bench {
namespace {

template <typename Step>
void Measure(benchmark::State& state, Step step) {
  int index = 0;
  const int64_t before = allocations;
  while (state.KeepRunning()) {
    auto result = step(index++ & 7);
    benchmark::DoNotOptimize(result);
  }
  const auto made = static_cast<double>(allocations - before);
  state.counters["allocations"] = {made, benchmark::Counter::kAvgIterations};
}

void DecideInline(benchmark::State& state) {
  absl::BitGen random;
  const volatile double unknown = 2;
  const double factor = unknown;
  Measure(state, [&](int step) {
    if (step + 1 >= 10) return absl::InfiniteDuration();
    const double nanos = std::min(1e8 * std::pow(factor, step), 5e9);
    return absl::Nanoseconds(
        static_cast<int64_t>(absl::Uniform(random, 0.0, nanos)));
  });
}
BENCHMARK(DecideInline);

void DecideByPolicy(benchmark::State& state) {
  static const Policy policy = MaxTries(
      Jitter(Backoff(absl::Milliseconds(100), absl::Seconds(5), 2), 1), 10);
  absl::BitGen random;
  const absl::Status error = absl::UnavailableError("");
  Measure(state, [&](int step) {
    return policy.Decide({step + 1, step, {}, {}, error, random}).delay();
  });
}
BENCHMARK(DecideByPolicy)->ThreadRange(1, 2);

std::string ConfigWith(int64_t rules) {
  std::string json = R"({"methodConfig": [)";
  for (int64_t i = 0; i < rules; ++i) {
    absl::StrAppend(&json, i == 0 ? "" : ",",
                    R"({"name": [{"service": "pkg.Store", "method": "Get)", i,
                    R"("}], "timeout": "60s", "retryPolicy": {"maxAttempts": 5,
        "initialBackoff": "0.1s", "maxBackoff": "5s", "backoffMultiplier": 2,
        "retryableStatusCodes": ["UNAVAILABLE"]}})");
  }
  return json + "]}";
}

template <int kRules>
void FindRule(benchmark::State& state) {
  static const internal::RuleSource source(std::make_shared<internal::Settings>(
      internal::Settings::Of(ParseConfig(ConfigWith(kRules)).value())));
  std::array<std::string, 8> methods;
  for (size_t i = 0; i < methods.size(); ++i) {
    methods[i] = absl::StrCat("/pkg.Store/Get", i * (kRules / 10));
    test::Require(source.Current()->settings->FindRule(methods[i]), "a rule");
  }
  Measure(state, [&](int i) {
    return source.Current()->settings->FindRule(methods[i]);
  });
}
BENCHMARK_TEMPLATE(FindRule, 10)->ThreadRange(1, 2);
BENCHMARK_TEMPLATE(FindRule, 10000)->ThreadRange(1, 2);

void LoadConfig(benchmark::State& state) {
  const std::string json = ConfigWith(state.range(0));
  Measure(state, [&](int /*index*/) { return ParseConfig(json).ok(); });
  const int64_t before = test::CurrentUsage().heap_bytes;
  const Options options = ParseConfig(json).value();
  state.counters["kept_bytes"] =
      static_cast<double>(test::CurrentUsage().heap_bytes - before);
  state.counters["file_bytes"] = static_cast<double>(json.size());
}
BENCHMARK(LoadConfig)
    ->Arg(470)
    ->Arg(1410)
    ->Arg(4700)
    ->Unit(benchmark::kMillisecond);

// Ten times the channels should take ten times as long.
void SubscribeChannels(benchmark::State& state) {
  Measure(state, [&](int /*index*/) {
    const LiveOptions live(DefaultPolicy());
    std::vector<decltype(NewInterceptorFactory(live))> factories(
        state.range(0));
    for (auto& factory : factories) factory = NewInterceptorFactory(live);
    return factories.size();
  });
}
BENCHMARK(SubscribeChannels)
    ->Arg(1000)
    ->Arg(10000)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace grpc_retry::bench

// gRPC makes every process threaded, and libstdc++ skips atomics until then.
int main(int argc, char** argv) {
  std::thread([] {}).join();
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
