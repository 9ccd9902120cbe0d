// std::mutex with thread-safety annotations. absl::Mutex is not used because no
// spelling of its lock compiles without a warning on every supported Abseil,
// and because ThreadSanitizer cannot see into an installed one.
#ifndef GRPC_RETRY_SRC_BASE_MUTEX_H_
#define GRPC_RETRY_SRC_BASE_MUTEX_H_

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace grpc_retry::internal {

class ABSL_LOCKABLE Mutex : public std::mutex {};

class ABSL_SCOPED_LOCKABLE Lock : public std::unique_lock<std::mutex> {
 public:
  explicit Lock(Mutex& mu) ABSL_EXCLUSIVE_LOCK_FUNCTION(mu) : unique_lock(mu) {}
  ~Lock() ABSL_UNLOCK_FUNCTION() = default;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BASE_MUTEX_H_
