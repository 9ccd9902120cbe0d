#include "interceptor/src/base/instant.h"

namespace grpc_retry::internal {

std::atomic<int64_t> Instant::skipped_nanos_{0};

}  // namespace grpc_retry::internal
