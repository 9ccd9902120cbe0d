// Uploads readings on one stream, while its collector restarts twice.
#include <atomic>
#include <chrono>
#include <iostream>

#include "absl/time/clock.h"
#include "grpc_retry/grpc_retry.h"
#include "grpcpp/grpcpp.h"
#include "tests/support/echo.grpc.pb.h"
#include "tests/support/process.h"

namespace {

// It wants each stream to begin with the sender's name.
class Collector final : public echo::Echo::Service {
 public:
  std::atomic<int> readings{0};

 private:
  grpc::Status Upload(grpc::ServerContext* /*context*/,
                      grpc::ServerReader<echo::Note>* reader,
                      echo::Note* /*reply*/) override {
    echo::Note note;
    if (!reader->Read(&note) || note.text() != "sensor-7") {
      return {grpc::UNAVAILABLE, "who is this?"};
    }
    while (reader->Read(&note)) ++readings;
    return grpc::Status::OK;
  }
};

echo::Note Hello() {
  echo::Note hello;
  hello.set_text("sensor-7");
  return hello;
}

}  // namespace

int main() {
  using namespace grpc_retry;
  const test::ReservedPort port;

  // With no MaxTries, the stream outlasts any outage.
  Rule rule(FullJitter(Backoff(absl::Milliseconds(50), absl::Seconds(30), 2)));
  rule.reopen = Reopen<echo::Note>([] { return std::vector{Hello()}; });
  rule.reopen.when_full =
      WhenFull::kDropOldest;  // Readings must not block the sensor.
  echo::Echo::Stub stub(
      CreateChannel(port.address(), grpc::InsecureChannelCredentials(),
                    Options().SetMethodRule("echo.Echo", "Upload", rule)));

  grpc::ClientContext context;
  const CallScope scope(context);
  echo::Note reply, reading;
  const auto stream = stub.Upload(&context, &reply);
  stream->Write(Hello());
  int written = 0;
  int collected = 0;
  grpc::Status status;
  for (int life = 1; life <= 3; ++life) {
    Collector collector;
    const auto server =
        grpc::ServerBuilder()
            .AddListeningPort(port.address(), grpc::InsecureServerCredentials())
            .RegisterService(&collector)
            .BuildAndStart();
    // It lives for 50 further readings, once the stream has found it.
    for (int left = 50; left > 0; left -= collector.readings > 0 ? 1 : 0) {
      absl::SleepFor(absl::Milliseconds(5));
      reading.set_number(++written);
      if (!stream->Write(reading)) return 1;
    }
    if (life == 3) {
      stream->WritesDone();
      status = stream->Finish();
    }
    server->Shutdown(std::chrono::system_clock::now());
    collected += collector.readings;
  }
  std::cout
      << scope.record() << collected << " of " << written
      << " readings were collected. Any others were in flight at a restart.\n";
  return status.ok() && collected <= written ? 0 : 1;
}
