// Makes the same calls to a flaky server, and to a fleet with one sick backend,
// without and with this library. Then it shows that a write is not repeated.
#include <algorithm>
#include <atomic>
#include <iostream>
#include <random>

#include "absl/strings/str_cat.h"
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

class Backend final : public echo::Echo::Service {
 public:
  std::atomic<bool> sick{false};
  std::atomic<int> attempts{0};

 private:
  grpc::Status Unary(grpc::ServerContext* /*context*/,
                     const echo::Note* /*request*/,
                     echo::Note* /*reply*/) override {
    ++attempts;
    absl::SleepFor(absl::Milliseconds(10));
    return sick ? grpc::Status(grpc::UNAVAILABLE, "disk full")
                : grpc::Status::OK;
  }
};

// Does the work of its first call, and then fails as if the reply were lost.
class LosingService final : public echo::Echo::Service {
 public:
  std::atomic<int> runs{0};

 private:
  grpc::Status Unary(grpc::ServerContext* /*context*/,
                     const echo::Note* /*request*/,
                     echo::Note* /*reply*/) override {
    return ++runs == 1 ? grpc::Status(grpc::UNAVAILABLE, "connection reset")
                       : grpc::Status::OK;
  }
};

struct Running {
  std::unique_ptr<grpc::Server> server;
  std::string address;
};

Running Start(grpc::Service& service) {
  int port = 0;
  auto server = grpc::ServerBuilder()
                    .AddListeningPort("127.0.0.1:0",
                                      grpc::InsecureServerCredentials(), &port)
                    .RegisterService(&service)
                    .BuildAndStart();
  return {std::move(server), absl::StrCat("127.0.0.1:", port)};
}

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

// Prints the first `timelines` calls that were retried.
int CountSuccesses(const std::shared_ptr<grpc::Channel>& channel,
                   int timelines = 0) {
  const auto stub = echo::Echo::NewStub(channel);
  int successes = 0;
  for (int call = 1; call <= kCalls; ++call) {
    grpc::ClientContext context;
    const grpc_retry::CallScope scope(context);
    echo::Note note;
    note.set_number(call);
    echo::Note reply;
    if (stub->Unary(&context, note, &reply).ok()) ++successes;
    const grpc_retry::CallRecord record = scope.record();
    if (record.attempts.size() > 1 && timelines-- > 0) {
      PrintTimeline(call, record);
    }
  }
  return successes;
}

void PrintSuccesses(const char* label, int successes) {
  std::cout << absl::StrFormat("%-17s%3d of %d calls succeeded (%.1f%%)\n",
                               label, successes, kCalls,
                               100.0 * successes / kCalls);
}

// Each returns whether the library helped.
bool ShowFlakyServer() {
  FlakyService service;
  const auto [server, address] = Start(service);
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
  const int with =
      CountSuccesses(CreateChannel(address, credentials, policy), kTimelines);
  std::cout << "\n";
  PrintSuccesses("Without retry:", without);
  PrintSuccesses("With retry:", with);
  return with > without;
}

bool ShowSickBackend() {
  Backend first, second, third;
  first.sick = true;
  const Running fleet[] = {Start(first), Start(second), Start(third)};
  const std::string target = absl::StrCat(
      "ipv4:", fleet[0].address, ",", fleet[1].address, ",", fleet[2].address);
  const auto credentials = grpc::InsecureChannelCredentials();
  std::cout << "\nOne backend of three fails every attempt, and gRPC has "
               "picked that one.\n\n";

  using namespace grpc_retry;
  const int without =
      CountSuccesses(CreateChannel(target, credentials, MaxTries(2)));
  first.attempts = 0;
  const int with = CountSuccesses(CreateChannel(
      target, credentials, RecommendedOptions().SetIdempotent("echo.Echo")));
  PrintSuccesses("Retry alone:", without);
  PrintSuccesses("With the preset:", with);
  std::cout << "The preset sent the sick backend " << first.attempts
            << " attempts, and the others " << second.attempts + third.attempts
            << ".\n";
  return with > without;
}

// Returns how often the handler ran.
int CallAndLoseTheReply(const char* label, const grpc_retry::Options& options) {
  LosingService service;
  const auto [server, address] = Start(service);
  const auto stub = echo::Echo::NewStub(grpc_retry::CreateChannel(
      address, grpc::InsecureChannelCredentials(), options));
  grpc::ClientContext context;
  echo::Note reply;
  const grpc::Status status = stub->Unary(&context, echo::Note(), &reply);
  std::cout << label << (status.ok() ? "succeeded" : "failed")
            << ". Runs of the handler: " << service.runs << ".\n";
  if (const auto summary = grpc_retry::SummaryOf(context)) {
    std::cout << "  Its summary says " << summary->stop_reason
              << ", and that it "
              << (summary->may_have_run ? "may have run" : "did not run")
              << ".\n";
  }
  return service.runs;
}

bool ShowReadAndWrite() {
  std::cout << "\nA server does the work, and its reply is lost.\n\n";
  using grpc_retry::RecommendedOptions;
  const int reads = CallAndLoseTheReply(
      "A read, declared safe to repeat, ",
      RecommendedOptions().SetIdempotent("echo.Echo", "Unary"));
  std::cout.flush();
  const int writes =
      CallAndLoseTheReply("A write, not declared, ", RecommendedOptions());
  return reads == 2 && writes == 1;
}

}  // namespace

int main() {
  return ShowFlakyServer() && ShowSickBackend() && ShowReadAndWrite() ? 0 : 1;
}
