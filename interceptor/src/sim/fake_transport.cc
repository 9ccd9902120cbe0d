#include "interceptor/src/sim/fake_transport.h"

#include <utility>

namespace grpc_retry::sim {

class FakeTransport::ParentWatch final : public internal::Registration {
 public:
  ParentWatch(FakeTransport& transport, World::EventId event)
      : transport_(transport), event_(event) {
    ++transport_.parent_watches_;
  }
  ~ParentWatch() override {
    --transport_.parent_watches_;
    transport_.route_.scheduler.world().Cancel(event_);
  }

 private:
  FakeTransport& transport_;
  const World::EventId event_;
};

void FakeTransport::Open() {
  route_.scheduler.Expect(route_.scheduler.attached(),
                          "the transport needs a thread");
  open_ = true;
}

void FakeTransport::Close() {
  route_.scheduler.Expect(route_.attempts_alive == 0 && parent_watches_ == 0 &&
                              !connection_.IsWatchedBy(route_.scheduler),
                          "no attempt or watch outlives the transport");
  open_ = false;
}

std::unique_ptr<internal::Attempt> FakeTransport::Start(
    const internal::Request& request, int number, internal::Path path,
    Instant deadline, internal::Attempt::Listener& listener) {
  route_.scheduler.Note("starts attempt ", number);
  ExpectOpen();
  route_.witness.OnStart(number, request, deadline);
  Script script;
  script.code = grpc::UNAVAILABLE;
  script.error_message = "failed to connect";
  script.unsent = true;
  if (connection_.is_up()) {
    script = path == internal::Path::kSpare
                 ? route_.server.ScriptOnSpare(number)
                 : route_.server.ScriptFor(number);
  }
  return std::make_unique<FakeAttempt>(route_, number, script, deadline,
                                       listener);
}

internal::Connectivity FakeTransport::Connect() {
  ExpectOpen();
  return connection_.is_up() ? internal::Connectivity::kConnected
                             : internal::Connectivity::kFailed;
}

internal::Watch FakeTransport::WhenConnected(Task task) {
  ExpectOpen();
  if (connection_.is_up()) return nullptr;
  route_.scheduler.Note("waits for the connection");
  return connection_.WhenRestored(route_.scheduler, std::move(task));
}

internal::Watch FakeTransport::WhenParentEnds(
    std::function<void(grpc::StatusCode)> task) {
  ExpectOpen();
  if (route_.parent.end == Instant::Never()) return nullptr;
  return std::make_unique<ParentWatch>(
      *this, route_.scheduler.Schedule(
                 route_.parent.end, [this, task = std::move(task)] {
                   route_.scheduler.Note("hears that its parent ended");
                   route_.witness.OnParentEnd(route_.parent.code);
                   task(route_.parent.code);
                 }));
}

void FakeTransport::ExpectOpen() {
  route_.scheduler.Expect(open_ && route_.scheduler.attached(),
                          "the transport is used only while it is open");
}

}  // namespace grpc_retry::sim
