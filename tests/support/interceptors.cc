#include "tests/support/interceptors.h"

#include <deque>
#include <mutex>
#include <thread>

namespace grpc_retry::test {
namespace {

using Intercept = std::function<void(ClientRpcInfo&, Ops&)>;

class FunctionFactory final : public Factory {
 public:
  explicit FunctionFactory(Intercept intercept)
      : intercept_(std::make_shared<Intercept>(std::move(intercept))) {}

  grpc::experimental::Interceptor* CreateClientInterceptor(
      ClientRpcInfo* info) override {
    struct Made final : grpc::experimental::Interceptor {
      // Proceeding may let the caller destroy the interceptor and its factory.
      void Intercept(Ops* ops) override {
        (*std::shared_ptr(function))(*info, *ops);
      }
      ClientRpcInfo* info = nullptr;
      std::shared_ptr<const test::Intercept> function;
    };
    if (!*intercept_) return nullptr;
    auto* const made = new Made;
    made->info = info;
    made->function = intercept_;
    return made;
  }

 private:
  const std::shared_ptr<const Intercept> intercept_;
};

// Its thread runs for as long as it has batches.
struct Worker : std::enable_shared_from_this<Worker> {
  void Add(Ops& ops) {
    const std::lock_guard lock(mu);
    batches.push_back(&ops);
    if (std::exchange(running, true)) return;
    std::thread([self = shared_from_this()] { self->Run(); }).detach();
  }
  void Run() {
    const std::lock_guard lock(mu);
    for (; !batches.empty(); batches.pop_front()) batches.front()->Proceed();
    running = false;
  }

  std::mutex mu;
  std::deque<Ops*> batches;
  bool running = false;
};

}  // namespace

std::unique_ptr<Factory> Intercepting(Intercept intercept) {
  return std::make_unique<FunctionFactory>(std::move(intercept));
}

std::unique_ptr<Factory> Spy(std::function<void(Ops&)> see) {
  return Intercepting([see = std::move(see)](ClientRpcInfo&, Ops& ops) {
    see(ops);
    ops.Proceed();
  });
}

std::unique_ptr<Factory> Wrapping(std::unique_ptr<Factory> inner) {
  struct Wrapper final : Factory {
    grpc::experimental::Interceptor* CreateClientInterceptor(
        ClientRpcInfo* info) override {
      return inner->CreateClientInterceptor(info);
    }
    std::unique_ptr<Factory> inner;
  };
  auto wrapper = std::make_unique<Wrapper>();
  wrapper->inner = std::move(inner);
  return wrapper;
}

std::unique_ptr<Factory> Absent() { return Intercepting(nullptr); }

std::unique_ptr<Factory> Locking() {
  return Intercepting(
      [mu = std::make_shared<std::mutex>()](ClientRpcInfo&, Ops& ops) {
        const std::lock_guard lock(*mu);
        ops.Proceed();
      });
}

std::unique_ptr<Factory> Deferring() {
  return Intercepting(
      [worker = std::make_shared<Worker>()](ClientRpcInfo&, Ops& ops) {
        if (!ops.QueryInterceptionHookPoint(Hook::PRE_SEND_CANCEL)) {
          worker->Add(ops);
        }
      });
}

}  // namespace grpc_retry::test
