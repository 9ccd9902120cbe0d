#include "interceptor/src/engine/target_list.h"

#include <algorithm>

#include "interceptor/src/base/target_name.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {

TargetList::TargetList(absl::string_view own,
                       const std::vector<std::string>& listed) {
  Lock lock(mu_);
  listed_.push_back(Add(CanonicalTarget(own), Instant::Never()));
  for (const std::string& target : listed) {
    const std::string name = CanonicalTarget(target);
    if (by_name_.count(name) == 0)
      listed_.push_back(Add(name, Instant::Never()));
  }
}

std::string TargetList::NameOf(RouteId route) const {
  Lock lock(mu_);
  const auto found = entries_.find(route);
  return found != entries_.end() ? found->second.name : "";
}

absl::StatusOr<RouteId> TargetList::Resolve(absl::string_view target,
                                            const Predicate& allow, int most,
                                            Instant now) {
  if (absl::Status form = CheckTarget(target); !form.ok()) return form;
  const std::string name = CanonicalTarget(target);
  {
    Lock lock(mu_);
    if (const std::optional<RouteId> known = Find(name, now)) return *known;
  }
  const auto refuse = [&](absl::string_view why) {
    return absl::InvalidArgumentError(
        absl::StrCat("the target ", Quote(target), why));
  };
  if (allow && !IsPlainHostAndPort(target)) {
    return refuse(
        " is not listed by SetFailover, and is not a plain host and port");
  }
  if (!allow || !allow(target)) {
    return refuse(" is not listed by SetFailover, nor allowed by AllowTargets");
  }
  Lock lock(mu_);
  if (const std::optional<RouteId> known = Find(name, now)) return *known;
  if (MakeRoom(most, now)) return Add(name, now);
  return refuse(
      absl::StrCat(" would pass the limit of ", most, " in AllowTargets"));
}

RouteId TargetList::Add(const std::string& name, Instant last_named) {
  const RouteId route =
      entries_.empty() ? RouteId::kOwn : static_cast<RouteId>(next_++);
  entries_[route] = {name, last_named};
  return by_name_[name] = route;
}

std::optional<RouteId> TargetList::Find(const std::string& name, Instant now) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return std::nullopt;
  Instant& last_named = entries_[found->second].last_named;
  last_named = std::max(last_named, now);
  return found->second;
}

// Servers get new addresses over time, so old ones must give way.
bool TargetList::MakeRoom(int most, Instant now) {
  if (static_cast<int>(entries_.size() - listed_.size()) < most) return true;
  const auto oldest = std::min_element(
      entries_.begin(), entries_.end(), [](const auto& one, const auto& other) {
        return one.second.last_named < other.second.last_named;
      });
  if (now < oldest->second.last_named + absl::Minutes(1)) return false;
  by_name_.erase(oldest->second.name);
  entries_.erase(oldest);
  return true;
}

}  // namespace grpc_retry::internal
