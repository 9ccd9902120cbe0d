#ifndef GRPC_RETRY_SRC_OPTIONS_TALLIES_H_
#define GRPC_RETRY_SRC_OPTIONS_TALLIES_H_

#include <atomic>
#include <map>
#include <string>

#include "grpc_retry/counters.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/base/per_method.h"

namespace grpc_retry::internal {

// What a Counters holds. Thread-safe.
class Tallies {
 public:
  // A whole call of one attempt. It takes no lock.
  void AddPlainSuccess(absl::string_view method) {
    methods_[method].plain_successes.fetch_add(1, std::memory_order_relaxed);
  }

  // Calls `add(MethodCounts&)`.
  template <typename Add>
  void Update(absl::string_view method, Add add) {
    Tally& tally = methods_[method];
    Lock lock(tally.mu);
    add(tally.counts);
  }
  // All but its attempts.
  void AddCall(absl::string_view method, const CallSummary& call);

  std::map<std::string, MethodCounts> Snapshot();

 private:
  struct Tally {
    std::atomic<int64_t> plain_successes{0};
    Mutex mu;
    MethodCounts counts ABSL_GUARDED_BY(mu);
  };

  PerMethod<Tally> methods_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_TALLIES_H_
