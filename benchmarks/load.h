#ifndef GRPC_RETRY_BENCHMARKS_LOAD_H_
#define GRPC_RETRY_BENCHMARKS_LOAD_H_

#include <iostream>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "grpcpp/channel.h"
#include "grpcpp/generic/generic_stub.h"

namespace grpc_retry::bench {

// Calls that start at an even rate, however the earlier ones are doing.
struct Phase {
  absl::Duration time;
  int calls_per_second;
  std::string request;
  absl::Duration timeout = absl::Seconds(10);
  int at_once = 1;  // So many calls start in place of each.
};

// Unary calls on a completion queue.
class Load {
 public:
  explicit Load(const std::shared_ptr<grpc::Channel>& channel,
                std::string method = "/echo.Echo/Unary")
      : stub_(channel), method_(std::move(method)) {}

  void Start(const std::string& request, absl::Duration timeout) {
    Call& call = calls_.emplace_back();
    call.context.set_deadline(absl::ToChronoTime(call.start + timeout));
    const grpc::Slice slice(request);
    const auto reader =
        stub_.PrepareUnaryCall(&call.context, method_, {&slice, 1}, &queue_);
    reader->StartCall();
    reader->Finish(&call.reply, &call.status, &call);
    ++running_;
  }

  // Handles the calls that end before `time`.
  void PollUntil(absl::Time time) {
    void* tag = nullptr;  // gRPC's type for it.
    bool ok = false;
    while (running_ > 0 &&
           queue_.AsyncNext(&tag, &ok, absl::ToChronoTime(time)) ==
               grpc::CompletionQueue::GOT_EVENT) {
      static_cast<Call*>(tag)->end = absl::Now();
      --running_;
    }
    if (time != absl::InfiniteFuture()) absl::SleepFor(time - absl::Now());
  }

  // Prints a line for each call: "call", its start and its latency in seconds,
  // and 1 for success.
  void Run(const std::vector<Phase>& phases, absl::Time start = absl::Now()) {
    absl::Time next = start;
    for (const Phase& phase : phases) {
      for (const absl::Time end = next + phase.time; next < end;) {
        for (int i = 0; i < phase.at_once; ++i)
          Start(phase.request, phase.timeout);
        PollUntil(next += absl::Seconds(1) / phase.calls_per_second);
      }
    }
    PollUntil(absl::InfiniteFuture());
    for (const Call& call : calls_) {
      std::cout << "call," << absl::ToDoubleSeconds(call.start - start) << ","
                << absl::ToDoubleSeconds(call.end - call.start) << ","
                << call.status.ok() << "\n";
    }
  }

  int running() const { return running_; }

 private:
  struct Call {
    grpc::ClientContext context;
    grpc::ByteBuffer reply;
    grpc::Status status;
    absl::Time start = absl::Now();
    absl::Time end;
  };

  grpc::GenericStub stub_;
  const std::string method_;
  grpc::CompletionQueue queue_;
  std::list<Call> calls_;
  int running_ = 0;
};

}  // namespace grpc_retry::bench

#endif  // GRPC_RETRY_BENCHMARKS_LOAD_H_
