#ifndef GRPC_RETRY_SRC_SIM_FAKE_TRANSPORT_H_
#define GRPC_RETRY_SRC_SIM_FAKE_TRANSPORT_H_

#include <functional>
#include <memory>

#include "interceptor/src/call/transport.h"
#include "interceptor/src/sim/fake_attempt.h"
#include "interceptor/src/sim/fake_connection.h"

namespace grpc_retry::sim {

// One call's way to a pretended server. While the connection is down, attempts
// fail at once. It fails the run if the call breaks the contract of a
// Transport.
class FakeTransport final : public internal::Transport {
 public:
  FakeTransport(const Route& route, FakeConnection& connection)
      : route_(route), connection_(connection) {}

  void Open() override;
  void Close() override;
  std::unique_ptr<internal::Attempt> Start(
      const internal::Request& request, int number, internal::Path path,
      Instant deadline, internal::Attempt::Listener& listener) override;
  void ExpectAttempt() override { ExpectOpen(); }
  internal::Connectivity Connect() override;
  std::optional<internal::Connectivity> ConnectSpare() override {
    return Connect();
  }
  bool HasSpare() override { return false; }
  void DropSpare() override { route_.server.OnSpareDropped(); }
  internal::Watch WhenConnected(Task task) override;
  internal::Watch WhenParentEnds(
      std::function<void(grpc::StatusCode)> task) override;

  bool is_open() const { return open_; }

 private:
  class ParentWatch;

  void ExpectOpen();

  Route route_;
  FakeConnection& connection_;
  bool open_ = false;
  int parent_watches_ = 0;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_SRC_SIM_FAKE_TRANSPORT_H_
