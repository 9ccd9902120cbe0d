#include "grpc_retry/testkit/faults.h"

#include <memory>
#include <random>
#include <utility>
#include <variant>

#include "interceptor/src/options/settings.h"
#include "interceptor/src/policy/arithmetic.h"
#include "interceptor/src/testkit/faulty_attempts.h"
#include "interceptor/src/transport/fault_injector.h"

namespace grpc_retry::internal {
namespace {

using testkit::Fault;

// One fault, after those that were added before it.
class OneFault final : public FaultInjector {
 public:
  OneFault(std::shared_ptr<const FaultInjector> earlier,
           absl::string_view service, absl::string_view method,
           const Fault& fault)
      : earlier_(std::move(earlier)), fault_(fault), random_(fault.seed) {
    names_.At(service, method);
  }

  bool Covers(absl::string_view method) const override {
    return names_.Find(method) != nullptr ||
           (earlier_ != nullptr && earlier_->Covers(method));
  }

  std::unique_ptr<Attempt> Start(
      absl::string_view method, CallKind kind,
      const GrpcAttempt::Setup& setup) const override {
    std::unique_ptr<Attempt> attempt =
        earlier_ != nullptr ? earlier_->Start(method, kind, setup) : nullptr;
    if (attempt != nullptr || names_.Find(method) == nullptr || !Hits())
      return attempt;
    switch (fault_.kind) {
      case Fault::Kind::kNeverSent:
        return StartUnsentAttempt(setup);
      case Fault::Kind::kSlow:
        return StartSlowAttempt(setup, kind, fault_.delay);
      case Fault::Kind::kFailsWhileRunning:
        if (!StreamsRequests(kind)) return StartStrayAttempt(setup, kind);
        break;
      case Fault::Kind::kLosesReply:
        break;
    }
    return StartDeafAttempt(setup, kind);
  }

 private:
  bool Hits() const {
    Lock lock(mu_);
    if (fault_.share) return Between(0, 1, random_) < *fault_.share;
    if (hits_ >= fault_.times) return false;
    ++hits_;
    return true;
  }

  const std::shared_ptr<const FaultInjector> earlier_;
  const Fault fault_;
  NameTable<std::monostate> names_;
  mutable Mutex mu_;
  mutable std::mt19937_64 random_ ABSL_GUARDED_BY(mu_);
  mutable int hits_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace
}  // namespace grpc_retry::internal

namespace grpc_retry::testkit {

void InjectFault(Options& options, absl::string_view service,
                 absl::string_view method, const Fault& fault) {
  auto& faults = internal::Settings::Of(options).faults;
  faults = std::make_shared<internal::OneFault>(faults, service, method, fault);
}

}  // namespace grpc_retry::testkit
