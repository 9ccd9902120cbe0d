#include "interceptor/src/bridge/retry_interceptor.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "grpc_retry/call_scope.h"
#include "interceptor/src/bridge/lazy_call.h"
#include "interceptor/src/bridge/own_unary.h"

namespace grpc_retry::internal {
namespace {

// Known once the first interceptor has been made.
std::atomic<uintptr_t> our_class{0};

// The context owns this, and through it a share of the call.
class RetryInterceptor final : public Interceptor {
 public:
  [[gnu::hot]] RetryInterceptor(RpcInfo& info, ChannelLink& link,
                                CallConfig&& config)
      : precedes_global_(link.HasForeignGlobal() &&
                         !ChannelLink::IsAttempt(info) && IsFirstOfOurs(info)),
        call_(info, link, std::move(config)) {
    if (info.type() == RpcInfo::Type::UNARY) return;
    // Two threads may each bring a stream's first batch.
    call_.Build();
    ExpectHijacker(info,
                   InterceptorsOf(info).size() + (precedes_global_ ? 1 : 0));
  }

  [[gnu::hot]] void Intercept(Ops* ops) override {
    if (Has(*ops, Hook::PRE_SEND_CANCEL)) return call_.Cancel();
    switch (PassOf(*ops)) {
      case Pass::kDown:
        if (precedes_global_ && YieldToGlobal(*ops)) return;
        return OnDown(*ops);
      case Pass::kHijacked:
        return;  // The frame that hijacked the batch carries on.
      case Pass::kUp:
        return own_unary_ ? own_unary_->OnUp() : call_.built()->OnUp(*ops);
    }
  }

  const CallSummary* failure() const {
    return call_.built() != nullptr ? call_.built()->failure() : nullptr;
  }

 private:
  void OnDown(Ops& ops) {
    if (InterceptedCall* const call = call_.built()) return call->OnDown(ops);
    if (call_.retry().is_timed()) call_.retry().NoteSending(Instant::Now());
    const FirstAttempt first =
        ChooseFirstAttempt(ops, call_.info(), call_.link(), call_.retry());
    if (first == FirstAttempt::kOwnUnary) {
      return own_unary_.emplace(call_, ops).SendDown();
    }
    InterceptedCall& call = call_.Build();
    call.Begin(ops, first);
    call.OnDown(ops);
  }

  bool IsFirstOfOurs(RpcInfo& info) const {
    const Interceptors& earlier = InterceptorsOf(info);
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
    Interceptor& due = *InterceptorsOf(call_.info())[place];
    if (&due == this) return false;
    due.Intercept(&ops);
    return true;
  }

  const bool precedes_global_;
  std::once_flag moved_global_;
  LazyCall call_;
  std::optional<OwnUnary> own_unary_;
};

}  // namespace

[[gnu::hot]] std::unique_ptr<Interceptor> NewInterceptor(RpcInfo& info,
                                                         ChannelLink& link,
                                                         CallConfig&& config) {
  auto made = std::make_unique<RetryInterceptor>(info, link, std::move(config));
  if (our_class.load(std::memory_order_relaxed) == 0)
    our_class = ClassOf(*made);
  return made;
}

bool IsRetryInterceptor(const Interceptor& interceptor) {
  return ClassOf(interceptor) == our_class.load(std::memory_order_relaxed);
}

}  // namespace grpc_retry::internal

namespace grpc_retry {

std::optional<CallSummary> SummaryOf(const grpc::ClientContext& context) {
  using internal::RetryInterceptor;
  // gRPC's accessors are not const, but nothing here changes the context.
  auto& info = internal::RpcInfoOf(const_cast<grpc::ClientContext&>(context));
  for (const auto& each : internal::InterceptorsOf(info)) {
    if (!internal::IsRetryInterceptor(*each)) continue;
    const CallSummary* failure =
        static_cast<RetryInterceptor&>(*each).failure();
    if (failure != nullptr) return *failure;
  }
  return std::nullopt;
}

}  // namespace grpc_retry
