#ifndef GRPC_RETRY_TESTS_SIM_RANDOM_CALLER_H_
#define GRPC_RETRY_TESTS_SIM_RANDOM_CALLER_H_

#include "interceptor/src/call/caller.h"
#include "interceptor/src/sim/fake_scheduler.h"
#include "tests/sim/call_setup.h"

namespace grpc_retry::sim {

// Uses one call in any way that gRPC's stubs allow. Its reader and its writer
// each keep their own pace.
class RandomCaller {
 public:
  class Stub {
   public:
    virtual void Start(internal::Request request) = 0;
    virtual void Receive(const internal::Batch& batch) = 0;
    virtual void Send(const internal::Batch& batch, internal::Write write) = 0;
    virtual void Cancel() = 0;

   protected:
    ~Stub() = default;
  };

  RandomCaller(FakeScheduler& scheduler, const CallSetup& setup, Stub& stub)
      : scheduler_(scheduler),
        random_(scheduler.world().random()),
        setup_(setup),
        stub_(stub) {}

  void Begin();
  // Sends the metadata only after it has asked to receive.
  void BeginCorked();
  void CancelAfter(absl::Duration delay);

  void OnReceived(const internal::Batch& batch, bool got_message);
  void OnWritten(bool ok);
  bool is_waiting() const { return batches_ > 0; }

 private:
  void Prepare();
  void Start();
  void StartReading();
  void ReadNext();
  void Receive(internal::Batch batch);
  void WriteNext();

  FakeScheduler& scheduler_;
  Random& random_;
  const CallSetup& setup_;
  Stub& stub_;

  int batches_ = 0;
  bool abandoned_ = false;
  bool asked_for_headers_ = false;
  bool asked_for_status_ = false;
  absl::Duration read_pause_;
  absl::Duration write_pause_;
  int messages_to_write_ = 0;
  int written_ = 0;
  bool large_writes_ = false;
  bool closed_ = false;
};

}  // namespace grpc_retry::sim

#endif  // GRPC_RETRY_TESTS_SIM_RANDOM_CALLER_H_
