#include "interceptor/src/transport/spare_channel.h"

namespace grpc_retry::internal {

std::shared_ptr<grpc::Channel> SpareChannel::Get() {
  Lock lock(mu_);
  return channel_;
}

std::shared_ptr<grpc::Channel> SpareChannel::GetOrMake(grpc::Channel& primary) {
  Lock lock(mu_);
  if (channel_ == nullptr && maker_) channel_ = maker_(primary);
  return channel_;
}

void SpareChannel::Drop() {
  std::shared_ptr<grpc::Channel> dropped;  // It dies outside the lock.
  Lock lock(mu_);
  dropped.swap(channel_);
}

}  // namespace grpc_retry::internal
