// One backend of fleet.py.
//
//   fleet_backend ADDRESS [CONTENDER CONFIG NEXT_ADDRESS]
//
// With a next address, it passes each call on. Each line of standard input is
// its mood from then on: healthy, fails, stalls, flaky, slow, queues or sheds;
// or "follows ADDRESS", to redirect every call there.
// It answers with the attempts that it has had, and those that succeeded. At
// the input's end it shuts down gracefully.
#include <algorithm>
#include <iostream>
#include <mutex>
#include <random>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "benchmarks/contenders.h"
#include "grpc_retry/server.h"
#include "grpcpp/grpcpp.h"
#include "tests/support/echo.grpc.pb.h"
#include "tests/support/process.h"

namespace grpc_retry::bench {
namespace {

using absl::Milliseconds;

class Backend final : public echo::Echo::Service {
 public:
  void PassCallsTo(const std::shared_ptr<grpc::Channel>& next) {
    next_ = echo::Echo::NewStub(next);
  }

  void SetMood(const std::string& mood) {
    const std::lock_guard lock(mu_);
    mood_ = mood;
    std::cout << attempts_ << " " << successes_ << std::endl;
  }

 private:
  grpc::Status Unary(grpc::ServerContext* context, const echo::Note* request,
                     echo::Note* reply) override {
    if (next_ != nullptr) {
      return next_->Unary(
          grpc::ClientContext::FromServerContext(*context).get(), *request,
          reply);
    }
    std::unique_lock lock(mu_);
    ++attempts_;
    if (mood_ == "stalls") {
      lock.unlock();
      while (!context->IsCancelled()) absl::SleepFor(Milliseconds(50));
      return grpc::Status::CANCELLED;
    }
    if (mood_ == "fails" || (mood_ == "flaky" && random_() % 100 < 15) ||
        (mood_ == "sheds" && !HasCapacity())) {
      return {grpc::UNAVAILABLE, "the backend " + mood_};
    }
    if (absl::string_view leader = mood_;
        absl::ConsumePrefix(&leader, "follows ")) {
      return {grpc::FAILED_PRECONDITION, std::string(leader)};
    }
    if (mood_ == "queues") return Queue(lock);
    ++successes_;
    const bool slow = mood_ == "slow" && random_() % 100 < 2;
    lock.unlock();
    absl::SleepFor(Milliseconds(slow ? 200 : 5));
    return grpc::Status::OK;
  }

  // Does 500 attempts a second, in order, and fails those that queued for over
  // 100 ms. Past 300 ms the queue is full.
  grpc::Status Queue(std::unique_lock<std::mutex>& lock) {
    const absl::Time now = absl::Now();
    const absl::Duration wait = std::max(free_at_, now) - now;
    if (wait > Milliseconds(300)) return {grpc::UNAVAILABLE, "queue is full"};
    const absl::Time done = free_at_ = now + wait + Milliseconds(2);
    const bool in_time = wait <= Milliseconds(100);
    if (in_time) ++successes_;
    lock.unlock();
    absl::SleepFor(done - absl::Now());
    return in_time ? grpc::Status::OK : grpc::Status(grpc::UNAVAILABLE, "late");
  }

  // For 100 attempts a second, in bursts of up to 5.
  bool HasCapacity() {
    const absl::Time now = absl::Now();
    if (free_at_ > now + Milliseconds(50)) return false;
    free_at_ = std::max(free_at_, now) + Milliseconds(10);
    return true;
  }

  std::unique_ptr<echo::Echo::Stub> next_;
  std::mutex mu_;  // Guards the rest.
  std::string mood_ = "healthy";
  int64_t attempts_ = 0;
  int64_t successes_ = 0;
  std::mt19937 random_{std::random_device()()};
  absl::Time free_at_;
};

void Serve(const std::vector<std::string>& words) {
  test::Require(words.size() == 1 || words.size() == 4,
                "fleet_backend ADDRESS [CONTENDER CONFIG NEXT_ADDRESS]");
  Backend backend;
  grpc::ServerBuilder builder;
  if (words.size() == 4) {
    backend.PassCallsTo(Connect(words[1], words[3], words[2]));
  }
  if (words.size() == 4 && words[1] == "ours") {
    std::vector<
        std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>>
        factories;
    factories.push_back(NewServerInterceptorFactory());
    builder.experimental().SetInterceptorCreators(std::move(factories));
  }
  // Otherwise it starts and ends a thread for almost every call.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
  const auto server =
      builder.AddListeningPort(words[0], grpc::InsecureServerCredentials())
          .RegisterService(&backend)
          .BuildAndStart();
  test::Require(server != nullptr, "listening on " + words[0]);
  for (std::string mood; std::getline(std::cin, mood);) backend.SetMood(mood);
  server->Shutdown(absl::ToChronoTime(absl::Now() + absl::Seconds(1)));
}

}  // namespace
}  // namespace grpc_retry::bench

int main(int argc, char** argv) {
  grpc_retry::bench::Serve({argv + 1, argv + argc});
}
