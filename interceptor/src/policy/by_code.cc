#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "grpc_retry/policy.h"

namespace grpc_retry {
namespace {

class PolicyByCode final : public Policy::Interface {
 public:
  PolicyByCode(std::map<absl::StatusCode, Policy> policies, Policy otherwise)
      : policies_(std::move(policies)), otherwise_(std::move(otherwise)) {}

  Decision Decide(const Failure& failure) const override {
    const auto found = policies_.find(failure.status.code());
    if (found == policies_.end()) return otherwise_.Decide(failure);
    Failure own = failure;
    own.attempts = std::max(failure.with_same_code, 1);
    own.step = own.attempts - 1;
    if (own.step == 0) own.previous_delay = absl::ZeroDuration();
    return found->second.Decide(own);
  }

  void Observe(Outcome outcome) const override {
    for (const auto& [code, policy] : policies_) policy.Observe(outcome);
    otherwise_.Observe(outcome);
  }

 private:
  const std::map<absl::StatusCode, Policy> policies_;
  const Policy otherwise_;
};

}  // namespace

Policy ByCode(std::map<absl::StatusCode, Policy> policies, Policy otherwise) {
  return Policy(std::make_shared<PolicyByCode>(std::move(policies),
                                               std::move(otherwise)));
}

}  // namespace grpc_retry
