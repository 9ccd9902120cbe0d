#include "interceptor/src/config/built_in_retry.h"

#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/config/entries.h"

namespace grpc_retry::internal {
namespace {

constexpr char kPolicyKey[] = "retryPolicy";

// Parses a service config again only when it changes. Thread-safe.
class RetriedNames {
 public:
  bool Include(const std::string& json, absl::string_view method) {
    Lock lock(mu_);
    if (json != json_) names_ = NamesWith(json_ = json, kPolicyKey);
    const bool* const retried = names_.Find(method);
    return retried != nullptr && *retried;
  }

 private:
  Mutex mu_;
  std::string json_ ABSL_GUARDED_BY(mu_);
  NameTable<bool> names_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

std::function<bool(absl::string_view)> NewBuiltInRetryTest(
    std::weak_ptr<grpc::Channel> channel) {
  return [weak = std::move(channel),
          names = std::make_shared<RetriedNames>()](absl::string_view method) {
    const std::shared_ptr<grpc::Channel> channel = weak.lock();
    if (channel == nullptr) return false;
    // An xDS route's retry policy is not in the service config that we can
    // read, so we have to assume that there is one.
    if (absl::StartsWith(channel->GetLoadBalancingPolicyName(), "xds")) {
      return true;
    }
    const std::string json = channel->GetServiceConfigJSON();
    return absl::StrContains(json, kPolicyKey) && names->Include(json, method);
  };
}

}  // namespace grpc_retry::internal
