#include "interceptor/src/options/channel_rules.h"

#include <utility>

namespace grpc_retry::internal {
namespace {

// Keeps the reference counts of two copies out of one cache line.
struct alignas(64) PaddedRules : ChannelRules {};

ChannelRules Succeed(const ChannelRules& previous,
                     std::shared_ptr<const Settings> settings) {
  ChannelRules next{std::move(settings), nullptr, previous.state};
  if (next.settings->budget) {
    next.ledger = Ledger::Open(*next.settings->budget, previous.ledger.get());
  }
  return next;
}

}  // namespace

HedgeTuner& ChannelState::TunerFor(absl::string_view method) {
  std::call_once(tuners_made_,
                 [&] { tuners_ = std::make_unique<PerMethod<HedgeTuner>>(); });
  return (*tuners_)[method];
}

RuleSource::RuleSource(std::shared_ptr<const Settings> settings) {
  Publish(Succeed({nullptr, nullptr, std::make_shared<ChannelState>()},
                  std::move(settings)));
}

std::shared_ptr<const ChannelRules> RuleSource::Current() const {
  static std::atomic<size_t> threads{0};
  thread_local const size_t thread = threads++;
  const Copy& copy = copies_[thread % copies_.size()];
  Lock lock(copy.mu);
  return copy.rules;
}

void RuleSource::Replace(std::shared_ptr<const Settings> settings) {
  Publish(Succeed(*Current(), std::move(settings)));
}

void RuleSource::Publish(const ChannelRules& rules) {
  for (Copy& copy : copies_) {
    std::shared_ptr<const ChannelRules> next =
        std::make_shared<PaddedRules>(PaddedRules{rules});
    Lock lock(copy.mu);
    copy.rules.swap(next);
  }
}

}  // namespace grpc_retry::internal
