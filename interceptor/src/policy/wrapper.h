#ifndef GRPC_RETRY_SRC_POLICY_WRAPPER_H_
#define GRPC_RETRY_SRC_POLICY_WRAPPER_H_

#include <memory>
#include <utility>

#include "grpc_retry/policy.h"

namespace grpc_retry::internal {

// Whether a policy has any use for outcomes. One that has none is not told of
// them, which spares each successful call a walk through its wrappers.
struct Observing {
  static bool Of(const Policy& policy) { return policy.observes_; }
  static Policy Only(bool observes, Policy policy) {
    policy.observes_ = observes;
    return policy;
  }
};

// The policy whose Decide is `decide(failure)`.
template <typename Function>
Policy MakePolicy(Function decide) {
  class Stateless final : public Policy::Interface {
   public:
    explicit Stateless(Function decide) : decide_(std::move(decide)) {}
    Decision Decide(const Failure& failure) const override {
      return decide_(failure);
    }

   private:
    Function decide_;
  };
  return Observing::Only(
      false, Policy(std::make_shared<Stateless>(std::move(decide))));
}

// The policy whose Decide is `decide(inner, failure)`, and which passes every
// outcome on to `inner`.
template <typename Function>
Policy Wrap(Policy inner, Function decide) {
  class Wrapper final : public Policy::Interface {
   public:
    Wrapper(Policy inner, Function decide)
        : inner_(std::move(inner)), decide_(std::move(decide)) {}
    Decision Decide(const Failure& failure) const override {
      return decide_(inner_, failure);
    }
    void Observe(Outcome outcome) const override { inner_.Observe(outcome); }

   private:
    Policy inner_;
    Function decide_;
  };
  const bool observes = Observing::Of(inner);
  return Observing::Only(observes, Policy(std::make_shared<Wrapper>(
                                       std::move(inner), std::move(decide))));
}

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_POLICY_WRAPPER_H_
