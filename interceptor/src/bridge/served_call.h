#ifndef GRPC_RETRY_SRC_BRIDGE_SERVED_CALL_H_
#define GRPC_RETRY_SRC_BRIDGE_SERVED_CALL_H_

#include <atomic>
#include <memory>

#include "grpc/grpc.h"

namespace grpc_retry::internal {

// A call that this process is serving behind our server interceptor, as the
// calls that its handler makes can find it. Thread-safe.
class ServedCall {
 public:
  // The one whose handler this thread is running, or null.
  static std::shared_ptr<ServedCall> OnThisThread() {
    return handling_ != nullptr ? *handling_ : nullptr;
  }
  // The one whose core call is `call`, or null.
  static std::shared_ptr<ServedCall> Find(const grpc_call* call);

  // Makes Find give `served` for as long as this lives.
  class Listing {
   public:
    Listing(const grpc_call* call, std::shared_ptr<ServedCall> served);
    Listing(const Listing&) = delete;
    Listing& operator=(const Listing&) = delete;
    ~Listing();

   private:
    const grpc_call* const call_;
    const ServedCall* const served_;
  };

  // Makes OnThisThread give `served` for as long as this lives.
  class Handling {
   public:
    explicit Handling(std::shared_ptr<ServedCall> served);
    Handling(const Handling&) = delete;
    Handling& operator=(const Handling&) = delete;
    ~Handling() { handling_ = outer_; }

   private:
    const std::shared_ptr<ServedCall> served_;
    const std::shared_ptr<ServedCall>* const outer_;
  };

  std::atomic<bool> downstream_gave_up{false};

 private:
  static inline thread_local const std::shared_ptr<ServedCall>* handling_ =
      nullptr;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_SERVED_CALL_H_
