// Makes the same calls to a flaky server, without and with retries.
#include <algorithm>
#include <iostream>
#include <random>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "grpc_retry/grpc_retry.h"
#include "grpcpp/grpcpp.h"
#include "tests/support/echo.grpc.pb.h"

namespace {

constexpr int kCalls = 200;
constexpr int kTimelines = 6;

// Whether an attempt fails depends only on the call and the attempt's number,
// so both channels meet the same failures.
class FlakyService final : public echo::Echo::Service {
  grpc::Status Unary(grpc::ServerContext* context, const echo::Note* request,
                     echo::Note* reply) override {
    const auto header = context->client_metadata().find("x-retry-attempt");
    std::mt19937 random(request->number());
    if (header != context->client_metadata().end()) {
      random.discard(std::stoi({header->second.data(), header->second.size()}));
    }
    absl::SleepFor(absl::Milliseconds(3));
    if (random() % 100 < 40) return {grpc::UNAVAILABLE, "overloaded"};
    *reply = *request;
    return grpc::Status::OK;
  }
};

void PrintTimeline(int call, const grpc_retry::CallRecord& record) {
  const auto columns = [](absl::Duration time) {
    return static_cast<size_t>(
        std::clamp<int64_t>(time / absl::Milliseconds(2), 0, 60));
  };
  std::cout << "call " << call << ": " << *record.summary << "\n";
  for (const grpc_retry::AttemptRecord& attempt : record.attempts) {
    std::cout << absl::StrFormat(
        "  attempt %d %6.1f ms  %-12s|%s%s%s\n", attempt.number,
        absl::ToDoubleMilliseconds(attempt.start),
        attempt.status.ok() ? "OK" : attempt.status.error_message(),
        std::string(columns(attempt.start), ' '),
        std::string(std::max<size_t>(columns(attempt.duration), 1), '#'),
        std::string(columns(attempt.delay.value_or(absl::ZeroDuration())),
                    '.'));
  }
}

int CountSuccesses(const std::shared_ptr<grpc::Channel>& channel) {
  const auto stub = echo::Echo::NewStub(channel);
  int successes = 0;
  int timelines = 0;
  for (int call = 1; call <= kCalls; ++call) {
    grpc::ClientContext context;
    const grpc_retry::CallScope scope(context);
    echo::Note note;
    note.set_number(call);
    echo::Note reply;
    if (stub->Unary(&context, note, &reply).ok()) ++successes;
    const grpc_retry::CallRecord record = scope.record();
    if (record.attempts.size() > 1 && timelines++ < kTimelines) {
      PrintTimeline(call, record);
    }
  }
  return successes;
}

}  // namespace

int main() {
  FlakyService service;
  int port = 0;
  const auto server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(),
                            &port)
          .RegisterService(&service)
          .BuildAndStart();
  const std::string address = "127.0.0.1:" + std::to_string(port);
  const auto credentials = grpc::InsecureChannelCredentials();
  std::cout
      << "The server fails 40% of attempts. Here are the first calls that "
         "were retried.\n'#' is an attempt and '.' a delay, at 2 ms to a "
         "column.\n\n";

  using namespace grpc_retry;
  const Policy policy = MaxTries(
      EqualJitter(Backoff(absl::Milliseconds(10), absl::Milliseconds(40), 2)),
      6);
  const int without = CountSuccesses(grpc::CreateChannel(address, credentials));
  const int with = CountSuccesses(CreateChannel(address, credentials, policy));

  const auto print = [](const char* label, int successes) {
    std::cout << absl::StrFormat("%-15s%3d of %d calls succeeded (%.1f%%)\n",
                                 label, successes, kCalls,
                                 100.0 * successes / kCalls);
  };
  std::cout << "\n";
  print("Without retry:", without);
  print("With retry:", with);
  return with > without ? 0 : 1;
}
