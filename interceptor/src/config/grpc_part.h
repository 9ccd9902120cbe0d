// The part of a service config that gRPC enforces, rather than this library.
#ifndef GRPC_RETRY_SRC_CONFIG_GRPC_PART_H_
#define GRPC_RETRY_SRC_CONFIG_GRPC_PART_H_

#include <string>

#include "interceptor/src/config/config.h"
#include "interceptor/src/config/findings.h"

namespace grpc_retry::internal {

// That part of `config`, as JSON. It is an error if gRPC rejects it, since
// every call on the channel would then fail.
std::string CheckedGrpcPart(const Config& config, const Place& root);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_GRPC_PART_H_
