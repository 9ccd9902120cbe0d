#include "interceptor/src/sim/fake_transport.h"

#include <utility>

#include "absl/algorithm/container.h"

namespace grpc_retry::sim {

class FakeTransport::ParentWatch final : public internal::Registration {
 public:
  ParentWatch(FakeTransport& transport, World::EventId event)
      : transport_(transport), event_(event) {
    ++transport_.parent_watches_;
  }
  ~ParentWatch() override {
    --transport_.parent_watches_;
    transport_.link_.scheduler.world().Cancel(event_);
  }

 private:
  FakeTransport& transport_;
  const World::EventId event_;
};

void FakeTransport::Open() {
  link_.scheduler.Expect(link_.scheduler.attached(),
                         "the transport needs a thread");
  open_ = true;
}

void FakeTransport::Close() {
  const bool is_watching = absl::c_any_of(used_, [&](internal::RouteId route) {
    return connection_of_(route).IsWatchedBy(link_.scheduler);
  });
  link_.scheduler.Expect(
      link_.attempts_alive == 0 && parent_watches_ == 0 && !is_watching,
      "no attempt or watch outlives the transport");
  open_ = false;
}

std::unique_ptr<internal::Attempt> FakeTransport::Start(
    const internal::Request& request, int number, internal::RouteId route,
    Instant deadline, internal::Attempt::Listener& listener) {
  link_.scheduler.Note("starts attempt ", number);
  ExpectOpen();
  link_.witness.OnStart(number, request, deadline);
  auto attempt =
      std::make_unique<FakeAttempt>(link_, number, deadline, listener);
  const auto begin = [this, number, route, started = attempt.get()] {
    started->Begin(ScriptFor(number, route));
  };
  FakeConnection& connection = ConnectionOf(route);
  if (connection.state() == internal::Connectivity::kConnecting) {
    attempt->AwaitConnection(connection.WhenSettled(link_.scheduler, begin));
  } else {
    begin();
  }
  return attempt;
}

Script FakeTransport::ScriptFor(int number, internal::RouteId route) {
  if (ConnectionOf(route).is_up()) return link_.server.ScriptOn(route, number);
  Script script;
  script.code = grpc::UNAVAILABLE;
  script.error_message = "failed to connect";
  script.unsent = true;
  return script;
}

internal::Connectivity FakeTransport::Connect(internal::RouteId route) {
  ExpectOpen();
  return ConnectionOf(route).state();
}

internal::Watch FakeTransport::WhenConnected(internal::RouteId route,
                                             Task task) {
  ExpectOpen();
  if (ConnectionOf(route).is_up()) return nullptr;
  link_.scheduler.Note("waits for the connection");
  return ConnectionOf(route).WhenRestored(link_.scheduler, std::move(task));
}

internal::Watch FakeTransport::WhenParentEnds(
    std::function<void(grpc::StatusCode)> task) {
  ExpectOpen();
  if (link_.parent.end == Instant::Never()) return nullptr;
  return std::make_unique<ParentWatch>(
      *this, link_.scheduler.Schedule(
                 link_.parent.end, [this, task = std::move(task)] {
                   link_.scheduler.Note("hears that its parent ended");
                   link_.witness.OnParentEnd(link_.parent.code);
                   task(link_.parent.code);
                 }));
}

void FakeTransport::ExpectOpen() {
  link_.scheduler.Expect(open_ && link_.scheduler.attached(),
                         "the transport is used only while it is open");
}

}  // namespace grpc_retry::sim
