#include "interceptor/src/bridge/retry_interceptor.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "interceptor/src/bridge/intercepted_call.h"

namespace grpc_retry::internal {
namespace {

// The context owns this, and through it a share of the call.
class RetryInterceptor final : public Interceptor {
 public:
  [[gnu::hot]] RetryInterceptor(RpcInfo& info, ChannelLink& link,
                                CallConfig&& config)
      : info_(info),
        call_(std::make_shared<InterceptedCall>(info, link, std::move(config))),
        precedes_global_(GlobalFactory() != nullptr && !link.IsGlobal() &&
                         !ChannelLink::IsAttempt(info) && IsFirstOfOurs()) {}
  [[gnu::hot]] ~RetryInterceptor() override { call_->Abandon(); }

  [[gnu::hot]] void Intercept(Ops* ops) override {
    if (Has(*ops, Hook::PRE_SEND_CANCEL)) return call_->Cancel();
    switch (PassOf(*ops)) {
      case Pass::kDown:
        if (precedes_global_ && YieldToGlobal(*ops)) return;
        return call_->OnDown(*ops);
      case Pass::kHijacked:
        return;  // The frame that hijacked the batch carries on.
      case Pass::kUp:
        return call_->OnUp(*ops);
    }
  }

 private:
  bool IsFirstOfOurs() const {
    const Interceptors& earlier = InterceptorsOf(info_);
    return std::none_of(earlier.begin(), earlier.end(), [&](const auto& each) {
      return HaveSameClass(*each, *this);
    });
  }

  // gRPC puts a global interceptor last, and its user has no say in that. It
  // moves to just before ours, where it sees the call once, with typed
  // messages. Returns whether `ops` was given to it.
  bool YieldToGlobal(Ops& ops) {
    const size_t place = PlaceOf(ops);
    std::call_once(moved_global_, [&] {
      // Swaps leave no place empty for another thread to find.
      EditChain(ops, [&](Interceptors& chain) {
        for (size_t i = chain.size() - 1; i > place; --i) {
          chain[i].swap(chain[i - 1]);
        }
      });
    });
    Interceptor& due = *InterceptorsOf(info_)[place];
    if (&due == this) return false;
    due.Intercept(&ops);
    return true;
  }

  RpcInfo& info_;
  const std::shared_ptr<InterceptedCall> call_;
  const bool precedes_global_;
  std::once_flag moved_global_;
};

}  // namespace

[[gnu::hot]] std::unique_ptr<Interceptor> NewInterceptor(RpcInfo& info,
                                                         ChannelLink& link,
                                                         CallConfig&& config) {
  return std::make_unique<RetryInterceptor>(info, link, std::move(config));
}

}  // namespace grpc_retry::internal
