#ifndef GRPC_RETRY_SRC_CONFIG_SCHEMA_H_
#define GRPC_RETRY_SRC_CONFIG_SCHEMA_H_

#include "interceptor/src/config/findings.h"
#include "interceptor/src/config/json.h"
#include "proto/grpc_retry/v1/config.pb.h"

namespace grpc_retry::internal {

// Reads `document` as config.proto has it. First it rewrites the document to
// one spelling: camelCase keys, upper-case codes, durations in seconds, and no
// nulls. A value of the wrong type is an error, and an unknown key a warning.
v1::ServiceConfig ApplySchema(JsonObject& document, Findings& findings);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_SCHEMA_H_
