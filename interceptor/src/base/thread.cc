#include "interceptor/src/base/thread.h"

#include <pthread.h>
#include <memory>
#include <utility>

namespace grpc_retry::internal {

// std::thread can report a failure only by throwing.
bool StartThread(std::function<void()> task) {
  using Task = std::function<void()>;
  const auto run = [](void* argument) -> void* {
    const std::unique_ptr<Task> owned(static_cast<Task*>(argument));
    (*owned)();
    return nullptr;
  };
  auto* const argument = new Task(std::move(task));
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, run, argument) != 0) {
    delete argument;
    return false;
  }
  pthread_detach(thread);
  return true;
}

}  // namespace grpc_retry::internal
