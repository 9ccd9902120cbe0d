// Puts one contender through one situation. scenarios.py reads what it prints.
//
//   scenario NAME CONTENDER ADDRESS
//
// Besides the lines of Load::Run, each line is a name and a number.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <thread>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "benchmarks/contenders.h"
#include "benchmarks/drivers.h"
#include "benchmarks/load.h"
#include "examples/etcd/local_etcd.h"
#include "grpc_retry/grpc_retry.h"

namespace grpc_retry::bench {
namespace {

using absl::Seconds;
using Channel = std::shared_ptr<grpc::Channel>;

std::string Request(int64_t behaviour) {
  echo::Note note;
  note.set_number(behaviour);
  note.set_text(std::string(100, 'x'));
  return note.SerializeAsString();
}

// The attempts that the server has seen since this was last asked.
int64_t TakeAttempts(const std::string& address) {
  grpc::ClientContext context;
  echo::Note note;
  note.set_number(kCountAttempts);
  echo::Note reply;
  test::Require(echo::Echo::Stub(Connect("bare", address, ""))
                    .Unary(&context, note, &reply)
                    .ok(),
                "counting attempts");
  return reply.number();
}

std::string ConfigFor(const std::string& contender) {
  const auto hedging = [](const std::string& keys) {
    return R"({"methodConfig": [{"name": [{}], "hedgingPolicy": {)" + keys +
           "}}]}";
  };
  if (contender == "hedged")
    return hedging(R"("maxAttempts": 2, "hedgingDelay": "5ms")");
  if (contender == "adaptive")
    return hedging(R"("maxAttempts": 2, "maxExtraLoad": 0.05)");
  if (contender == "adaptive-3")
    return hedging(R"("maxAttempts": 3, "maxExtraLoad": 0.05)");
  return ServiceConfig("0.1s", "5s");
}

Channel Connected(const std::string& contender, const std::string& address,
                  const std::string& config) {
  const bool hedges =
      contender == "hedged" || absl::StartsWith(contender, "adaptive");
  Channel channel = Connect(hedges ? "ours" : contender, address, config);
  test::Require(
      channel->WaitForConnected(absl::ToChronoTime(absl::Now() + Seconds(10))),
      "connecting");
  return channel;
}

void RestartEtcd(const std::string& contender) {
  test::LocalEtcd etcd;
  Load load(Connected(contender, etcd.address(), ConfigFor(contender)),
            "/etcdserverpb.KV/Range");
  etcdserverpb::RangeRequest request;
  request.set_key("key");
  const absl::Time start = absl::Now();
  const auto reads = std::async(std::launch::async, [&] {
    load.Run({{Seconds(12), 50, request.SerializeAsString()}}, start);
  });
  absl::SleepFor(Seconds(1));
  etcd.Kill();
  absl::SleepFor(Seconds(4));
  etcd.Start();
  const absl::Duration ready = absl::Now() - start;
  reads.wait();
  std::cout << "ready," << absl::ToDoubleSeconds(ready) << "\n";
}

[[noreturn]] void HoldCallsInBackoff(const std::string& contender,
                                     const std::string& address) {
  // Built-in retry on 1.51 draws its first delay from 0 up, so these are long.
  Load load(Connected(contender, address, ServiceConfig("900000s", "900000s")));
  const auto add = [&](int calls) {
    for (int64_t failed = 0; failed < calls;) {
      for (int i = 0; i < 100; ++i) {
        load.Start(Request(kFailAlways), absl::Hours(1000));
      }
      for (const int64_t goal = failed + 100; failed < goal;) {
        load.PollUntil(absl::Now() + absl::Milliseconds(2));
        failed += TakeAttempts(address);
      }
    }
    load.PollUntil(absl::Now() + Seconds(1));
    return test::CurrentUsage();
  };
  const test::Usage before = add(100);
  const test::Usage after = add(100'000);
  test::Require(load.running() == 100'100, "every call is still waiting");
  std::cout << "bytes_per_call,"
            << (after.heap_bytes - before.heap_bytes) / 100'000
            << "\nthreads_added," << after.threads - before.threads
            << std::endl;
  std::_Exit(0);
}

// The most heap in each half of a stream of a million messages.
void WatchStreamMemory(Kind kind, const Channel& channel) {
  echo::Note note;
  note.set_text(std::string(100, 'x'));
  note.set_number(1'000'000);
  const auto stream = std::async(std::launch::async, [&] {
    RunStreams(kind, Api::kBlocking, channel, note, 1);
  });
  std::vector<int64_t> heap;
  while (stream.wait_for(std::chrono::milliseconds(20)) !=
         std::future_status::ready) {
    heap.push_back(test::CurrentUsage().heap_bytes);
  }
  const auto middle = heap.begin() + static_cast<int64_t>(heap.size() / 2);
  std::cout << "first_half," << *std::max_element(heap.begin(), middle)
            << "\nsecond_half," << *std::max_element(middle, heap.end())
            << "\n";
}

absl::Duration ProcessorTime() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return absl::DurationFromTimeval(usage.ru_utime) +
         absl::DurationFromTimeval(usage.ru_stime);
}

// Prints percentiles for calls that succeed at once, and at their third
// attempt.
void PrintLatencies(const Channel& channel, const std::string& when) {
  constexpr size_t kCalls = 5000;
  echo::Echo::Stub stub(channel);
  for (const Behaviour behaviour : {kEcho, kFailTwiceInThree}) {
    echo::Note request;
    request.set_number(behaviour);
    std::vector<absl::Duration> latencies;
    // The time limit is for a library that starves this channel.
    const absl::Time end = absl::Now() + Seconds(30);
    while (latencies.size() < kCalls && absl::Now() < end) {
      grpc::ClientContext context;
      echo::Note reply;
      const absl::Time start = absl::Now();
      const bool ok = stub.Unary(&context, request, &reply).ok();
      latencies.push_back(absl::Now() - start);
      test::Require(ok, "calling the healthy server");
    }
    std::sort(latencies.begin(), latencies.end());
    for (const size_t percentile : {50, 99}) {
      std::cout << (behaviour == kEcho ? "plain" : "retried") << "_p"
                << percentile << "_" << when << ","
                << absl::ToDoubleSeconds(
                       latencies[latencies.size() * percentile / 100])
                << std::endl;
    }
  }
}

// What calls that wait for a dead backend cost, and do to a healthy channel.
[[noreturn]] void WaitForADeadBackend(const std::string& address) {
  const int calls = CircuitBreaker().max_held_calls;  // No more may wait.
  const auto credentials = grpc::InsecureChannelCredentials();
  Rule rule(MaxTries(3));
  rule.wait_for_connection = absl::Hours(1);
  const Channel healthy = CreateChannel(address, credentials, rule);
  PrintLatencies(healthy, "cold");
  PrintLatencies(healthy, "before");

  const test::ReservedPort dead;
  Load load(CreateChannel(dead.address(), credentials, rule));
  const std::string request = Request(kEcho);
  for (int i = 0; i < calls; ++i) load.Start(request, absl::Hours(2));
  load.PollUntil(absl::Now() + Seconds(5));  // For the last ones to settle.

  const absl::Time start = absl::Now();
  const absl::Duration used = ProcessorTime();
  absl::SleepFor(Seconds(10));
  std::cout << "waiting_calls," << calls << "\ncore_share,"
            << absl::FDivDuration(ProcessorTime() - used, absl::Now() - start)
            << std::endl;
  PrintLatencies(healthy, "during");
  load.PollUntil(absl::Now() + absl::Milliseconds(100));
  test::Require(load.running() == calls, "every call is still waiting");
  std::_Exit(0);
}

// Four threads make blocking calls for five seconds.
void CountFailures(const Channel& channel) {
  std::atomic<int> calls{0};
  std::atomic<int> failed{0};
  const absl::Time end = absl::Now() + Seconds(5);
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (echo::Echo::Stub stub(channel); absl::Now() < end; ++calls) {
        grpc::ClientContext context;
        echo::Note reply;
        failed += stub.Unary(&context, {}, &reply).ok() ? 0 : 1;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::cout << "calls," << calls << "\nfailed," << failed << "\n";
}

void Run(const std::string& name, const std::string& contender,
         const std::string& address) {
  if (name == "etcd") return RestartEtcd(contender);
  TakeAttempts(address);
  if (name == "waiting") WaitForADeadBackend(address);
  if (name == "backoff-memory") HoldCallsInBackoff(contender, address);
  const Channel channel = Connected(contender, address, ConfigFor(contender));
  if (name == "failures") return CountFailures(channel);
  if (name == "download-memory")
    return WatchStreamMemory(Kind::kDownload, channel);
  if (name == "upload-memory") return WatchStreamMemory(Kind::kUpload, channel);

  const std::map<std::string, std::vector<Phase>> loads = {
      {"stalls", {{Seconds(10), 1000, Request(kTake1MsOrStall)}}},
      {"shift",
       {{Seconds(4), 1000, Request(kTake1MsOrStall)},
        {Seconds(4), 1000, Request(kTake10MsOrStall)},
        {Seconds(4), 1000, Request(kTake1MsOrStall)}}},
      {"fan-out",
       {{Seconds(52), 20, Request(kAnswerOrStall), Seconds(10), 100}}},
      {"flaky", {{Seconds(10), 1000, Request(kFailTwoPercent)}}}};
  test::Require(loads.count(name) > 0, "knowing the scenario " + name);
  Load(channel).Run(loads.at(name));
  std::cout << "attempts," << TakeAttempts(address) << "\n";
}

}  // namespace
}  // namespace grpc_retry::bench

int main(int argc, char** argv) {
  grpc_retry::test::Require(argc == 4, "scenario NAME CONTENDER ADDRESS");
  grpc_retry::bench::Run(argv[1], argv[2], argv[3]);
}
