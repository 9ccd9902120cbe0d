#ifndef GRPC_RETRY_SRC_CONFIG_SCHEMA_H_
#define GRPC_RETRY_SRC_CONFIG_SCHEMA_H_

#include "interceptor/src/config/findings.h"
#include "interceptor/src/config/json.h"

namespace grpc_retry::internal {

// What a config's keys show of who it was written for.
enum class Dialect {
  kGrpc,  // Built-in retry reads every key of it that we do.
  kOurs,
};

// Checks `document` against config.proto, and rewrites it to one spelling:
// camelCase keys, upper-case codes, durations in seconds, and no nulls. A value
// of the wrong type is an error, and an unknown key a warning. For the
// exceptions, see IsLenient and slips.h.
Dialect ApplySchema(JsonObject& document, Findings& findings);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_SCHEMA_H_
