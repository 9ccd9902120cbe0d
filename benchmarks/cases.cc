#include "benchmarks/cases.h"

#include <array>
#include <thread>

#include "absl/strings/str_cat.h"
#include "benchmarks/drivers.h"

namespace grpc_retry::bench {
namespace {

using Channel = std::shared_ptr<grpc::Channel>;

constexpr int kSmall = 100;
constexpr int kLarge = 64 << 10;

const char* NameOf(Api api) {
  constexpr std::array kNames = {"blocking", "queue", "callback", "reactor",
                                 "generic"};
  return kNames[static_cast<int>(api)];
}

echo::Note MakeNote(int bytes, int64_t number) {
  echo::Note note;
  note.set_text(std::string(bytes, 'x'));
  note.set_number(number);
  return note;
}

// A step is one call.
Case Unary(const std::string& what, Api api, Feature feature,
           const echo::Note& request, int least_steps,
           absl::Duration timeout = absl::InfiniteDuration()) {
  return {absl::StrCat("unary/", what, "/", NameOf(api)), feature, 1,
          least_steps, [=](const Channel& channel, int steps) {
            RunUnaries(api, channel, request, steps, timeout);
          }};
}

void AddUnaries(std::vector<Case>& cases) {
  const echo::Note small = MakeNote(kSmall, kEcho);
  const auto add = [&](const std::string& what, Feature feature,
                       const echo::Note& request, int least_steps) {
    for (const Api api :
         {Api::kBlocking, Api::kQueue, Api::kCallback, Api::kReactor}) {
      cases.push_back(Unary(what, api, feature, request, least_steps));
    }
  };
  add("100B", Feature::kPlain, small, 20);
  add("1MB", Feature::kPlain, MakeNote(1 << 20, kEcho), 3);
  add("timeout", Feature::kTimeout, small, 20);
  cases.push_back(Unary("timeout-and-deadline", Api::kBlocking,
                        Feature::kTimeout, small, 20, absl::Seconds(120)));
  add("hedging", Feature::kHedging, small, 20);
  add("attempt-timeout", Feature::kAttemptTimeout, small, 20);
  add("fail-twice", Feature::kPlain, MakeNote(kSmall, kFailTwiceInThree), 4);
}

// A step is one call on each thread.
Case Throughput() {
  constexpr int kThreads = 8;
  return {"throughput/8-threads/blocking", Feature::kPlain, kThreads, 40,
          [](const Channel& channel, int steps) {
            const echo::Note request = MakeNote(kSmall, kEcho);
            std::array<std::thread, kThreads> threads;
            for (std::thread& thread : threads) {
              thread = std::thread(
                  [&] { RunUnaries(Api::kBlocking, channel, request, steps); });
            }
            for (std::thread& thread : threads) thread.join();
          }};
}

struct Shape {
  Api api;
  int bytes;
  int streams;
};

std::string NameOf(const std::string& what, const Shape& shape) {
  return absl::StrCat("stream/", what, "/", NameOf(shape.api), "/",
                      shape.bytes == kSmall ? "100B" : "64KB", "/x",
                      shape.streams);
}

// A step is one more message on each stream.
Case LongStreams(const std::string& what, Kind kind, Feature feature,
                 const Shape& shape) {
  const int least_small = kind == Kind::kChat ? 10 : 30;
  const int least_of_many = shape.bytes == kSmall ? least_small : 4;
  return {NameOf(what, shape), feature, shape.streams,
          shape.streams == 1 ? 4 * least_of_many : least_of_many,
          [=](const Channel& channel, int steps) {
            RunStreams(kind, shape.api, channel, MakeNote(shape.bytes, steps),
                       shape.streams);
          }};
}

// A step is one whole upload on each stream. An upload fits every contender's
// replay buffer; the smallest is built-in retry's, of 256 KiB.
Case ShortUploads(const Shape& shape) {
  const int messages = shape.bytes == kSmall ? 20 : 3;
  const echo::Note note = MakeNote(shape.bytes, messages);
  return {
      NameOf("upload-kept", shape), Feature::kPlain, messages * shape.streams,
      shape.streams == 1 ? 4 : 1, [=](const Channel& channel, int steps) {
        for (; steps > 0; --steps) {
          RunStreams(Kind::kUpload, shape.api, channel, note, shape.streams);
        }
      }};
}

void AddStreams(std::vector<Case>& cases) {
  std::vector<Shape> shapes;
  for (const Api api :
       {Api::kBlocking, Api::kQueue, Api::kReactor, Api::kGeneric}) {
    for (const int streams : {1, 100}) {
      for (const int bytes : {kSmall, kLarge})
        shapes.push_back({api, bytes, streams});
    }
  }
  const auto add = [&](const std::string& what, Kind kind, Feature feature) {
    for (const Shape& shape : shapes)
      cases.push_back(LongStreams(what, kind, feature, shape));
  };
  add("round-trip", Kind::kChat, Feature::kPlain);
  add("download", Kind::kDownload, Feature::kPlain);
  add("download-resumable", Kind::kDownload, Feature::kResumeHook);
  add("upload-committed", Kind::kUpload, Feature::kEarlyCommit);
  for (const Shape& shape : shapes) cases.push_back(ShortUploads(shape));
}

}  // namespace

std::vector<Case> AllCases() {
  std::vector<Case> cases;
  AddUnaries(cases);
  cases.push_back(Throughput());
  AddStreams(cases);
  return cases;
}

}  // namespace grpc_retry::bench
