#ifndef GRPC_RETRY_SRC_BRIDGE_LATER_INTERCEPTORS_H_
#define GRPC_RETRY_SRC_BRIDGE_LATER_INTERCEPTORS_H_

#include <memory>
#include <optional>

#include "interceptor/src/base/mutex.h"
#include "interceptor/src/bridge/grpc_internals.h"

namespace grpc_retry::internal {

// Looks after the interceptors that follow ours, for one call. Thread-safe.
//
// An attempt that is not the caller's own receives bytes, which such an
// interceptor could take for a typed message, so it gets a null pointer. And a
// retry runs on another thread, where an interceptor finds no trace or token in
// its thread-locals, so the headers that it added at first are carried over.
class LaterInterceptors
    : public std::enable_shared_from_this<LaterInterceptors> {
 public:
  // For the caller's own attempt at a call that hedges, since a hedge can start
  // while they are still adding their headers. `ops` is the first batch.
  // Returns null if there are no later interceptors.
  static std::shared_ptr<LaterInterceptors> OfHedgedCall(Ops& ops,
                                                         RpcInfo& info);

  // `chain` has just the later interceptors, of an attempt.
  void Surround(Interceptors& chain);
  // Keeps the first metadata that it is given, and gives any other the headers
  // of that one that it lacks.
  void Carry(Metadata& metadata);

 private:
  class HeaderCarrier;
  // Ends `chain` with an interceptor that calls Carry.
  void Follow(Interceptors& chain);

  Mutex mu_;
  std::optional<Metadata> first_headers_ ABSL_GUARDED_BY(mu_);
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_LATER_INTERCEPTORS_H_
