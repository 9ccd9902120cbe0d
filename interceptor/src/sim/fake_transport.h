#ifndef GRPC_RETRY_SRC_SIM_FAKE_TRANSPORT_H_
#define GRPC_RETRY_SRC_SIM_FAKE_TRANSPORT_H_

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "interceptor/src/call/transport.h"
#include "interceptor/src/sim/fake_attempt.h"
#include "interceptor/src/sim/fake_connection.h"

namespace grpc_retry::sim {

// One call's way to a pretended server. While the connection is down, attempts
// fail at once, and while it is connecting they wait. It fails the run if the
// call breaks the contract of a Transport.
class FakeTransport final : public internal::Transport {
 public:
  using Connections = std::map<internal::RouteId, FakeConnection>;

  FakeTransport(const CallLink& link, Connections& each)
      : link_(link), connection_of_([&each](internal::RouteId route) -> auto& {
          return each[route];
        }) {}
  FakeTransport(const CallLink& link, FakeConnection& all)
      : link_(link),
        connection_of_([&all](internal::RouteId) -> auto& { return all; }) {}

  void Open() override;
  void Close() override;
  std::unique_ptr<internal::Attempt> Start(
      const internal::Request& request, int number, internal::RouteId route,
      Instant deadline, internal::Attempt::Listener& listener) override;
  void ExpectAttempt() override { ExpectOpen(); }
  internal::Balancing HowItBalances() override {
    return link_.server.balancing();
  }
  internal::Connectivity Connect(internal::RouteId route) override;
  void HurryToConnect(internal::RouteId /*route*/) override { ExpectOpen(); }
  void Replace(internal::RouteId /*route*/) override {
    link_.server.OnSpareDropped();
  }
  internal::Watch WhenConnected(internal::RouteId route, Task task) override;
  internal::Watch WhenParentEnds(
      std::function<void(grpc::StatusCode)> task) override;

  bool is_open() const { return open_; }

 private:
  class ParentWatch;

  void ExpectOpen();
  FakeConnection& ConnectionOf(internal::RouteId route) {
    used_.insert(route);
    return connection_of_(route);
  }
  Script ScriptFor(int number, internal::RouteId route);

  CallLink link_;
  const std::function<FakeConnection&(internal::RouteId)> connection_of_;
  std::set<internal::RouteId> used_;
  bool open_ = false;
  int parent_watches_ = 0;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_FAKE_TRANSPORT_H_
