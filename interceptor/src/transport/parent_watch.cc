#include "interceptor/src/transport/parent_watch.h"

#include <memory>
#include <utility>

namespace grpc_retry::internal {
namespace {

// One more child of the parent, which sends nothing and so ends only with it.
// It owns itself until it has ended.
struct SilentChild final : EventLoop::Tag {
  explicit SilentChild(CallScheduler& call)
      : Tag(call.channel()),
        lease(call.loop(), EventLoop::Lease::Purpose::kWaiting) {}

  void OnEvent(bool /*ok*/) override {
    const std::shared_ptr<SilentChild> last = std::move(self);
    trigger();
  }

  const EventLoop::Lease lease;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  grpc::Status status;
  Task trigger;
  std::shared_ptr<SilentChild> self;
};

class ParentWatch final : public Registration {
 public:
  ParentWatch(AttemptFactory& factory, CallScheduler& call,
              std::function<void(grpc::StatusCode)> task)
      : child_(std::make_shared<SilentChild>(call)),
        task_(std::make_shared<Task>(
            [child = child_.get(), task = std::move(task)] {
              task(child->status.error_code());
            })) {
    SilentChild& child = *child_;
    child.self = child_;
    child.trigger = call.NewTrigger(task_);
    factory.Configure(child.context);
    child.context.set_initial_metadata_corked(true);
    child.stream = factory.PrepareUnseen(child.context, call.loop().queue());
    child.stream->StartCall(nullptr);
    child.stream->Finish(&child.status, static_cast<EventLoop::Tag*>(&child));
  }
  ~ParentWatch() override { child_->context.TryCancel(); }

 private:
  const std::shared_ptr<SilentChild> child_;
  const std::shared_ptr<Task> task_;
};

}  // namespace

Watch WatchParent(AttemptFactory& factory, CallScheduler& call,
                  std::function<void(grpc::StatusCode)> task) {
  return std::make_unique<ParentWatch>(factory, call, std::move(task));
}

}  // namespace grpc_retry::internal
