// Whether a call that a server may have run can be sent again.
#ifndef GRPC_RETRY_SRC_OPTIONS_REPEATABILITY_H_
#define GRPC_RETRY_SRC_OPTIONS_REPEATABILITY_H_

#include "absl/strings/string_view.h"
#include "grpc_retry/rule.h"
#include "interceptor/src/engine/decision.h"
#include "interceptor/src/options/settings.h"

namespace grpc_retry::internal {

// A rule, as one call uses it.
struct RuleUse {
  const Rule& rule;
  bool from_scope = false;  // It is a CallScope's own.
  bool resumes = false;     // A resume hook applies to this call.
};

// Whether SetIdempotent, the method's entry or its .proto file declares it.
bool IsIdempotent(const Settings& settings, absl::string_view path);

// `path` is such as "/pkg.Store/Get". This makes up to three lookups, so keep
// it off the way of a healthy call.
Repeatability RepeatabilityOf(const Settings& settings, absl::string_view path,
                              const RuleUse& use);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_REPEATABILITY_H_
