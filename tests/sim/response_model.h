#ifndef GRPC_RETRY_TESTS_SIM_RESPONSE_MODEL_H_
#define GRPC_RETRY_TESTS_SIM_RESPONSE_MODEL_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "grpc_retry/policy.h"
#include "interceptor/src/call/caller.h"
#include "interceptor/src/sim/fake_scheduler.h"
#include "tests/sim/payload.h"

namespace grpc_retry::sim {

// How a call must end.
struct Ending {
  grpc::StatusCode code;
  StopReason reason;
  int attempt;  // Whose status the caller gets. 0 if the call made it up.
};

// Checks that the caller's batches get what the server sent, once and in order.
class ResponseModel {
 public:
  explicit ResponseModel(FakeScheduler& scheduler) : scheduler_(scheduler) {}

  void OnBatch(const internal::Batch& batch);
  bool wants_headers_alone() const { return (waiting_ & kHeaders) != 0; }

  // The first attempt that this is told of is the one whose headers count.
  void ShareHeadersOf(int attempt);
  void Push(const Payload& message);
  void DropMessages();
  size_t unread() const { return messages_.size() - read_; }
  bool is_full() const { return unread() >= 64 || unread_bytes_ >= 1 << 20; }

  void OnDelivered(const internal::Batch& batch,
                   const internal::Answer& answer);
  // Checks the batches that an event completed. `ending` is null unless the
  // call is done.
  void CheckDeliveries(const Ending* ending);

 private:
  // The caller has at most one batch of each sort.
  enum Sort { kHeaders = 1, kMessage = 2, kStatus = 4 };
  struct Delivery {
    Sort sort;
    bool lacks_message;
    std::optional<int> headers_of;
    grpc::StatusCode code;
    int status_of;
  };

  static Sort SortOf(const internal::Batch& batch);

  FakeScheduler& scheduler_;
  int waiting_ = 0;
  int headers_of_ = 0;
  std::vector<Payload> messages_;
  size_t read_ = 0;
  size_t unread_bytes_ = 0;
  absl::InlinedVector<Delivery, 3> deliveries_;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_RESPONSE_MODEL_H_
