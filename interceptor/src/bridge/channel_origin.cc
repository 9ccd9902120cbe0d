#include "interceptor/src/bridge/channel_origin.h"

#include <string>
#include <utility>

namespace grpc_retry::internal {
namespace {

// Marks the attempt that this thread is creating.
class Creating {
 public:
  Creating(const Factory* factory, const grpc::ClientContext& context)
      : factory_(factory), context_(&context) {
    current = this;
  }
  ~Creating() { current = nullptr; }

  static bool Is(const Factory* factory, const grpc::ClientContext* context) {
    return current != nullptr && current->factory_ == factory &&
           current->context_ == context;
  }

 private:
  static inline thread_local const Creating* current = nullptr;

  const Factory* const factory_;
  const grpc::ClientContext* const context_;
};

class ChannelOrigin final : public Origin {
 public:
  ChannelOrigin(Ops& ops, grpc::experimental::ClientRpcInfo& info,
                const Factory* factory, absl::string_view method)
      : channel_(
            static_cast<grpc::Channel*>(info.channel())->shared_from_this()),
        rest_(ChannelAfter(ops, factory)),
        factory_(factory),
        method_(method),
        settings_(*info.client_context()) {}

  grpc::Channel& channel() override { return *channel_; }
  bool has_parent() const override { return settings_.has_parent(); }

  void Configure(grpc::ClientContext& context) const override {
    settings_.ApplyTo(context);
  }

  std::unique_ptr<grpc::GenericClientAsyncResponseReader> PrepareUnary(
      grpc::ClientContext& context, const grpc::ByteBuffer& request,
      grpc::CompletionQueue* queue) override {
    const Creating creating(factory_, context);
    return grpc::GenericStub(rest_).PrepareUnaryCall(&context, method_, request,
                                                     queue);
  }

  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareStream(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) override {
    const Creating creating(factory_, context);
    return grpc::GenericStub(rest_).PrepareCall(&context, method_, queue);
  }

  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> PrepareUnseen(
      grpc::ClientContext& context, grpc::CompletionQueue* queue) override {
    bare_ = WithoutInterceptors(*rest_);
    return grpc::GenericStub(bare_).PrepareCall(&context, method_, queue);
  }

  bool IsTrailersOnly(grpc::ClientContext& context) const override {
    return internal::IsTrailersOnly(context);
  }

 private:
  const std::shared_ptr<grpc::Channel> channel_;
  // On gRPC 1.83 a stream keeps a raw pointer to the channel that made it.
  const std::shared_ptr<grpc::ChannelInterface> rest_;
  std::shared_ptr<grpc::ChannelInterface> bare_;
  const Factory* const factory_;
  const std::string method_;
  const ContextSettings settings_;
};

}  // namespace

std::unique_ptr<Origin> NewOrigin(Ops& ops,
                                  grpc::experimental::ClientRpcInfo& info,
                                  const Factory* factory,
                                  absl::string_view method) {
  return std::make_unique<ChannelOrigin>(ops, info, factory, method);
}

[[gnu::hot]] bool IsOwnAttempt(const Factory* factory,
                               grpc::experimental::ClientRpcInfo& info) {
  return Creating::Is(factory, info.client_context());
}

}  // namespace grpc_retry::internal
