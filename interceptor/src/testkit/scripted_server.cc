#include "grpc_retry/testkit/scripted_server.h"

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/grpcpp.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {

struct Step {
  std::optional<grpc::Status> status;  // Empty to stall.
  std::optional<std::string> reply;
  std::optional<int64_t> pushback_ms;
  int times = 1;
};

class Player final : public grpc::ServerGenericBidiReactor {
 public:
  Player(grpc::GenericCallbackServerContext& context, Step step)
      : step_(std::move(step)) {
    if (step_.pushback_ms) {
      context.AddTrailingMetadata("grpc-retry-pushback-ms",
                                  std::to_string(*step_.pushback_ms));
    }
    if (step_.status) StartRead(&message_);
  }

  void OnReadDone(bool /*ok*/) override {
    if (!step_.reply) return Finish(*step_.status);
    const grpc::Slice bytes(*step_.reply);
    message_ = grpc::ByteBuffer(&bytes, 1);
    StartWriteAndFinish(&message_, {}, *step_.status);
  }
  void OnCancel() override {
    if (!step_.status) Finish(grpc::Status::CANCELLED);
  }
  void OnDone() override { delete this; }

 private:
  const Step step_;
  grpc::ByteBuffer message_;
};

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

  int attempts(const std::string& method) {
    internal::Lock lock(mu_);
    return methods_[method].attempts;
  }

 private:
  struct Method {
    std::deque<Step> steps;
    Step last{grpc::Status(grpc::UNIMPLEMENTED, "this method has no script"),
              std::nullopt, std::nullopt};
    int attempts = 0;
  };

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    return new Player(*context, NextStep(context->method()));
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
  service_->Add(method_, {status, std::nullopt, std::nullopt, times});
  return *this;
}

Script& Script::PushBack(grpc::StatusCode code, absl::Duration delay) {
  const int64_t milliseconds =
      delay < absl::ZeroDuration() ? -1 : absl::ToInt64Milliseconds(delay);
  service_->Add(method_, {grpc::Status(code, "scripted pushback"), std::nullopt,
                          milliseconds});
  return *this;
}

Script& Script::Stall() {
  service_->Add(method_, {});
  return *this;
}

Script& Script::Answer(const google::protobuf::MessageLite& reply) {
  service_->Add(method_,
                {grpc::Status::OK, reply.SerializeAsString(), std::nullopt});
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

int ScriptedServer::attempts(const std::string& method) const {
  return service_->attempts(method);
}

}  // namespace grpc_retry::testkit
