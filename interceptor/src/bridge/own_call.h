#ifndef GRPC_RETRY_SRC_BRIDGE_OWN_CALL_H_
#define GRPC_RETRY_SRC_BRIDGE_OWN_CALL_H_

#include "interceptor/src/bridge/grpc_internals.h"
#include "interceptor/src/call/transport.h"

namespace grpc_retry::internal {

// A first attempt that is the caller's own call: its batches go to the server
// as on a bare channel. This is what the two kinds of them share.
class OwnCall : public OwnAttempt {
 public:
  void Cancel() final;
  void Expire() final;
  std::string Peer(const grpc::Status& status) override;

 protected:
  explicit OwnCall(RpcInfo& info) : info_(info) {}

  grpc::ClientContext& context() const { return *info_.client_context(); }
  AttemptResult ResultOf(grpc::Status& status) const;

  RpcInfo& info_;

 private:
  // The core call, whenever the attempt can be cancelled.
  virtual grpc_call* core() const = 0;
  // The channel that it is on.
  virtual grpc::Channel& channel() const { return ChannelOf(info_); }
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BRIDGE_OWN_CALL_H_
