// A real gRPC server on loopback that fails as it is told to.
//
//   ScriptedServer server;
//   server.On("/pkg.Store/Get").Fail(grpc::UNAVAILABLE, 2).Answer(reply);
//   auto stub = Store::NewStub(CreateChannel(
//       server.address(), grpc::InsecureChannelCredentials(), MaxTries(3)));
//   ...
//   EXPECT_EQ(server.attempts("/pkg.Store/Get"), 3);
#ifndef GRPC_RETRY_TESTKIT_SCRIPTED_SERVER_H_
#define GRPC_RETRY_TESTKIT_SCRIPTED_SERVER_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "google/protobuf/message_lite.h"
#include "grpcpp/support/status.h"

namespace grpc_retry::testkit {

// Each attempt at a method takes the next step of that method's script, and the
// last step repeats. A method with no script is UNIMPLEMENTED. A step is taken
// once the attempt's first message or half-close has arrived. Thread-safe.
class ScriptedServer {
  class Service;

 public:
  // Adds steps to one method. It must not outlive its server.
  class Script {
   public:
    // Ends `times` attempts with that code or status.
    Script& Fail(grpc::StatusCode code, int times = 1);
    Script& Fail(const grpc::Status& status, int times = 1);
    // Fails, and asks for `delay` before the next attempt. A negative one asks
    // for no further attempt.
    Script& PushBack(grpc::StatusCode code, absl::Duration delay);
    // Never answers: the attempt ends when the client ends it.
    Script& Stall();
    // Sends `reply`, and OK.
    Script& Answer(const google::protobuf::MessageLite& reply);
    // Closes the attempt's connection, which ends every call that is on it.
    Script& DropConnection();
    // Adds a trailer to the step before it, if there is one.
    Script& WithTrailer(const std::string& key, const std::string& value);

   private:
    friend class ScriptedServer;
    Script(Service& service, std::string method);

    Service* service_;
    std::string method_;
  };

  // What one attempt sent.
  struct Received {
    // The first value of that header, or nothing.
    std::string Header(const std::string& key) const {
      const auto found = metadata.lower_bound(key);
      return found != metadata.end() && found->first == key ? found->second
                                                            : "";
    }

    std::multimap<std::string, std::string> metadata;
    std::string request;  // Its first message, for ParseFromString.
  };

  // Listens on a free port of 127.0.0.1, without TLS.
  ScriptedServer();
  ScriptedServer(const ScriptedServer&) = delete;
  ScriptedServer& operator=(const ScriptedServer&) = delete;
  // Cancels the calls in flight.
  ~ScriptedServer();

  const std::string& address() const;

  // `method` is such as "/pkg.Store/Get".
  Script On(const std::string& method);
  // How many attempts have arrived.
  int attempts(const std::string& method) const;
  // Those that have taken their step, in that order.
  std::vector<Received> received(const std::string& method) const;

 private:
  std::unique_ptr<Service> service_;
};

}  // namespace grpc_retry::testkit

#endif  // GRPC_RETRY_TESTKIT_SCRIPTED_SERVER_H_
