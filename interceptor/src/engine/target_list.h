#ifndef GRPC_RETRY_SRC_ENGINE_TARGET_LIST_H_
#define GRPC_RETRY_SRC_ENGINE_TARGET_LIST_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "interceptor/src/base/mutex.h"
#include "interceptor/src/engine/admission.h"

namespace grpc_retry::internal {

// The names of a channel's targets: its own, those that the user listed, and a
// limited number that redirects have named. No route's number is used twice.
// Thread-safe.
class TargetList {
 public:
  using Predicate = std::function<bool(absl::string_view)>;

  TargetList(absl::string_view own, const std::vector<std::string>& listed);

  // The channel's own target is the first.
  const Routes& listed() const { return listed_; }
  // In canonical form. Empty if it has been dropped.
  std::string NameOf(RouteId route) const;
  // The route to a target. One that is not listed is added if `allow` is set
  // and says so, and there are fewer than `most` such.
  absl::StatusOr<RouteId> Resolve(absl::string_view target,
                                  const Predicate& allow, int most,
                                  Instant now);

 private:
  struct Entry {
    std::string name;
    Instant last_named;  // Never, for one that is listed.
  };

  RouteId Add(const std::string& name, Instant last_named)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  std::optional<RouteId> Find(const std::string& name, Instant now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool MakeRoom(int most, Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  Routes listed_;
  mutable Mutex mu_;
  std::map<RouteId, Entry> entries_ ABSL_GUARDED_BY(mu_);
  std::map<std::string, RouteId> by_name_ ABSL_GUARDED_BY(mu_);
  int next_ ABSL_GUARDED_BY(mu_) = static_cast<int>(RouteId::kSpare) + 1;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_ENGINE_TARGET_LIST_H_
