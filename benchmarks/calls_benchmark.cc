// What calls cost one contender. compare.py runs the contenders in turn.
//
//   calls_benchmark CONTENDER ADDRESS [--benchmark_filter=REGEX]
//
// Each case does a fixed amount of work, so that every contender does the same.
#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "benchmarks/contenders.h"
#include "benchmarks/drivers.h"
#include "tests/support/process.h"

namespace grpc_retry::bench {
namespace {

using Channel = std::shared_ptr<grpc::Channel>;
using Connector = std::function<Channel(const std::string& config_entry)>;

constexpr std::array kApiNames = {"blocking", "queue", "callback", "generic"};
constexpr std::array kKindNames = {"download", "upload", "chat"};

echo::Note MakeNote(int bytes, int64_t number) {
  echo::Note note;
  note.set_text(std::string(bytes, 'x'));
  note.set_number(number);
  return note;
}

// `work` does `count` calls or messages on each thread. A fifth as much comes
// first, untimed.
auto* Add(const std::string& name, const std::function<Channel()>& connect,
          int count, const std::function<void(const Channel&, int)>& work) {
  const auto run = [=](benchmark::State& state) {
    const Channel channel = connect();
    work(channel, count / 5);
    while (state.KeepRunningBatch(count)) work(channel, count);
  };
  return benchmark::RegisterBenchmark(name.c_str(), run)
      ->Iterations(count)
      ->MeasureProcessCPUTime()
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void AddUnaries(const Connector& connect) {
  const auto add = [&](const std::string& name, Api api, const echo::Note& note,
                       int calls, const std::string& entry = "") {
    return Add(
        name, [=] { return connect(entry); }, calls,
        [=](const Channel& channel, int count) {
          RunUnaries(api, channel, note, count);
        });
  };
  const echo::Note small = MakeNote(100, kEcho);
  for (const Api api : {Api::kBlocking, Api::kQueue, Api::kCallback}) {
    const std::string style = kApiNames[static_cast<int>(api)];
    add("success/" + style + "/100B", api, small, 1000);
    add("success/" + style + "/1MB", api, MakeNote(1 << 20, kEcho), 50);
    add("timeout/" + style, api, small, 1000, R"("timeout": "60s",)");
    add("fail-twice/" + style, api, MakeNote(100, kFailTwiceInThree), 80);
  }
  add("throughput/blocking", Api::kBlocking, small, 500)->Threads(8);
}

void AddStreams(const Connector& connect, Kind kind, Api api) {
  for (const int bytes : {100, 64 << 10}) {
    for (const int streams : {1, 100}) {
      const int small = kind == Kind::kChat && streams == 1 ? 3000 : 20000;
      Add(
          absl::StrCat("stream/", kKindNames[static_cast<int>(kind)], "/",
                       kApiNames[static_cast<int>(api)], "/",
                       bytes == 100 ? "100B" : "64KB", "/x", streams),
          [=] { return connect(""); },
          bytes == 100          ? small
          : kind == Kind::kChat ? 1000
                                : 3000,
          [=](const Channel& channel, int count) {
            RunStreams(kind, api, channel, MakeNote(bytes, count / streams),
                       streams);
          });
    }
  }
}

}  // namespace
}  // namespace grpc_retry::bench

int main(int argc, char** argv) {
  using namespace grpc_retry::bench;
  benchmark::Initialize(&argc, argv);
  grpc_retry::test::Require(argc == 3, "calls_benchmark CONTENDER ADDRESS");
  std::mutex mu;
  std::map<std::string, Channel> channels;  // Threads share them, under mu.
  const Connector connect = [&](const std::string& entry) {
    const std::lock_guard lock(mu);
    Channel& channel = channels[entry];
    if (channel == nullptr) {
      channel =
          Connect(argv[1], argv[2], ServiceConfig("0.002s", "0.002s", entry));
    }
    return channel;
  };
  AddUnaries(connect);
  for (const Kind kind : {Kind::kDownload, Kind::kUpload, Kind::kChat}) {
    for (const Api api :
         {Api::kBlocking, Api::kQueue, Api::kCallback, Api::kGeneric}) {
      AddStreams(connect, kind, api);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}
