// What a config says of the channel as a whole. A number that is out of range
// gets a warning, and is ignored.
#ifndef GRPC_RETRY_SRC_CONFIG_PROTECTIONS_H_
#define GRPC_RETRY_SRC_CONFIG_PROTECTIONS_H_

#include "grpc_retry/options.h"
#include "interceptor/src/config/findings.h"
#include "interceptor/src/config/json.h"
#include "proto/grpc_retry/v1/config.pb.h"

namespace grpc_retry::internal {

// The options that the rest of the config changes.
Options ReadPreset(const v1::ServiceConfig& config, const Place& root);

// `document` is `config` as JSON, where false can stand for an object.
void ReadProtections(const v1::ServiceConfig& config,
                     const JsonObject& document, const Place& root,
                     Options& options);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_PROTECTIONS_H_
