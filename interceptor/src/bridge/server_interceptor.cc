#include <optional>

#include "grpc_retry/server.h"
#include "grpcpp/server_context.h"
#include "interceptor/src/bridge/grpc_internals.h"
#include "interceptor/src/bridge/served_call.h"
#include "interceptor/src/call/server_hint.h"

namespace grpc_retry {
namespace internal {
namespace {

class ServerInterceptor final : public Interceptor {
 public:
  explicit ServerInterceptor(grpc::experimental::ServerRpcInfo& info)
      : info_(info) {}

  void Intercept(Ops* ops) override {
    if (Has(*ops, Hook::POST_RECV_INITIAL_METADATA)) {
      listing_.emplace(info_.server_context()->c_call(), served_);
      // A blocking or callback handler runs inside this Proceed.
      const ServedCall::Handling handling(served_);
      return ops->Proceed();
    }
    if (Has(*ops, Hook::PRE_SEND_STATUS) && served_->downstream_gave_up &&
        !ops->GetSendStatus().ok()) {
      Metadata& trailers = *ops->GetSendTrailingMetadata();
      if (trailers.count(kPushbackKey) == 0)
        trailers.emplace(kPushbackKey, "-1");
    }
    ops->Proceed();
  }

 private:
  grpc::experimental::ServerRpcInfo& info_;
  const std::shared_ptr<ServedCall> served_ = std::make_shared<ServedCall>();
  std::optional<ServedCall::Listing> listing_;
};

class ServerFactory final
    : public grpc::experimental::ServerInterceptorFactoryInterface {
  Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* info) override {
    return new ServerInterceptor(*info);
  }
};

}  // namespace
}  // namespace internal

std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>
NewServerInterceptorFactory() {
  return std::make_unique<internal::ServerFactory>();
}

}  // namespace grpc_retry
