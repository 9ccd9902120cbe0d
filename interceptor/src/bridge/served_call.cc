#include "interceptor/src/bridge/served_call.h"

#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "interceptor/src/base/mutex.h"

namespace grpc_retry::internal {
namespace {

struct alignas(64) Shard {
  Mutex mu;
  absl::flat_hash_map<const grpc_call*, std::shared_ptr<ServedCall>> calls
      ABSL_GUARDED_BY(mu);
};

Shard& ShardOf(const grpc_call* call) {
  static auto* const shards = new std::array<Shard, 32>;
  // The tables use the low bits of the same hash.
  return (
      *shards)[(absl::Hash<const grpc_call*>()(call) >> 24) % shards->size()];
}

}  // namespace

std::shared_ptr<ServedCall> ServedCall::Find(const grpc_call* call) {
  Shard& shard = ShardOf(call);
  Lock lock(shard.mu);
  const auto found = shard.calls.find(call);
  return found != shard.calls.end() ? found->second : nullptr;
}

ServedCall::Listing::Listing(const grpc_call* call,
                             std::shared_ptr<ServedCall> served)
    : call_(call), served_(served.get()) {
  Shard& shard = ShardOf(call_);
  Lock lock(shard.mu);
  shard.calls[call_] = std::move(served);
}

// An interceptor can outlive its core call, whose address a newer one may have.
ServedCall::Listing::~Listing() {
  Shard& shard = ShardOf(call_);
  Lock lock(shard.mu);
  const auto found = shard.calls.find(call_);
  if (found != shard.calls.end() && found->second.get() == served_) {
    shard.calls.erase(found);
  }
}

ServedCall::Handling::Handling(std::shared_ptr<ServedCall> served)
    : served_(std::move(served)), outer_(std::exchange(handling_, &served_)) {}

}  // namespace grpc_retry::internal
