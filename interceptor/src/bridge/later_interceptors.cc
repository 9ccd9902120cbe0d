#include "interceptor/src/bridge/later_interceptors.h"

#include <utility>

namespace grpc_retry::internal {
namespace {

class MessageHider final : public Interceptor {
  void Intercept(Ops* ops) override {
    if (!Has(*ops, Hook::PRE_SEND_CANCEL) && PassOf(*ops) == Pass::kDown) {
      HideReceivedMessage(*ops);
    }
    ops->Proceed();
  }
};

}  // namespace

class LaterInterceptors::HeaderCarrier final : public Interceptor {
 public:
  explicit HeaderCarrier(std::shared_ptr<LaterInterceptors> call)
      : call_(std::move(call)) {}

  void Intercept(Ops* ops) override {
    if (Has(*ops, Hook::PRE_SEND_INITIAL_METADATA)) {
      call_->Carry(*ops->GetSendInitialMetadata());
    }
    ops->Proceed();
  }

 private:
  const std::shared_ptr<LaterInterceptors> call_;
};

std::shared_ptr<LaterInterceptors> LaterInterceptors::OfHedgedCall(
    Ops& ops, RpcInfo& info) {
  if (PlaceOf(ops) > 0 || InterceptorsOf(info).size() == 1) return nullptr;
  auto later = std::make_shared<LaterInterceptors>();
  EditChain(ops, [&](Interceptors& chain) { later->Follow(chain); });
  return later;
}

void LaterInterceptors::Follow(Interceptors& chain) {
  chain.push_back(std::make_unique<HeaderCarrier>(shared_from_this()));
}

void LaterInterceptors::Surround(Interceptors& chain) {
  if (chain.empty()) return;
  chain.insert(chain.begin(), std::make_unique<MessageHider>());
  Follow(chain);
}

void LaterInterceptors::Carry(Metadata& metadata) {
  Lock lock(mu_);
  if (!first_headers_) {
    first_headers_ = metadata;
    first_headers_->erase("grpc-timeout");
    return;
  }
  Metadata missing;
  for (const auto& header : *first_headers_) {
    if (metadata.count(header.first) == 0) missing.insert(header);
  }
  metadata.merge(missing);
}

}  // namespace grpc_retry::internal
