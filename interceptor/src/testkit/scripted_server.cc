#include "grpc_retry/testkit/scripted_server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/grpcpp.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

struct Step {
  std::optional<grpc::Status> status = std::nullopt;  // Empty to stall.
  std::optional<std::string> reply = std::nullopt;
  std::multimap<std::string, std::string> trailers{};
  int times = 1;
  bool drops_connection = false;
};

namespace {

using Received = testkit::ScriptedServer::Received;

// Such as "127.0.0.1:443" or "ipv4:127.0.0.1:443".
std::string PortIn(const std::string& address) {
  return address.substr(address.rfind(':') + 1);
}

// The port is in the same place in the addresses of both families.
template <typename GetName>
std::string PortOf(int socket, GetName get_name) {
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  const bool has_port =
      get_name(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0 &&
      (address.sin6_family == AF_INET || address.sin6_family == AF_INET6);
  return has_port ? std::to_string(ntohs(address.sin6_port)) : "";
}

// gRPC has no way to close one connection, so this finds its socket.
void DropConnection(const std::string& server, const std::string& client) {
  for (int socket = 0; socket < std::min(getdtablesize(), 1 << 16); ++socket) {
    if (PortOf(socket, getsockname) == PortIn(server) &&
        PortOf(socket, getpeername) == PortIn(client)) {
      shutdown(socket, SHUT_RDWR);
      return;
    }
  }
}

class Player final : public grpc::ServerGenericBidiReactor {
 public:
  // `on_arrival` is told of the attempt just before it takes its step.
  Player(grpc::GenericCallbackServerContext& context, Step step,
         std::function<void(Received)> on_arrival)
      : context_(context),
        step_(std::move(step)),
        on_arrival_(std::move(on_arrival)) {
    for (const auto& [key, value] : step_.trailers)
      context.AddTrailingMetadata(key, value);
    StartRead(&message_);
  }

  void OnReadDone(bool /*ok*/) override {
    Received received;
    for (const auto& [key, value] : context_.client_metadata()) {
      received.metadata.emplace(std::string(key.data(), key.size()),
                                std::string(value.data(), value.size()));
    }
    if (grpc::Slice bytes; message_.DumpToSingleSlice(&bytes).ok()) {
      received.request.assign(bytes.begin(), bytes.end());
    }
    on_arrival_(std::move(received));
    if (!step_.status) return FinishIfCancelledAndRead();
    if (!step_.reply) return Finish(*step_.status);
    const grpc::Slice bytes(*step_.reply);
    message_ = grpc::ByteBuffer(&bytes, 1);
    StartWriteAndFinish(&message_, {}, *step_.status);
  }
  void OnCancel() override {
    if (!step_.status) FinishIfCancelledAndRead();
  }
  void OnDone() override { delete this; }

 private:
  void FinishIfCancelledAndRead() {
    if (++events_ == 2) Finish(grpc::Status::CANCELLED);
  }

  grpc::GenericCallbackServerContext& context_;
  const Step step_;
  const std::function<void(Received)> on_arrival_;
  grpc::ByteBuffer message_;
  std::atomic<int> events_{0};
};

}  // namespace
}  // namespace grpc_retry::internal

namespace grpc_retry::testkit {

using internal::Player;
using internal::Step;

class ScriptedServer::Service final : public grpc::CallbackGenericService {
 public:
  Service() {
    int port = 0;
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("127.0.0.1:0",
                                    grpc::InsecureServerCredentials(), &port)
                  .RegisterCallbackGenericService(this)
                  .BuildAndStart();
    address_ = "127.0.0.1:" + std::to_string(port);
  }
  ~Service() override {
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
  }

  const std::string& address() const { return address_; }

  void Add(const std::string& method, Step step) {
    internal::Lock lock(mu_);
    if (step.times > 0) methods_[method].steps.push_back(std::move(step));
  }

  void AddTrailer(const std::string& method, const std::string& key,
                  const std::string& value) {
    internal::Lock lock(mu_);
    std::deque<Step>& steps = methods_[method].steps;
    if (!steps.empty()) steps.back().trailers.emplace(key, value);
  }

  std::vector<Received> received(const std::string& method) {
    internal::Lock lock(mu_);
    return methods_[method].received;
  }

  int attempts(const std::string& method) {
    internal::Lock lock(mu_);
    return methods_[method].attempts;
  }

 private:
  struct Method {
    std::deque<Step> steps;
    Step last{grpc::Status(grpc::UNIMPLEMENTED, "this method has no script")};
    std::vector<Received> received;
    int attempts = 0;
  };

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    Step step = NextStep(context->method());
    const bool drops = step.drops_connection;
    return new Player(
        *context, std::move(step), [this, context, drops](Received received) {
          {
            internal::Lock lock(mu_);
            methods_[context->method()].received.push_back(std::move(received));
          }
          if (drops) internal::DropConnection(address_, context->peer());
        });
  }

  Step NextStep(const std::string& name) {
    internal::Lock lock(mu_);
    Method& method = methods_[name];
    ++method.attempts;
    if (!method.steps.empty()) {
      method.last = method.steps.front();
      if (--method.steps.front().times == 0) method.steps.pop_front();
    }
    return method.last;
  }

  internal::Mutex mu_;
  std::map<std::string, Method> methods_ ABSL_GUARDED_BY(mu_);
  std::string address_;
  std::unique_ptr<grpc::Server> server_;
};

using Script = ScriptedServer::Script;

Script::Script(Service& service, std::string method)
    : service_(&service), method_(std::move(method)) {}

Script& Script::Fail(grpc::StatusCode code, int times) {
  return Fail(grpc::Status(code, "scripted failure"), times);
}

Script& Script::Fail(const grpc::Status& status, int times) {
  service_->Add(method_, {status, std::nullopt, {}, times});
  return *this;
}

Script& Script::PushBack(grpc::StatusCode code, absl::Duration delay) {
  const int64_t milliseconds =
      delay < absl::ZeroDuration() ? -1 : absl::ToInt64Milliseconds(delay);
  return Fail(grpc::Status(code, "scripted pushback"))
      .WithTrailer("grpc-retry-pushback-ms", std::to_string(milliseconds));
}

Script& Script::Stall() {
  service_->Add(method_, {});
  return *this;
}

Script& Script::Answer(const google::protobuf::MessageLite& reply) {
  service_->Add(method_, {grpc::Status::OK, reply.SerializeAsString()});
  return *this;
}

Script& Script::DropConnection() {
  Step step;
  step.drops_connection = true;
  service_->Add(method_, step);
  return *this;
}

Script& Script::WithTrailer(const std::string& key, const std::string& value) {
  service_->AddTrailer(method_, key, value);
  return *this;
}

ScriptedServer::ScriptedServer() : service_(std::make_unique<Service>()) {}

ScriptedServer::~ScriptedServer() = default;

const std::string& ScriptedServer::address() const {
  return service_->address();
}

Script ScriptedServer::On(const std::string& method) {
  return {*service_, method};
}

std::vector<ScriptedServer::Received> ScriptedServer::received(
    const std::string& method) const {
  return service_->received(method);
}

int ScriptedServer::attempts(const std::string& method) const {
  return service_->attempts(method);
}

}  // namespace grpc_retry::testkit
