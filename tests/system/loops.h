// What a test can tell of the library's own threads.
#ifndef GRPC_RETRY_TESTS_SYSTEM_LOOPS_H_
#define GRPC_RETRY_TESTS_SYSTEM_LOOPS_H_

#include "interceptor/src/transport/loop_pool.h"
#include "tests/calls/common.h"

namespace grpc_retry::test {

// Waits until every timer that is due, or falls due within `margin`, has run.
inline void AwaitLoopsAtRest(absl::Duration margin = absl::ZeroDuration()) {
  Await(
      [margin] {
        return internal::NextWorkOfLoops() > internal::Instant::Now() + margin;
      },
      "the loops to rest");
}

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SYSTEM_LOOPS_H_
