#ifndef GRPC_RETRY_SRC_CONFIG_SALVAGE_H_
#define GRPC_RETRY_SRC_CONFIG_SALVAGE_H_

#include <optional>
#include <string>
#include <vector>

#include "interceptor/src/config/findings.h"
#include "interceptor/src/config/json.h"

namespace grpc_retry::internal {

// Takes out of `document` the innermost key around each error, or a whole
// hedging policy, and returns a warning for each. It returns nothing if an
// error is in a name or is a whole entry's, since a method could then fall
// under a rule that is not meant for it. The document's keys must be in
// camelCase.
std::optional<std::vector<std::string>> RemoveWrongKeys(
    JsonObject& document, const std::vector<Findings::Error>& errors);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_SALVAGE_H_
