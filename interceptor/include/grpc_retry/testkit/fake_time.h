// Fake time for channels, so that a test of a long delay takes milliseconds.
//
//   testkit::SkipWaits skip;
//   grpc::Status status = stub->Get(&context, request, &reply);
//
// There is one such time for all the channels of the process. It runs on with
// the real clock too, and never goes back. gRPC keeps to real time: an attempt
// in flight does not meet the call's deadline any sooner.
#ifndef GRPC_RETRY_TESTKIT_FAKE_TIME_H_
#define GRPC_RETRY_TESTKIT_FAKE_TIME_H_

#include <thread>

#include "absl/time/time.h"
#include "grpc_retry/clock.h"

namespace grpc_retry::testkit {

// Moves the time ahead, by at most a year. Use it to make a hedge or an attempt
// timeout due, once the server has the attempt, or to age a breaker or a
// budget. What falls due happens soon after, on the library's threads.
void AdvanceTime(absl::Duration time);

// While this lives, time jumps ahead whenever every call of the process is in
// backoff or held, and no channel of theirs is in the middle of connecting.
class SkipWaits {
 public:
  SkipWaits();
  SkipWaits(const SkipWaits&) = delete;
  SkipWaits& operator=(const SkipWaits&) = delete;
  ~SkipWaits();

 private:
  const Cancellation stop_;
  std::thread thread_;
};

}  // namespace grpc_retry::testkit

#endif  // GRPC_RETRY_TESTKIT_FAKE_TIME_H_
