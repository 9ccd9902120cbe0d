// A large upload and many watches, with a server that is killed under them.
//
//   streams              runs both, and prints what it measured
//   streams ADDRESS FILE is the server
#include <algorithm>
#include <atomic>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <random>
#include <set>

#include "absl/time/clock.h"
#include "grpc_retry/grpc_retry.h"
#include "grpcpp/grpcpp.h"
#include "tests/support/echo.grpc.pb.h"
#include "tests/support/process.h"
#include "tests/support/proxy.h"

namespace grpc_retry::bench {
namespace {

using echo::Note;
using test::Require;

// A chunk's number is the offset of its end, but the server only appends, so a
// chunk that is lost or repeated spoils the file. A note with no text opens an
// attempt, and says how much of the file to keep.
class Store final : public echo::Echo::Service {
 public:
  explicit Store(std::string path) : path_(std::move(path)) {}

  grpc::Status Chat(grpc::ServerContext* /*context*/,
                    grpc::ServerReaderWriter<Note, Note>* stream) override {
    Note note;
    stream->Read(&note);
    std::filesystem::resize_file(path_,
                                 note.text().empty() ? note.number() : 0);
    std::ofstream file(path_, std::ios::app);
    int count = 0;
    do {
      file << note.text() << std::flush;
      Note ack;
      ack.set_number(note.number());
      if (++count % 16 == 0) stream->Write(ack);
    } while (stream->Read(&note));
    return grpc::Status::OK;
  }

  // One event, and then silence.
  grpc::Status Download(grpc::ServerContext* context, const Note* request,
                        grpc::ServerWriter<Note>* writer) override {
    writer->Write(*request);
    while (!context->IsCancelled()) absl::SleepFor(absl::Seconds(1));
    return grpc::Status::CANCELLED;
  }

 private:
  const std::string path_;
};

void Serve(const std::string& address, const std::string& path) {
  Store store(path);
  grpc::ServerBuilder()
      .AddListeningPort(address, grpc::InsecureServerCredentials())
      .RegisterService(&store)
      .BuildAndStart()
      ->Wait();
}

class Backend {
 public:
  Backend() { Restart(); }

  void Restart() {
    process_.reset();
    process_.emplace(
        std::vector<std::string>{"/proc/self/exe", address(), file_});
  }
  const std::string& address() const { return port_.address(); }
  const std::string& file() const { return file_; }

 private:
  const test::TemporaryFolder folder_;
  const std::string file_ = folder_.Write("upload", "");
  const test::ReservedPort port_;
  std::optional<test::Process> process_;
};

echo::Echo::Stub Connect(const std::string& address, const Rule& rule) {
  return {CreateChannel(address, grpc::InsecureChannelCredentials(),
                        RecommendedOptions().SetChannelRule(rule))};
}

constexpr int kChunkBytes = 64 << 10;
constexpr int kChunks = (1 << 30) / kChunkBytes;

std::string Chunk(int index) {
  std::minstd_rand random(index + 1);
  std::string bytes(kChunkBytes, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

void Upload() {
  Rule rule(DefaultPolicy());
  rule.resume_bidi =
      ResumeBidi<Note, Note>([](const Note& ack, Replay<Note>& replay) {
        while (replay.size() > 0 && replay.at(0).number() <= ack.number()) {
          replay.Acknowledge(0);
        }
        replay.opening() = {ack};
        return Verdict::kDrop;
      });
  std::set<int> cuts;
  for (std::minstd_rand random; cuts.size() < 20;) {
    cuts.insert(static_cast<int>(random() % kChunks));
  }

  Backend backend;
  grpc::ClientContext context;
  const CallScope scope(context);
  const auto stream = Connect(backend.address(), rule).Chat(&context);
  std::vector<int64_t> peaks(4);
  for (int index = 0; index < kChunks; ++index) {
    if (cuts.count(index) > 0) backend.Restart();
    Note note;
    note.set_text(Chunk(index));
    note.set_number(int64_t{index + 1} * kChunkBytes);
    Require(stream->Write(note), "a write");
    int64_t& peak = peaks[4 * index / kChunks];
    peak = std::max(peak, test::CurrentUsage().heap_bytes);
  }
  Require(stream->WritesDone() && stream->Finish().ok(), "finishing");

  std::ifstream file(backend.file());
  std::string stored(kChunkBytes, 0);
  for (int index = 0; index < kChunks; ++index) {
    Require(file.read(stored.data(), kChunkBytes) && stored == Chunk(index),
            "every byte arriving");
  }
  Require(file.get() == EOF, "no byte arriving twice");
  std::cout << "1 GiB arrived byte for byte, across 20 kills, in "
            << scope.record().summary.value_or(CallSummary()).attempts
            << " attempts.\nPeak heap in each quarter, MB:";
  for (const int64_t peak : peaks)
    std::cout << " " << static_cast<double>(peak) / 1e6;
  std::cout << "\n";
}

class Watch final : public grpc::ClientReadReactor<Note> {
 public:
  explicit Watch(echo::Echo::Stub& stub) {
    stub.async()->Download(&context, &request_, this);
    StartRead(&event_);
    StartCall();
  }
  void OnReadDone(bool ok) override {
    if (!ok) return;
    latest = absl::Now();
    ++events;
    StartRead(&event_);
  }
  void OnDone(const grpc::Status& /*status*/) override { done = true; }

  grpc::ClientContext context;
  absl::Time latest;
  std::atomic<int> events{0};
  std::atomic<bool> done{false};

 private:
  const Note request_;
  Note event_;
};

void CutWatches(const char* route, Backend& backend,
                const std::string& address) {
  Rule rule(DefaultPolicy());
  rule.resume =
      Resume<Note, Note>([](const Note&, Note&) { return Verdict::kDeliver; });
  echo::Echo::Stub stub = Connect(address, rule);
  std::deque<Watch> watches;
  const auto await_event = [](const Watch& watch, int events) {
    test::Await([&] { return watch.events == events || watch.done; },
                "an event");
    Require(!watch.done, "every watch staying open");
  };
  for (int i = 0; i < 1000; ++i) await_event(watches.emplace_back(stub), 1);
  absl::SleepFor(absl::Seconds(6));  // Until the budget has forgotten them.

  const absl::Time cut = absl::Now();
  backend.Restart();
  std::vector<double> waits;
  for (const Watch& watch : watches) {
    await_event(watch, 2);
    waits.push_back(absl::ToDoubleSeconds(watch.latest - cut));
  }
  std::sort(waits.begin(), waits.end());
  std::cout << "1,000 watches resumed, " << route << ": the first after "
            << waits.front() << " s, half by " << waits[500] << " s, all by "
            << waits.back() << " s.\n";
  for (Watch& watch : watches) watch.context.TryCancel();
  for (Watch& watch : watches)
    test::Await([&] { return watch.done.load(); }, "the end");
}

void Run() {
  std::cout.precision(3);
  Upload();
  Backend backend;
  CutWatches("direct", backend, backend.address());
  const test::Proxy nginx(test::Proxy::Kind::kNginx, backend.address());
  CutWatches("behind nginx", backend, nginx.address());
}

}  // namespace
}  // namespace grpc_retry::bench

int main(int argc, char** argv) {
  argc == 3 ? grpc_retry::bench::Serve(argv[1], argv[2])
            : grpc_retry::bench::Run();
}
