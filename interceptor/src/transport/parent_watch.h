// Interceptors are not told when the parent of a call ends, and an inherited
// deadline has no getter. A silent child call finds it out.
#ifndef GRPC_RETRY_SRC_TRANSPORT_PARENT_WATCH_H_
#define GRPC_RETRY_SRC_TRANSPORT_PARENT_WATCH_H_

#include <functional>

#include "interceptor/src/transport/attempt_factory.h"
#include "interceptor/src/transport/call_scheduler.h"

namespace grpc_retry::internal {

// As Transport::WhenParentEnds, for a call that has a parent.
Watch WatchParent(AttemptFactory& factory, CallScheduler& call,
                  std::function<void(grpc::StatusCode)> task);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_PARENT_WATCH_H_
