#include "interceptor/src/bridge/retry_factory.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "absl/algorithm/container.h"
#include "interceptor/src/base/target_name.h"
#include "interceptor/src/bridge/per_channel.h"
#include "interceptor/src/bridge/retry_interceptor.h"
#include "interceptor/src/config/built_in_retry.h"
#include "interceptor/src/options/channel_list.h"
#include "interceptor/src/options/near_misses.h"
#include "interceptor/src/options/publisher.h"

namespace grpc_retry::internal {
namespace {

// gRPC lets no global factory decline a call.
class Bystander final : public Interceptor {
  void Intercept(Ops* ops) override { ops->Proceed(); }
};

// One channel's rules, and what its calls share.
class RetryingChannel {
 public:
  RetryingChannel(const Factory& factory, const LiveOptions& options,
                  ChannelSetup setup, ChannelLink::Origin origin)
      : source_(Publisher::Of(options).Subscribe(std::move(setup))),
        reach_(GrpcReach()),
        link_(factory, std::move(origin)) {}

  const ChannelLink& link() const { return link_; }

  // A factory is made before its channel. Only the first use counts.
  void Meet(grpc::Channel& channel) {
    std::call_once(meeting_, [&] {
      const std::string target = TargetOf(channel);
      const auto state = source_->Current()->state;
      state->target = CanConnect(channel) ? CanonicalTarget(target) : target;
      if (state->setup.grpc_may_retry && CanConnect(channel)) {
        state->grpc_retries = NewBuiltInRetryTest(channel.weak_from_this());
      }
      AddToChannelList({&channel, channel.weak_from_this(), state});
      has_met_.store(true, std::memory_order_release);
    });
  }

  // Null if the call is to be left alone.
  [[gnu::hot]] Interceptor* Intercept(RpcInfo& info) {
    if (reach_ == Reach::kNone) return nullptr;
    if (!has_met_.load(std::memory_order_acquire)) Meet(ChannelOf(info));
    const absl::string_view method = info.method();
    std::shared_ptr<const ChannelRules> channel = source_->Current();
    near_misses_.Report(*channel->settings, method);
    std::shared_ptr<ScopeState> scope = TakeScope(*info.client_context());
    if (scope != nullptr && !scope->Claim()) scope.reset();
    const Rule* rule = scope != nullptr && scope->rule()
                           ? &*scope->rule()
                           : channel->settings->FindRule(method);
    Tracer* const tracer = channel->settings->audience.tracer.get();
    const bool is_covered = rule != nullptr || channel->covers_every_call();
    if (rule == nullptr && (is_covered || tracer != nullptr)) {
      rule = &NoRule();
    } else if (rule == nullptr) {
      if (scope == nullptr) return nullptr;
      rule = &NoRule();
      channel.reset();
    }
    CallConfig config{std::move(channel),
                      std::move(scope),
                      rule,
                      {method.begin(), method.end()}};
    if (tracer != nullptr) {
      config.trace = StartTrace(*tracer, info);
      config.is_only_traced = !is_covered;
    }
    return NewInterceptor(info, link_, std::move(config)).release();
  }

 private:
  // gRPC's plugin cannot be asked whether it traces a channel. But if it does,
  // it starts a span as each core call is made, even one that is never sent.
  std::unique_ptr<CallTrace> StartTrace(Tracer& tracer, RpcInfo& info) {
    std::call_once(asked_who_traces_, [&] {
      if (tracer.IsTracing(
              [&] { MakeUnsentCall(ChannelOf(info), info.method()); }))
        attempt_spans_ = CallTrace::AttemptSpans::kGrpcs;
    });
    return std::make_unique<CallTrace>(tracer, attempt_spans_, info.method(),
                                       MetadataOf(*info.client_context()));
  }

  const std::shared_ptr<RuleSource> source_;
  const Reach reach_;
  std::atomic<bool> has_met_{false};  // Cheaper to ask than `meeting_`.
  ChannelLink link_;
  std::once_flag meeting_;
  NearMisses near_misses_;
  std::once_flag asked_who_traces_;
  CallTrace::AttemptSpans attempt_spans_ = CallTrace::AttemptSpans::kOurs;
};

bool HasOwnInterceptor(RpcInfo& info) {
  static const Bystander* const bystander = new Bystander;
  return absl::c_any_of(
      InterceptorsOf(info), [](const std::unique_ptr<Interceptor>& each) {
        return IsRetryInterceptor(*each) || HaveSameClass(*each, *bystander);
      });
}

class RetryFactory final : public Factory {
 public:
  // A guest is on a channel that someone else made.
  enum class Role { kOwner, kGuest };

  RetryFactory(const LiveOptions& options, Role role, ChannelSetup setup,
               ChannelLink::Origin origin)
      : options_(options),
        role_(role),
        own_(*this, options, std::move(setup), std::move(origin)) {}

  void Meet(grpc::Channel& channel) { own_.Meet(channel); }

  bool HasPeerOn(grpc::Channel& channel) const {
    return absl::c_any_of(FactoriesOf(channel), [&](const auto& each) {
      return HaveSameClass(*each, *this);
    });
  }

  [[gnu::hot]] Interceptor* CreateClientInterceptor(RpcInfo* info) override {
    const Factory* const global = GlobalFactory();
    if (global == this) return AsGlobal(*info);
    if (own_.link().IsOwnAttempt(*info)) {
      // Those that come before this one have seen the call already.
      InterceptorsOf(*info).clear();
      return nullptr;
    }
    // A user's factory may wrap another of ours, where Attach cannot see it.
    if (role_ == Role::kGuest &&
        (ChannelLink::IsAttempt(*info) || HasOwnInterceptor(*info))) {
      return nullptr;
    }
    Interceptor* const made = own_.Intercept(*info);
    // The bystander tells our global factory that the channel has its own.
    const bool global_is_ours =
        global != nullptr && HaveSameClass(*global, *this);
    return made == nullptr && global_is_ours ? new Bystander : made;
  }

 private:
  Interceptor* AsGlobal(RpcInfo& info) {
    grpc::Channel& channel = ChannelOf(info);
    RetryingChannel* const foreign =
        HasOwnInterceptor(info) ? nullptr : foreign_.Find(channel, [&] {
          return HasPeerOn(channel) ? nullptr
                                    : std::make_unique<RetryingChannel>(
                                          *this, options_, ChannelSetup(),
                                          ChannelLink::Origin());
        });
    if (Interceptor* const made =
            foreign != nullptr ? foreign->Intercept(info) : nullptr) {
      return made;
    }
    // gRPC appends the result to the chain, so giving it the chain's last
    // interceptor leaves the call as it was.
    Interceptors& chain = InterceptorsOf(info);
    if (chain.empty()) return new Bystander;
    Interceptor* const last = chain.back().release();
    chain.pop_back();
    return last;
  }

  const LiveOptions options_;
  const Role role_;
  RetryingChannel own_;
  PerChannel<RetryingChannel> foreign_;
};

}  // namespace

std::unique_ptr<Factory> NewFactory(const LiveOptions& options,
                                    ChannelSetup setup,
                                    ChannelLink::Origin origin) {
  return std::make_unique<RetryFactory>(options, RetryFactory::Role::kOwner,
                                        std::move(setup), std::move(origin));
}

std::unique_ptr<Factory> NewFactoryFor(grpc::Channel& channel,
                                       const LiveOptions& options) {
  auto factory =
      std::make_unique<RetryFactory>(options, RetryFactory::Role::kGuest,
                                     ChannelSetup(), ChannelLink::Origin());
  if (factory->HasPeerOn(channel)) return nullptr;
  return factory;
}

void IntroduceToLastFactory(grpc::Channel& channel) {
  static_cast<RetryFactory&>(*FactoriesOf(channel).back()).Meet(channel);
}

}  // namespace grpc_retry::internal
