#ifndef GRPC_RETRY_SRC_TRANSPORT_SPARE_CHANNEL_H_
#define GRPC_RETRY_SRC_TRANSPORT_SPARE_CHANNEL_H_

#include <functional>
#include <memory>
#include <utility>

#include "grpcpp/channel.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/transport/connection_state.h"

namespace grpc_retry::internal {

// A second channel to the primary's target, with connections of its own. It is
// made when it is first needed. Thread-safe.
class SpareChannel {
 public:
  // Returns null if `primary` must have no spare.
  using Maker =
      std::function<std::shared_ptr<grpc::Channel>(grpc::Channel& primary)>;

  // `maker` is empty for a channel that someone else made.
  explicit SpareChannel(Maker maker) : maker_(std::move(maker)) {}

  // Null if there is none at present.
  std::shared_ptr<grpc::Channel> Get();
  // Null if there can be none.
  std::shared_ptr<grpc::Channel> GetOrMake(grpc::Channel& primary);
  // Attempts that are on the spare keep it until they end.
  void Drop();
  ConnectionState& state() { return state_; }

 private:
  const Maker maker_;
  ConnectionState state_;
  Mutex mu_;
  std::shared_ptr<grpc::Channel> channel_ ABSL_GUARDED_BY(mu_);
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_TRANSPORT_SPARE_CHANNEL_H_
